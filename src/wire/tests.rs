//! What no client can see from loopback.

use std::process::Command;

use pgaq_storage::{Config, Engine, Tuning};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;
use crate::limits::ServerLimits;

/// The socket is on loopback, and only the address that comes with it is not.
#[tokio::test(flavor = "multi_thread")]
async fn plaintext_from_beyond_loopback_gets_no_challenge() {
    let directory = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost \
                   -keyout key -out cert";
    let made = Command::new("openssl").args(request.split(' ')).current_dir(&directory).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let tls = Tls::load(&directory.path().join("cert"), &directory.path().join("key")).unwrap();
    let config = Config { tuning: Tuning::small(), ..Config::new(directory.path().join("data")) };
    let instance = Arc::new(Instance::new(Engine::open(config).await.unwrap(), ServerLimits::default()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();

    for (allow_plaintext, expected) in [(false, "must use TLS"), (true, "SCRAM-SHA-256")] {
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.write_all(b"\0\0\0\x10\0\x03\0\0user\0a\0\0").await.unwrap();
        client.shutdown().await.unwrap();
        let (socket, address) = (listener.accept().await.unwrap().0, "192.0.2.1:1".parse().unwrap());
        let permit = PendingLogins::new(1).admit().await;
        let accepted = Accepted { socket, address, permit, tls: Some(tls.clone()), allow_plaintext };
        serve(accepted, instance.clone(), CancelKeys::default(), CancellationToken::new()).await;
        let mut answer = Vec::new();
        client.read_to_end(&mut answer).await.unwrap();
        let answer = String::from_utf8_lossy_owned(answer);
        assert!(answer.contains(expected) && answer.contains("SCRAM") == allow_plaintext, "{answer}");
    }
    instance.engine().close().await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_vanished_client_is_timed_out_but_a_slow_reader_is_not() {
    use crate::memory::{MemoryAccount, MemoryBudget, SMALL_BYTES};

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(async move { tokio::io::copy(&mut client, &mut tokio::io::sink()).await });
    let socket = listener.accept().await.unwrap().0;
    socket::configure(&socket).unwrap();
    let options = socket2::SockRef::from(&socket).try_clone().unwrap();
    assert!(options.keepalive().unwrap());

    let memory = MemoryAccount::new(&MemoryBudget::new(1 << 30, std::time::Duration::MAX));
    let mut output = SocketOutput::new(socket::split(socket).1, Interrupt::default(), usize::MAX, &memory);
    for (is_requested, is_timed) in [(true, true), (false, false), (true, true)] {
        if is_requested {
            output.note_request();
        }
        output.parameter_status("name", &"x".repeat(SMALL_BYTES / 2));
        output.flush().await.unwrap();
        assert_eq!(options.tcp_user_timeout().unwrap().is_some(), is_timed);
    }
}
