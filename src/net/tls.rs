//! The server's certificate, and the rule for who must use it.

use std::fmt::Display;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;

/// The name by which ALPN knows PostgreSQL's protocol.
pub const POSTGRESQL_ALPN: &[u8] = b"postgresql";
/// The first byte of a TLS handshake. Neither a start-up message nor an HTTP request can begin with it.
pub const TLS_HANDSHAKE: u8 = 0x16;
/// RSA PKCS #1 and ECDSA over SHA-2, and RSA over SHA-1. For any other, pgwire hashes the certificate in a way that
/// clients do not, and a right password would be refused.
const BINDABLE_SIGNATURES: [&str; 7] = [
    "1.2.840.113549.1.1.5",
    "1.2.840.113549.1.1.11",
    "1.2.840.113549.1.1.12",
    "1.2.840.113549.1.1.13",
    "1.2.840.10045.4.3.2",
    "1.2.840.10045.4.3.3",
    "1.2.840.10045.4.3.4",
];

#[derive(Clone)]
pub struct Tls {
    config: Arc<ServerConfig>,
    /// SCRAM with the certificate's hash for channel binding.
    pub(crate) scram: ScramServerAuth,
}

impl Tls {
    /// Reads a PEM chain, the server's own certificate first, and its PEM key. The error names the file and the cause.
    pub fn load(cert: &Path, key: &Path) -> Result<Tls, String> {
        let bad_cert = |cause: &dyn Display| format!("cannot use the TLS certificate {}: {cause}", cert.display());
        let bad_key = |cause: &dyn Display| format!("cannot use the TLS key {}: {cause}", key.display());
        let cert_pem = read(cert).map_err(|error| bad_cert(&error))?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&cert_pem).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| bad_cert(&"it holds no certificate in PEM format"))?;
        let mut scram = ScramServerAuth::new();
        let signature = Certificate::from_der(&chain[0]).map_err(|error| bad_cert(&error))?.signature_algorithm().oid;
        if BINDABLE_SIGNATURES.contains(&signature.to_string().as_str()) {
            scram.configure_certificate(&cert_pem).map_err(|error| bad_cert(&error))?;
        } else {
            tracing::warn!(%signature, "the TLS certificate's kind of signature allows no channel binding");
        }
        // The parser's own message may quote a line of the key.
        let private = PrivateKeyDer::from_pem_slice(&read(key).map_err(|error| bad_key(&error))?)
            .map_err(|_| bad_key(&"it holds no private key in PEM format without a passphrase"))?;
        #[expect(deprecated, reason = "for its lack of post-quantum key exchange only")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private));
        let mut config = config.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                bad_key(&format!("it is not the key of the first certificate in {}", cert.display()))
            }
            rustls::Error::InvalidCertificate(_) => bad_cert(&format!("it must be X.509 version 3 ({error})")),
            _ => bad_key(&format!("it must be RSA, P-256, P-384 or Ed25519 ({error})")),
        })?;
        config.alpn_protocols = vec![POSTGRESQL_ALPN.to_vec()];
        Ok(Tls { config: Arc::new(config), scram })
    }

    /// An acceptor for the protocol that ALPN knows by this name.
    pub fn acceptor(&self, alpn: &[u8]) -> TlsAcceptor {
        if alpn == POSTGRESQL_ALPN {
            return self.config.clone().into();
        }
        let mut config = ServerConfig::clone(&self.config);
        config.alpn_protocols = vec![alpn.to_vec()];
        Arc::new(config).into()
    }

    /// Whether a server that has a certificate turns this client away unless it uses TLS.
    pub fn is_required(peer: SocketAddr, allow_plaintext: bool) -> bool {
        !allow_plaintext && !peer.ip().to_canonical().is_loopback()
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    Ok(bytes.trim_prefix("\u{feff}".as_bytes()).to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clients_beyond_loopback_must_encrypt() {
        let is_required = |peer: &str, allow_plaintext| Tls::is_required(peer.parse().unwrap(), allow_plaintext);
        for peer in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(!is_required(peer, false), "{peer}");
        }
        for peer in ["192.0.2.1:1", "[::ffff:192.0.2.1]:1", "[2001:db8::1]:1"] {
            assert!(is_required(peer, false) && !is_required(peer, true), "{peer}");
        }
    }
}
