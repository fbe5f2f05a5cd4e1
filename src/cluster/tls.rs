//! TLS that accepts the certificates that Go accepts.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::diagnostic::{Context, Diagnostic, Result};

/// Which servers to believe.
pub(super) enum Trust {
    /// Any, as under `insecure-skip-tls-verify`.
    Any,
    /// The kubeconfig's certificate authorities, in PEM.
    Authorities(Vec<u8>),
    System,
}

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(super) fn config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig> {
    // rustls prefers aws-lc, for its post-quantum key exchange. kube and becalm's ciphers are built on ring.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .context("cannot set up TLS")?
        .dangerous()
        .with_custom_certificate_verifier(verifier(trust, provider.clone())?);
    let Some(identity) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_slice(&identity.key)
        .map_err(|_| Diagnostic::new("the client key is not a private key in PEM"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .context("cannot use the client key")?;
    // The certificate is for the server to judge. rustls would parse it, and refuse one of X.509 version 1.
    let certified = CertifiedKey::new(
        certificates("client certificate", &identity.certificate)?,
        key,
    );
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))))
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    // Like Go, this passes over a block that it cannot read.
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() {
        return Err(Diagnostic::new(format!(
            "the {what} is not a certificate in PEM"
        )));
    }
    Ok(found)
}

fn verifier(trust: &Trust, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
    Ok(match trust {
        Trust::Any => Arc::new(Unverified(provider)),
        Trust::System => Arc::new(rustls_platform_verifier::Verifier::new(provider).context(
            "the kubeconfig names no certificate authority, and the system's cannot be used",
        )?),
        Trust::Authorities(pem) => {
            let trusted = certificates("certificate authority", pem)?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let by_chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
                .build()
                .context("cannot use the certificate authority")?;
            Arc::new(ChainOrPin { trusted, by_chain })
        }
    })
}

type Verdict<T> = std::result::Result<T, Error>;

/// Besides a chain to a trusted certificate, accepts a server whose own certificate is a trusted one: a *pinned* one.
#[derive(Debug)]
struct ChainOrPin {
    trusted: Vec<CertificateDer<'static>>,
    by_chain: Arc<WebPkiServerVerifier>,
}

/// A pin stands in for the issuer's signature, and for no other check.
fn verify_pinned(pinned: &CertificateDer, name: &ServerName, now: UnixTime) -> Verdict<()> {
    verify_server_name(&ParsedCertificate::try_from(pinned)?, name)?;
    let (_, parsed) =
        x509_parser::parse_x509_certificate(pinned).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < parsed.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > parsed.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    match parsed.extended_key_usage() {
        Ok(None) => Ok(()),
        Ok(Some(usage)) if usage.value.any || usage.value.server_auth => Ok(()),
        _ => Err(CertificateError::InvalidPurpose.into()),
    }
}

impl ServerCertVerifier for ChainOrPin {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if self.trusted.iter().any(|trusted| trusted == own) {
            verify_pinned(own, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        self.by_chain
            .verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.by_chain.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.by_chain.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_chain.supported_verify_schemes()
    }
}

/// Needs no system roots, and does not even parse the certificate.
#[derive(Debug)]
struct Unverified(Arc<CryptoProvider>);

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.0.signature_verification_algorithms.supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}
