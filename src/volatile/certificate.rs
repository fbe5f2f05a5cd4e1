//! Generated certificates and keys: which belong together, and when the old ones no longer do.

use base64::prelude::*;
use x509_parser::prelude::*;

/// The DER bytes of a PEM block, however it is indented or escaped.
pub fn der(block: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(body(block)).unwrap_or_default()
}

pub fn body(block: &str) -> String {
    let inside = block
        .split("-----")
        .nth(2)
        .unwrap_or_default()
        .replace("\\n", "")
        .replace("\\r", "");
    inside
        .chars()
        .filter(|character| character.is_ascii_alphanumeric() || "+/=".contains(*character))
        .collect()
}

/// The block without indentation or escapes.
pub fn canonical(block: &str) -> String {
    lay_out(block, "\n")
}

/// The `old` block in the layout of the `new` one.
pub fn relayout(old: &str, new: &str) -> String {
    let inside = new.split("-----").nth(2).unwrap_or_default();
    let start: String = body(new).chars().take(16).collect();
    lay_out(old, &inside[..inside.find(&start).unwrap_or(0)])
}

fn lay_out(block: &str, line_break: &str) -> String {
    let [_, begin, _, end, _] = block.split("-----").collect::<Vec<_>>()[..] else {
        return block.to_owned();
    };
    let body = body(block);
    let lines: String = body
        .as_bytes()
        .chunks(64)
        .flat_map(|line| [line_break, str::from_utf8(line).unwrap_or_default()])
        .collect();
    format!("-----{begin}-----{lines}{line_break}-----{end}-----")
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    X509Certificate::from_der(der)
        .ok()
        .map(|(_, certificate)| certificate)
}

pub fn is_certificate(der: &[u8]) -> bool {
    parse(der).is_some()
}

/// Whether `other` is this certificate's key, or a certificate from the same authority.
pub fn belongs_with(certificate: &[u8], other: &[u8]) -> bool {
    let Some(certificate) = parse(certificate) else {
        return false;
    };
    let Some(other_certificate) = parse(other) else {
        // An RSA or EC private key holds its public half.
        let public = &certificate.public_key().subject_public_key.data;
        return public
            .get(16..32)
            .is_some_and(|part| memchr::memmem::find(other, part).is_some());
    };
    let same_key = authority_key(&certificate)
        .zip(authority_key(&other_certificate))
        .is_none_or(|(ours, theirs)| ours == theirs);
    certificate.issuer() == other_certificate.subject()
        || certificate.issuer() == other_certificate.issuer() && same_key
}

fn authority_key<'c>(certificate: &'c X509Certificate) -> Option<&'c [u8]> {
    certificate
        .extensions()
        .iter()
        .find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::AuthorityKeyIdentifier(identifier) => {
                identifier.key_identifier.as_ref().map(|key| key.0)
            }
            _ => None,
        })
}

/// Why the old certificate or key cannot stand for the new one. `probed` is what an extra render made.
pub fn objection(new: &str, probed: &str, old: &str, now: i64) -> Option<&'static str> {
    let (new_der, probed_der, old_der) = (der(new), der(probed), der(old));
    let Some(fresh) = parse(&new_der) else {
        return (new.split("-----").nth(1) != old.split("-----").nth(1))
            .then_some("the type of its key changed");
    };
    let Some(held) = parse(&old_der) else {
        return Some("the deployed certificate cannot be read");
    };
    let names = |certificate: &X509Certificate| {
        let names = certificate
            .subject_alternative_name()
            .ok()
            .flatten()
            .map(|extension| &extension.value.general_names);
        names
            .into_iter()
            .flatten()
            .map(ToString::to_string)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let life = |certificate: &X509Certificate| {
        certificate.validity().not_after.timestamp() - certificate.validity().not_before.timestamp()
    };
    // An authority that every render shares is the user's own, and a new one is a real change.
    let own_authority = authority_key(&fresh)
        .filter(|key| parse(&probed_der).is_some_and(|probed| authority_key(&probed) == Some(key)));
    let objections = [
        (
            fresh.subject() != held.subject() || names(&fresh) != names(&held),
            "its subject or names changed",
        ),
        (
            fresh.issuer() != held.issuer()
                || own_authority.is_some_and(|key| authority_key(&held) != Some(key)),
            "its issuer changed",
        ),
        (
            held.validity().not_after.timestamp() - now < life(&held) / 3,
            "under a third of its life is left",
        ),
        (
            (life(&fresh) - life(&held)).abs() > 7200,
            "its lifetime changed",
        ),
    ];
    objections
        .into_iter()
        .find_map(|(applies, reason)| applies.then_some(reason))
}
