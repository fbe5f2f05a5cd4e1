//! Tells from the name of a variable, flag or setting whether its value is a secret.
//!
//! `DB_PASSWORD` holds one. `passwordFile` and `existingSecret` only say where one is.

use serde_json::Value;

/// A word that ends in one of these names a secret, as `PGPASSWORD` does.
const ENDINGS: [&str; 14] = [
    "rootpw",
    "password",
    "passwd",
    "passphrase",
    "requirepass",
    "masterauth",
    "secret",
    "token",
    "credential",
    "apikey",
    "secretkey",
    "privatekey",
    "accesskey",
    "authorization",
];
/// These are the ends of too many other words, such as `bypass`.
const WORDS: [&str; 5] = ["pass", "pwd", "pw", "creds", "salt"];
/// `key` names a secret after one of these.
const KINDS_OF_KEY: [&str; 17] = [
    "api",
    "app",
    "access",
    "account",
    "auth",
    "client",
    "cookie",
    "encryption",
    "fernet",
    "hmac",
    "jwt",
    "license",
    "master",
    "private",
    "session",
    "shared",
    "signing",
];
/// After the word for a secret, these say that the value only describes one.
const DESCRIPTIONS: [&str; 57] = [
    "algorithm",
    "annotation",
    "audience",
    "backend",
    "class",
    "claim",
    "cmd",
    "command",
    "count",
    "day",
    "dir",
    "directory",
    "duration",
    "enable",
    "enabled",
    "encoder",
    "encryption",
    "endpoint",
    "engine",
    "expiration",
    "expire",
    "expiry",
    "field",
    "file",
    "filename",
    "folder",
    "format",
    "header",
    "host",
    "hour",
    "interval",
    "issuer",
    "label",
    "length",
    "lifetime",
    "limit",
    "location",
    "manager",
    "method",
    "minute",
    "mode",
    "mount",
    "name",
    "namespace",
    "path",
    "policy",
    "port",
    "provider",
    "ref",
    "second",
    "source",
    "store",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
];
/// So do these at the start of a name.
const SWITCHES: [&str; 11] = [
    "existing",
    "use",
    "enable",
    "disable",
    "allow",
    "require",
    "automount",
    "create",
    "generate",
    "max",
    "min",
];
/// After one of these, `secret` means a Secret of Kubernetes.
const KINDS_OF_SECRET: [&str; 11] = [
    "pull",
    "tls",
    "ssl",
    "ca",
    "cert",
    "certificate",
    "from",
    "existing",
    "password",
    "credential",
    "config",
];
/// After one of these, `pass` is a directive of nginx.
const UPSTREAMS: [&str; 5] = ["proxy", "fastcgi", "uwsgi", "grpc", "memcached"];
/// `auth: ldap` says how to log in. Any other value may be the login itself, as in `NEO4J_AUTH=neo4j/x`.
const METHODS: [&str; 27] = [
    "anonymous",
    "basic",
    "bearer",
    "digest",
    "disabled",
    "enabled",
    "iam",
    "jwt",
    "kerberos",
    "ldap",
    "mtls",
    "need",
    "oauth",
    "oauth2",
    "oidc",
    "optional",
    "password",
    "plain",
    "request",
    "requested",
    "require",
    "required",
    "saml",
    "sasl",
    "tls",
    "token",
    "want",
];
const NO_VALUE: [&str; 11] = [
    "", "true", "false", "yes", "no", "on", "off", "null", "none", "nil", "~",
];
/// A path that starts so is one, whatever its case. Base64 may start with a slash too.
const ROOTS: [&str; 8] = [
    "/etc/", "/var/", "/run/", "/opt/", "/mnt/", "/home/", "/tmp/", "/vault/",
];

/// Whether a setting of this name and value is to be hidden.
pub fn is_secret(name: &str, value: &str) -> bool {
    holds_secret(name) && !is_harmless(name, value)
}

/// Whether a value gives nothing away, although its name is a secret's.
pub(super) fn is_harmless(name: &str, value: &str) -> bool {
    // Go's names for the modes of TLS are such as `RequireAndVerifyClientCert`.
    let is_a_method =
        METHODS.iter().any(|it| value.eq_ignore_ascii_case(it)) || value.contains("ClientCert");
    is_placeholder(value) || is_a_method && name.to_ascii_lowercase().ends_with("auth")
}

pub(super) fn holds_secret(name: &str) -> bool {
    // The key of an annotation, as in `nginx.ingress.kubernetes.io/auth-secret`, names a Secret.
    let (is_annotation, name) = match name.rsplit_once('/') {
        Some((_, name)) => (true, name),
        None => (false, name),
    };
    let words = words_of(name);
    let Some(last) = (0..words.len()).rfind(|at| names_secret(&words, *at)) else {
        return false;
    };
    let is_among =
        |list: &[&str], word: &str| list.contains(&word) || list.contains(&singular(word));
    let (word, after) = (singular(&words[last]), &words[last + 1..]);
    let before = last.checked_sub(1).map_or("", |at| &words[at]);
    let names_an_object = word == "secret"
        && (is_annotation || after.is_empty() && is_among(&KINDS_OF_SECRET, before));
    // `passwordKey` is the key of a Secret under which the password stands.
    let names_a_key = word.ends_with("password") && after == ["key"];
    let is_description = after.iter().any(|word| is_among(&DESCRIPTIONS, word));
    let is_switch = SWITCHES.contains(&words[0].as_str());
    !(names_an_object || names_a_key || is_description || is_switch)
}

fn names_secret(words: &[String], at: usize) -> bool {
    let before = at.checked_sub(1).map_or("", |at| &words[at]);
    let word = words[at].as_str();
    match singular(word) {
        "key" => KINDS_OF_KEY.contains(&before),
        "pass" => !UPSTREAMS.contains(&before),
        // Before another word, as in `AUTH_USER` and `cookieDomain`, they only give the topic.
        "auth" | "cookie" => at + 1 == words.len(),
        one => WORDS.contains(&word) || ENDINGS.iter().any(|ending| one.ends_with(ending)),
    }
}

/// Whether the name is a password's. `token` and `secret` turn up in plain sentences far more often.
pub(super) fn is_password(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("pass") || name.contains("pw") || name == "masterauth"
}

fn singular(word: &str) -> &str {
    match word.strip_suffix('s') {
        Some(rest) if !rest.ends_with('s') => rest,
        _ => word,
    }
}

/// In lower case, and without digits: `dbPassword2` and `DB_PASSWORD` both have `db` and `password`.
fn words_of(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_alphabetic() {
            let starts_word = !previous.is_ascii_alphabetic()
                || previous.is_ascii_lowercase() && character.is_ascii_uppercase();
            match words.last_mut() {
                Some(word) if !starts_word => word.push(character.to_ascii_lowercase()),
                _ => words.push(character.to_ascii_lowercase().into()),
            }
        }
        previous = character;
    }
    words
}

/// Whether the value stands for a secret, or for the lack of one: `$(PASSWORD)`, `/etc/password`, `false`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let value = value.trim();
    NO_VALUE.iter().any(|word| value.eq_ignore_ascii_case(word))
        || value.starts_with("(hidden")
        || value.bytes().all(|byte| b"*{}[]".contains(&byte))
        || is_variable(value)
        || is_path(value)
}

fn is_variable(value: &str) -> bool {
    let brackets = [
        ("$(", ')'),
        ("${", '}'),
        ("{{", '}'),
        ("$__", '}'),
        ("%(", 's'),
    ];
    if brackets
        .iter()
        .any(|(start, end)| value.starts_with(start) && value.ends_with(*end))
    {
        return true;
    }
    let Some(name) = value.strip_prefix('$') else {
        return false;
    };
    let is_upper = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    name.bytes().all(is_upper) || name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
}

fn is_path(value: &str) -> bool {
    let path = value.strip_prefix("file:").unwrap_or(value);
    let is_lower =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"/._-".contains(&byte);
    let has_root = ROOTS.iter().any(|root| path.starts_with(root));
    has_root && !path.contains(char::is_whitespace)
        || path.trim_start_matches('.').starts_with('/') && path.bytes().all(is_lower)
}

/// What an entry of a mapping goes by. Mostly that is its key. A `value` goes by the name of its variable or of the
/// mapping, and so does a user in `passwords: {alice: x}`.
pub fn name_within<'a>(mapping: &'a Value, mapping_name: &'a str, key: &'a str) -> &'a str {
    if key == "value" {
        return mapping["name"].as_str().unwrap_or(mapping_name);
    }
    let is_collection = ["asswords", "okens", "piKeys"]
        .iter()
        .any(|ending| mapping_name.ends_with(ending));
    if is_collection && mapping[key].is_string() && !DESCRIPTIONS.contains(&key) {
        return mapping_name;
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn these_names_hold_secrets() {
        let names = "password DB_PASSWORD PGPASSWORD dbPassword2 PASSWORD_ADMIN --db-password DB_PASS MYSQL_PWD \
            clientSecret SECRET_KEY_BASE secretKey AWS_SECRET_ACCESS_KEY api-key APIKey apikey X-Api-Key GITHUB_TOKEN \
            spring.datasource.password private_key credentials REDISCLI_AUTH requirepass example.com/api-token \
            NEO4J_AUTH basicAuth ERLANG_COOKIE erlangCookie";
        for name in names.split_whitespace() {
            assert!(holds_secret(name), "{name}");
        }
    }

    #[test]
    fn these_names_only_resemble_one() {
        let names = "secretName passwordFile DB_PASSWORD_FILE existingSecret existingSecretPasswordKey imagePullSecrets \
            secretKeyRef TOKEN_URL token_ttl_seconds automountServiceAccountToken checksum/secret tlsSecret passwordKey \
            proxy_pass bypass tokenizer key topologyKey max_tokens --authorization-mode password_encryption \
            nginx.ingress.kubernetes.io/auth-secret secretProviderClass AUTH_USER cookieDomain DISABLE_AUTH oauth";
        for name in names.split_whitespace() {
            assert!(!holds_secret(name), "{name}");
        }
    }

    #[test]
    fn auth_is_a_login_unless_it_names_a_method() {
        for value in ["neo4j/sesame", "sesame", "Basic c2hvcDp4"] {
            assert!(is_secret("NEO4J_AUTH", value), "{value}");
        }
        for value in ["none", "LDAP", "required", "VerifyClientCertIfGiven"] {
            assert!(!is_secret("clientAuth", value), "{value}");
        }
        assert!(is_secret("DB_PASSWORD", "password"));
    }

    #[test]
    fn a_value_may_only_stand_for_a_secret() {
        for value in [
            "$(VAR)",
            "${VAR:-}",
            "$VAR",
            "{{ .x }}",
            "True",
            "",
            "/etc/Db/x",
            "./db.txt",
        ] {
            assert!(!is_secret("password", value), "{value}");
        }
        for value in ["x", "$ecret1", "/k9Xb2Qz", "1234", "$(VAR)tail"] {
            assert!(is_secret("password", value), "{value}");
        }
    }
}
