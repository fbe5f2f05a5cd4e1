//! Certificates of X.509 version 1, which OpenSSL has not made since 3.2.

use std::path::Path;

use base64::prelude::*;
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::der_parser::asn1_rs::{Any, Class, FromDer};

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

/// Takes the version and the extensions out of a certificate in DER, and signs it again with an RSA key. Gives PEM.
pub fn as_version_1(certificate: &[u8], issuer_key: &Path) -> String {
    let whole = Any::from_der(certificate).unwrap().1;
    let (after_body, body) = Any::from_der(whole.data).unwrap();
    let signature = Any::from_der(after_body).unwrap().0;
    let algorithm = &after_body[..after_body.len() - signature.len()];

    let (mut fields, mut kept) = (body.data, Vec::new());
    while let Ok((rest, field)) = Any::from_der(fields) {
        if field.class() == Class::Universal {
            kept.extend(&fields[..fields.len() - rest.len()]);
        }
        fields = rest;
    }
    let body = long_element(SEQUENCE, &kept);
    let key = PrivateKeyDer::from_pem_file(issuer_key).unwrap();
    // ring is what becalm itself is built with.
    #[allow(deprecated)]
    let key = rustls::crypto::ring::default_provider()
        .key_provider
        .load_private_key(key)
        .unwrap();
    let signer = key
        .choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256])
        .unwrap();
    let signature = long_element(BIT_STRING, &[vec![0], signer.sign(&body).unwrap()].concat());
    let der = long_element(SEQUENCE, &[&body, algorithm, &signature].concat());
    assert_eq!(
        x509_parser::parse_x509_certificate(&der)
            .unwrap()
            .1
            .version()
            .0,
        0
    );
    format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    )
}

/// For content of 256 bytes or more, whose length takes two bytes.
fn long_element(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = u16::try_from(content.len()).unwrap().to_be_bytes();
    [&[tag, 0x82], &length, content].concat()
}
