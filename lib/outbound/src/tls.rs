//! Which servers are trusted: those of the system's roots, and of a private CA.

use std::sync::{Arc, LazyLock};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::{Error, Options};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

pub fn config(options: &Options) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("aws-lc supports the default versions");
    let builder = match &options.ca_pem {
        None => builder.with_root_certificates(SYSTEM_ROOTS.clone()),
        Some(pem) => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(PrivateTrust::new(pem)?)),
    };
    let Some((chain, key)) = &options.identity else {
        return Ok(builder.with_no_client_auth());
    };
    let identity = certified_key(chain.as_bytes(), key.as_bytes()).map_err(Error::Identity)?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

/// A certificate chain with the key that belongs to it. No error quotes either.
pub fn certified_key(chain_pem: &[u8], key_pem: &[u8]) -> Result<CertifiedKey, String> {
    let key =
        PrivateKeyDer::from_pem_slice(key_pem).or(Err("the key is not a private key in PEM"))?;
    CertifiedKey::from_der(
        certificates(chain_pem)?,
        key,
        &aws_lc_rs::default_provider(),
    )
    .map_err(|error| error.to_string())
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err("it has no BEGIN CERTIFICATE block"),
        parsed => parsed.or(Err("it is not valid PEM")),
    }
}

/// The usual checks, which also let a server present one of the trusted certificates itself.
#[derive(Debug)]
struct PrivateTrust {
    certificates: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl PrivateTrust {
    fn new(pem: &str) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| Error::Certificate(cause.to_string());
        let certificates = certificates(pem.as_bytes()).map_err(|e| invalid(&e))?;
        let mut roots = RootCertStore::clone(&SYSTEM_ROOTS);
        for certificate in &certificates {
            roots.add(certificate.clone()).map_err(|e| invalid(&e))?;
        }
        let provider = aws_lc_rs::default_provider().into();
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()
            .map_err(|e| invalid(&e))?;
        Ok(Self {
            certificates,
            usual,
        })
    }
}

impl ServerCertVerifier for PrivateTrust {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .usual
            .verify_server_cert(presented, intermediates, name, ocsp, now)
        {
            // `openssl req -x509` marks a self-signed certificate as a CA, which webpki refuses in
            // a server. It checks the dates first, and reports those under their own errors.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.certificates.contains(presented) =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
