//! The two halves of a connection, with or without TLS, and the exchange that decides which.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::BufMut;
use parking_lot::Mutex;
use pgaq_storage::Interruption;
use pgaq_values::{Error, Result};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_rustls::server::TlsStream;

use crate::net::{POSTGRESQL_ALPN, TLS_HANDSHAKE, Tls};

/// A client whose machine has vanished is noticed in about this long, and what it held is freed.
const VANISH_TIME: Duration = Duration::from_secs(90);
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10)).with_retries(3);

const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const GSS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 48];

/// Both halves are used by one task, so the lock is never contended.
type Encrypted = Arc<Mutex<TlsStream<TcpStream>>>;

pub enum ReadHalf {
    Plain(OwnedReadHalf),
    Tls(Encrypted),
}

pub enum WriteHalf {
    Plain(OwnedWriteHalf),
    Tls(Encrypted),
}

pub enum Negotiated {
    /// With the first bytes of the start-up message.
    Plain([u8; 8]),
    /// A handshake comes next. It is direct if no SSLRequest came before it.
    Tls { is_direct: bool },
}

pub fn configure(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    SockRef::from(socket).set_tcp_keepalive(&KEEPALIVE)
}

/// Answers a client's requests for encryption, each kind once. It reads nothing past them, so plaintext that someone
/// slipped in behind an SSLRequest can only spoil the handshake.
pub async fn negotiate(socket: &mut TcpStream, offers_tls: bool) -> Result<Negotiated> {
    let lost = |_| Error::from(Interruption::Disconnected);
    let mut head = [0; 8];
    if offers_tls && socket.peek(&mut head).await.map_err(lost)? > 0 && head[0] == TLS_HANDSHAKE {
        return Ok(Negotiated::Tls { is_direct: true });
    }
    let (mut ssl_refused, mut gss_refused) = (false, false);
    loop {
        socket.read_exact(&mut head).await.map_err(lost)?;
        match head {
            SSL_REQUEST if offers_tls => {
                return socket.write_all(b"S").await.map(|()| Negotiated::Tls { is_direct: false }).map_err(lost);
            }
            SSL_REQUEST if !ssl_refused => ssl_refused = true,
            GSS_REQUEST if !gss_refused => gss_refused = true,
            _ => return Ok(Negotiated::Plain(head)),
        }
        socket.write_all(b"N").await.map_err(lost)?;
    }
}

pub fn split(socket: TcpStream) -> (ReadHalf, WriteHalf) {
    let (reader, writer) = socket.into_split();
    (ReadHalf::Plain(reader), WriteHalf::Plain(writer))
}

pub async fn encrypt(socket: TcpStream, tls: &Tls, is_direct: bool) -> io::Result<(ReadHalf, WriteHalf)> {
    let stream = tls.acceptor(POSTGRESQL_ALPN).accept(socket).await?;
    // As in PostgreSQL: nothing else says that the client means this protocol.
    if is_direct && stream.get_ref().1.alpn_protocol().is_none() {
        return Err(io::Error::other("a direct TLS connection must name the protocol by ALPN"));
    }
    let stream = Arc::new(Mutex::new(stream));
    Ok((ReadHalf::Tls(stream.clone()), WriteHalf::Tls(stream)))
}

impl ReadHalf {
    #[inline]
    pub fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut impl BufMut) -> Poll<io::Result<usize>> {
        match self {
            ReadHalf::Plain(socket) => pin!(socket.read_buf(buffer)).poll(cx),
            ReadHalf::Tls(stream) => {
                let stream = &mut *stream.lock();
                pin!(stream.read_buf(buffer)).poll(cx)
            }
        }
    }

    /// Whether a read may find bytes, or the end of the stream. If not, the task is woken once it may.
    #[inline]
    pub fn is_ready(&mut self, cx: &mut Context<'_>) -> bool {
        match self {
            ReadHalf::Plain(socket) => socket.as_ref().poll_read_ready(cx).is_ready(),
            ReadHalf::Tls(stream) => Pin::new(&mut *stream.lock()).poll_fill_buf(cx).is_ready(),
        }
    }
}

impl WriteHalf {
    /// How much of `bytes` a plain socket takes at once. Anything else is for `poll_write`.
    #[inline]
    pub fn write_now(&mut self, bytes: &[u8]) -> Option<usize> {
        match self {
            WriteHalf::Plain(_) if bytes.is_empty() => Some(0),
            WriteHalf::Plain(socket) => socket.try_write(bytes).ok(),
            WriteHalf::Tls(_) => None,
        }
    }

    /// Whether the kernel is to close the connection if the client does not take what is sent. Only Linux can.
    pub fn time_delivery(&self, is_timed: bool) {
        let set = |_socket: &TcpStream, _limit: Option<Duration>| {
            #[cfg(target_os = "linux")]
            let _ = SockRef::from(_socket).set_tcp_user_timeout(_limit);
        };
        match self {
            WriteHalf::Plain(socket) => set(socket.as_ref(), is_timed.then_some(VANISH_TIME)),
            WriteHalf::Tls(stream) => set(stream.lock().get_ref().0, is_timed.then_some(VANISH_TIME)),
        }
    }

    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match self {
            WriteHalf::Plain(socket) => Pin::new(socket).poll_write(cx, bytes),
            WriteHalf::Tls(stream) => Pin::new(&mut *stream.lock()).poll_write(cx, bytes),
        }
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self {
            WriteHalf::Plain(_) => Poll::Ready(Ok(())),
            WriteHalf::Tls(stream) => Pin::new(&mut *stream.lock()).poll_flush(cx),
        }
    }

    /// Writes what the socket takes without waiting, and tells a TLS client that the stream ends here on purpose.
    pub fn write_last(&mut self, bytes: &[u8]) {
        let cx = &mut Context::from_waker(Waker::noop());
        match self {
            WriteHalf::Plain(socket) => drop(socket.try_write(bytes)),
            WriteHalf::Tls(stream) => {
                let stream = &mut *stream.lock();
                let _ = Pin::new(&mut *stream).poll_write(cx, bytes);
                let _ = Pin::new(stream).poll_shutdown(cx);
            }
        }
    }
}
