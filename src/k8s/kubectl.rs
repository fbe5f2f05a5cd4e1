//! A kubectl command for the user to paste.

/// Quoted for a shell. `namespace` is empty for an object that has none, and `flags` lead to the cluster.
pub fn command(arguments: &[&str], namespace: &str, flags: &[String]) -> String {
    let mut words = vec!["kubectl"];
    words.extend(arguments);
    if !namespace.is_empty() {
        words.extend(["-n", namespace]);
    }
    words.extend(flags.iter().map(String::as_str));
    // Only a NUL cannot be quoted, and no name holds one.
    shlex::try_join(words).unwrap_or_default()
}
