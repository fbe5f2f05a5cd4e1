//! Whether a call could have made a value. What is read back must pass, so that a wrong guess can
//! never give a manifest that Helm could not render.

use std::collections::BTreeSet;
use std::net::IpAddr;

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::Value;
use x509_parser::prelude::*;
use x509_parser::public_key::PublicKey;

use crate::k8s::config;
use crate::replay::instrument::{Draw, Product};
use crate::replay::render::pem;
use crate::yaml::path::items;

const SECONDS_PER_DAY: i64 = 86_400;
/// Helm reads the clock once for each end of a certificate's life.
const LIFE_TOLERANCE: u64 = 60;
/// The one that Helm uses. Checking a far higher one would take hours.
const BCRYPT_START: &str = "$2a$10$";

/// As far as that can be told without the other draws among its arguments.
pub fn has_the_form(draw: &Draw, value: &str) -> bool {
    let number = |position: usize| draw.given.get(position).and_then(Value::as_i64);
    let consists_of = |is_allowed: fn(&u8) -> bool| {
        value.len() == draw.value.len() && value.as_bytes().iter().all(is_allowed)
    };
    if draw.call.hash_digits().is_some() {
        return consists_of(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    }
    match (draw.call.function(), draw.product()) {
        ("randAlphaNum", _) => consists_of(u8::is_ascii_alphanumeric),
        ("randAlpha", _) => consists_of(u8::is_ascii_alphabetic),
        ("randNumeric", _) => consists_of(u8::is_ascii_digit),
        ("randAscii", _) => consists_of(|byte| (b' '..=b'~').contains(byte)),
        ("randBytes", _) => config::decode(value).map(|bytes| bytes.len() as i64) == number(0),
        ("uuidv4", _) => {
            consists_of(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
                && value.matches('-').count() == 4
        }
        ("shuffle", _) => sorted(value) == sorted(&draw.value),
        ("randInt", _) => value
            .parse()
            .is_ok_and(|value| number(0) <= Some(value) && Some(value) < number(1)),
        (_, Product::Revision) => value.parse::<u32>().is_ok_and(|revision| revision > 0),
        (_, Product::Date) => outline(value) == outline(&draw.value),
        (_, Product::Certificate) => pem::der(value).is_some_and(|der| parse(&der).is_some()),
        (_, Product::PrivateKey) => {
            pem::label(value) == pem::label(&draw.value) && pem::der(value).is_some()
        }
        _ => true,
    }
}

fn sorted(text: &str) -> Vec<char> {
    let mut characters: Vec<char> = text.chars().collect();
    characters.sort_unstable();
    characters
}

/// What two dates of one layout have in common: `0-0-0 a` for `2026-01-02 Mon`.
fn outline(text: &str) -> String {
    let class = |character: char| match character {
        '0'..='9' => '0',
        '+' => '-',
        _ if character.is_alphabetic() => 'a',
        _ => character,
    };
    let mut classes: Vec<char> = text.chars().map(class).collect();
    classes.dedup();
    classes.into_iter().collect()
}

/// Whether the value is what the call makes of its arguments. `is_unknown` tells an argument that
/// is itself a stand-in, about which nothing can be checked.
pub fn fits_its_arguments(
    draw: &Draw,
    value: &str,
    private_key: &str,
    is_unknown: impl Fn(&str) -> bool,
) -> bool {
    let text = |position: usize| {
        draw.given
            .get(position)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let is_hash_of = |hash: &str, password: &str| {
        is_unknown(password)
            || hash.starts_with(BCRYPT_START) && bcrypt::verify(password, hash).unwrap_or(false)
    };
    match (draw.call.function(), draw.product()) {
        ("bcrypt", _) => is_hash_of(value, text(0)),
        ("htpasswd", _) => value
            .rsplit_once(':')
            .is_some_and(|(user, hash)| user == text(0) && is_hash_of(hash, text(1))),
        ("encryptAES", _) => {
            is_unknown(text(0))
                || is_unknown(text(1))
                || decrypt(text(0), value).is_some_and(|plain| plain == text(1).as_bytes())
        }
        (_, Product::Certificate) => {
            certificate_fits(draw, value, private_key, is_unknown).unwrap_or(false)
        }
        _ => true,
    }
}

/// Helm's `encryptAES` pads the password with zeros, and puts the IV first.
fn decrypt(password: &str, text: &str) -> Option<Vec<u8>> {
    let mut key = [0; 32];
    key.iter_mut()
        .zip(password.bytes())
        .for_each(|(place, byte)| *place = byte);
    let mut bytes = config::decode(text)?;
    let (iv, body) = bytes.split_at_mut_checked(16)?;
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&key, iv).ok()?;
    cipher
        .decrypt_padded::<Pkcs7>(body)
        .ok()
        .map(<[u8]>::to_vec)
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    X509Certificate::from_der(der)
        .ok()
        .map(|(_, certificate)| certificate)
}

fn certificate_fits(
    draw: &Draw,
    value: &str,
    private_key: &str,
    is_unknown: impl Fn(&str) -> bool,
) -> Option<bool> {
    let der = pem::der(value)?;
    let certificate = parse(&der)?;
    let is_authority = draw.call.function().starts_with("genCA");
    let days = draw.given.get(if is_authority { 1 } else { 3 })?.as_i64()?;
    let validity = certificate.validity();
    let life = validity.not_after.timestamp() - validity.not_before.timestamp();
    let common_name = certificate
        .subject()
        .iter_common_name()
        .next()
        .and_then(|name| name.as_str().ok());
    let mut wanted_names = BTreeSet::new();
    if !is_authority {
        for name in draw
            .given
            .get(1..3)?
            .iter()
            .flat_map(items)
            .filter_map(Value::as_str)
        {
            wanted_names.insert(
                name.parse::<IpAddr>()
                    .map_or(name.to_owned(), |address| address.to_string()),
            );
        }
    }
    let is_signed = match draw.signer() {
        Some(signer) => {
            let signer_der = pem::der(signer)?;
            let authority = parse(&signer_der)?;
            certificate.issuer() == authority.subject()
                && (is_unknown(signer)
                    || certificate
                        .verify_signature(Some(authority.public_key()))
                        .is_ok())
        }
        None => certificate.verify_signature(None).is_ok(),
    };
    for key in [draw.given_key().unwrap_or_default(), private_key] {
        if !key.is_empty() && !is_key_of(&certificate, key)? {
            return Some(false);
        }
    }
    Some(
        common_name.unwrap_or_default() == draw.given.first()?.as_str()?
            && certificate.is_ca() == is_authority
            && life.abs_diff(days.saturating_mul(SECONDS_PER_DAY)) <= LIFE_TOLERANCE
            && alternative_names(&certificate) == wanted_names
            && is_signed,
    )
}

fn alternative_names(certificate: &X509Certificate) -> BTreeSet<String> {
    let extension = certificate.subject_alternative_name().ok().flatten();
    let spell = |name: &GeneralName| match name {
        GeneralName::DNSName(name) => (*name).to_owned(),
        GeneralName::IPAddress(bytes) => {
            match (<[u8; 4]>::try_from(*bytes), <[u8; 16]>::try_from(*bytes)) {
                (Ok(bytes), _) => IpAddr::from(bytes).to_string(),
                (_, Ok(bytes)) => IpAddr::from(bytes).to_string(),
                _ => name.to_string(),
            }
        }
        _ => name.to_string(),
    };
    extension
        .iter()
        .flat_map(|it| &it.value.general_names)
        .map(spell)
        .collect()
}

/// An RSA or EC private key holds its public half. An Ed25519 key only leads to it.
fn is_key_of(certificate: &X509Certificate, key: &str) -> Option<bool> {
    let (der, public) = (pem::der(key)?, certificate.public_key());
    let bytes = &public.subject_public_key.data[..];
    Some(
        match (
            public.parsed(),
            Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der),
        ) {
            (_, Ok(pair)) => pair.public_key().as_ref() == bytes,
            (Ok(PublicKey::RSA(rsa)), _) => memchr::memmem::find(&der, rsa.modulus).is_some(),
            _ => memchr::memmem::find(&der, bytes).is_some(),
        },
    )
}

/// The start and the end of a certificate's life, in seconds since the epoch.
pub fn life(certificate: &str) -> Option<(i64, i64)> {
    let der = pem::der(certificate)?;
    let validity = parse(&der)?.validity().clone();
    Some((
        validity.not_before.timestamp(),
        validity.not_after.timestamp(),
    ))
}

/// A certificate's subject, and its other names.
pub fn names(certificate: &str) -> Option<BTreeSet<String>> {
    let der = pem::der(certificate)?;
    let certificate = parse(&der)?;
    let mut names = alternative_names(&certificate);
    names.insert(certificate.subject().to_string());
    Some(names)
}
