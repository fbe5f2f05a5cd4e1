//! Warns of a certificate that nears its end, and that no draw of this deploy makes. becalm renews only those.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, config};
use crate::replay::adopt::verify;
use crate::replay::keep::is_expiring;
use crate::replay::render::{Render, pem};

const START: &str = "-----BEGIN CERTIFICATE-----";

/// `now` is in seconds since the epoch.
pub fn warnings(render: &Render, namespace: &str, now: i64) -> Vec<Diagnostic> {
    let draws = render
        .draws()
        .iter()
        .filter(|it| it.value.starts_with(START));
    let drawn: HashSet<String> = draws.map(|draw| pem::body(&draw.value)).collect();
    let mut warnings = Vec::new();
    for object in &render.objects {
        for (key, block) in own_certificates(object) {
            if let Some((start, end)) = verify::life(&block)
                && is_expiring((start, end), now)
                && !drawn.contains(&pem::body(&block))
            {
                let is_looked_up = render.log.looked_up(object, namespace) == Some(true);
                warnings.push(warning(object, key, end, now, is_looked_up));
            }
        }
    }
    warnings
}

/// The first certificate under each key of a Secret. A bundle of several with no private key beside it is a list of
/// whom to trust, in which some may well have expired.
fn own_certificates(object: &Value) -> Vec<(&str, String)> {
    if object.known_kind() != Kind::Secret {
        return Vec::new();
    }
    let content = config::content(object);
    let texts = || {
        content
            .iter()
            .filter_map(|(key, bytes)| Some((*key, str::from_utf8(bytes).ok()?)))
    };
    let has_private_key = texts().any(|(_, text)| text.contains("PRIVATE KEY-----"));
    let mut certificates = Vec::new();
    for (key, text) in texts() {
        if let Some(start) = text.find(START)
            && (has_private_key || text.matches(START).count() == 1)
        {
            certificates.push((key, text[start..].to_owned()));
        }
    }
    certificates
}

fn warning(secret: &Value, key: &str, end: i64, now: i64, is_looked_up: bool) -> Diagnostic {
    let (id, date) = (
        secret.id(),
        Timestamp::from_second(end)
            .unwrap_or_default()
            .strftime("%F"),
    );
    let verb = if end < now { "expired" } else { "expires" };
    let warning = Diagnostic::new(format!(
        "the certificate {key} in {id} {verb} on {date}, and no deploy renews it"
    ));
    if is_looked_up {
        return warning.hint(format!(
            "the chart keeps it by `lookup`: delete {id} and deploy again, or put a new one into it"
        ));
    }
    warning.hint("replace it where the chart takes it from, such as your values")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bundle_without_a_key_is_not_watched() {
        let keys = |content: Value| {
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": content});
            Vec::from_iter(
                own_certificates(&secret)
                    .iter()
                    .map(|(key, _)| key.to_string()),
            )
        };
        let (chain, key) = (START.repeat(2), "-----BEGIN RSA PRIVATE KEY-----");
        assert_eq!(
            keys(json!({"ca.crt": START, "roots": chain, "user": "x"})),
            ["ca.crt"]
        );
        assert_eq!(keys(json!({"tls.crt": chain, "tls.key": key})), ["tls.crt"]);
    }
}
