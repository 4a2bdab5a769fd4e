//! The HTTP client under every connection that callcost makes.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rustls_platform_verifier::BuilderVerifierExt;

use crate::util::problem::{Problem, Result};

/// An HTTP client for this URL that follows no redirect.
pub fn http_client(url: &str) -> Result<reqwest::Client> {
    http_client_builder(url)?.build().map_err(unusable)
}

pub fn http_client_builder(url: &str) -> Result<reqwest::ClientBuilder> {
    let url = Url::parse(url).map_err(unusable)?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc adds a long C build")]
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let tls = tls.with_safe_default_protocol_versions().map_err(unusable)?;
    let tls = match url.scheme() {
        // Reading the system's certificates takes longer than a whole trial.
        "http" => tls.with_root_certificates(rustls::RootCertStore::empty()),
        _ => tls.with_platform_verifier().map_err(unusable)?,
    };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5));
    Ok(if is_loopback(&url) { builder.no_proxy() } else { builder })
}

fn unusable(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("the URL cannot be used: {error}"))
}

/// Whether a URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
