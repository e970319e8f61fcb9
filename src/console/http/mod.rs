//! From an accepted socket to a request, with a limit on everything that a stranger can hold.
//!
//! When every place is taken, a new connection takes that of the oldest one that has shown no password. So idle or slow
//! strangers can shut out neither a health probe nor an operator.

mod guards;
mod write_timeout;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::net::{self, Tls};
pub use guards::{Posted, add_safety_headers, host, require_privacy, require_same_origin};
use write_timeout::WriteTimeout;

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For each of: a handshake, the pause before a request and its head, its body, and a write that makes no progress.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

/// The other end of a connection. Every request has it as an extension.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    pub uses_tls: bool,
    may_use_plaintext: bool,
    is_known: Arc<AtomicBool>,
}

impl Peer {
    fn new(address: SocketAddr, allow_plaintext: bool) -> Peer {
        let may_use_plaintext = !Tls::is_required(address, allow_plaintext);
        Peer { address, uses_tls: false, may_use_plaintext, is_known: Arc::default() }
    }

    pub fn note_authenticated(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }
}

/// Serves until `closed` resolves, and then ends every connection.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    tls: Option<Tls>,
    allow_plaintext: bool,
    closed: impl Future<Output = ()>,
) {
    let acceptor = tls.map(|tls| tls.acceptor(b"http/1.1"));
    let (mut tasks, mut places) = (JoinSet::new(), VecDeque::new());
    let accept = async {
        loop {
            let (socket, address) = net::accept(&listener, "an HTTP connection").await;
            while tasks.try_join_next().is_some() {}
            make_room(&mut places);
            let peer = Peer::new(address, allow_plaintext);
            let connection = connect(socket, peer.clone(), routes.clone(), acceptor.clone());
            let task = tasks.spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(client = %address, %error, "an HTTP connection failed");
                }
            });
            places.push_back((peer, task));
            // Lets the connection that lost its place close, so that a burst cannot use up the descriptors.
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = closed => {}
        () = accept => {}
    }
    tasks.shutdown().await;
}

/// `places` has the oldest connection first.
fn make_room(places: &mut VecDeque<(Peer, AbortHandle)>) {
    places.retain(|(_, task)| !task.is_finished());
    if places.len() >= MAX_CONNECTIONS {
        let stranger = places.iter().position(|(peer, _)| !peer.is_known.load(Ordering::Relaxed));
        if let Some((_, task)) = places.remove(stranger.unwrap_or(0)) {
            task.abort();
        }
    }
}

async fn connect(socket: TcpStream, peer: Peer, routes: Router, acceptor: Option<TlsAcceptor>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    if let Some(acceptor) = acceptor {
        let mut first = [0];
        timeout(CLIENT_TIMEOUT, socket.peek(&mut first)).await??;
        if first == [net::TLS_HANDSHAKE] {
            let stream = timeout(CLIENT_TIMEOUT, acceptor.accept(WriteTimeout::new(socket))).await??;
            return answer(stream, Peer { uses_tls: true, ..peer }, routes).await;
        }
    }
    answer(WriteTimeout::new(socket), peer, routes).await
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> io::Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        routes.call(request)
    });
    let mut settings = http1::Builder::new();
    settings.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    settings.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use axum::body::Body;

    use super::*;
    use crate::console::{Console, ServerPhase};

    /// Integration tests can only come from loopback.
    #[tokio::test]
    async fn plaintext_from_afar_reaches_only_health() {
        let (_sender, phase) = tokio::sync::watch::channel(ServerPhase::Starting);
        let routes = TowerToHyperService::new(crate::console::routes(Console::new(phase)));
        let status = async |path: &str, peer: &Peer| {
            let request = Request::get(path).extension(peer.clone()).body(Body::empty()).unwrap();
            routes.call(request).await.unwrap().status().as_u16()
        };
        let peer = |address: &str, allow_plaintext| Peer::new(address.parse().unwrap(), allow_plaintext);

        let far = peer("192.0.2.1:1", false);
        for (path, expected) in
            [("/", 403), ("/metrics", 403), ("/api/overview", 403), ("/healthz", 200), ("/readyz", 503)]
        {
            assert_eq!(status(path, &far).await, expected, "{path}");
        }
        let welcome = [Peer { uses_tls: true, ..far }, peer("192.0.2.1:1", true), peer("[::ffff:127.0.0.1]:1", false)];
        for peer in &welcome {
            assert_eq!((status("/", peer).await, status("/metrics", peer).await), (200, 503));
        }
    }
}
