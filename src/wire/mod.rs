//! The PostgreSQL protocol, from an accepted socket to an executor and back.
//!
//! One task serves a connection. It takes all the messages that a read brought, gathers the replies in a buffer, and
//! writes that once, at ReadyForQuery. A statement's future is never dropped to stop it: cancel, timeout, shutdown
//! and a lost client all fire the connection's `Interrupt`, and the work unwinds by itself.
//!
//! `login` opens an executor. `connection` then cuts the input into messages and decodes them, `session` does what they
//! ask of the executor, and `output` encodes the answers.
//!
//! pgwire supplies the messages of login and SCRAM. Its own loop is not used, since it cannot push to an idle client,
//! misses a disconnect while a call waits, and writes several times a round trip.

mod cancel;
mod connection;
mod input;
mod login;
mod output;
mod pending_logins;
mod request;
mod session;
mod socket;
mod startup;
#[cfg(test)]
mod tests;
mod values;

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use pgaq_storage::{Interrupt, Interruption};
use pgaq_values::{Error, Kind, Result};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use crate::executor::Instance;
use crate::net::Tls;
pub use cancel::CancelKeys;
use connection::Connection;
use input::SocketInput;
use login::{Login, Transport};
use output::SocketOutput;
pub use pending_logins::{LoginPermit, PendingLogins};
use session::ClientSession;
use socket::Negotiated;

pub struct Accepted {
    pub socket: TcpStream,
    pub address: SocketAddr,
    pub permit: LoginPermit,
    pub tls: Option<Tls>,
    pub allow_plaintext: bool,
}

/// Serves one connection to its end. The socket closes last, so a client that sees it close knows that its
/// transaction has been rolled back.
pub async fn serve(accepted: Accepted, instance: Arc<Instance>, cancel_keys: CancelKeys, stopping: CancellationToken) {
    let interrupt = Interrupt::default();
    let Some((session, mut input, mut output)) =
        Box::pin(admit(accepted, &instance, &cancel_keys, &stopping, &interrupt)).await
    else {
        return;
    };
    run_session(session, &mut input, &mut output, &interrupt).await;
}

/// Takes a connection through encryption and login, within the time allowed, or tells it why not.
async fn admit(
    accepted: Accepted,
    instance: &Arc<Instance>,
    cancel_keys: &CancelKeys,
    stopping: &CancellationToken,
    interrupt: &Interrupt,
) -> Option<(ClientSession, SocketInput, SocketOutput)> {
    let Accepted { mut socket, address, permit, tls, allow_plaintext } = accepted;
    if let Err(error) = socket::configure(&socket) {
        tracing::debug!(client = %address, %error, "a connection failed before its first message");
        return None;
    }
    let login_time = instance.limits().login_time;
    let mut expired = pin!(async {
        tokio::select! {
            () = tokio::time::sleep(login_time) => Error::new(Kind::QueryCanceled, "login took too long"),
            () = permit.revoked() => Error::new(Kind::TooManyConnections, "too many connections have yet to log in"),
            () = stopping.cancelled() => Interruption::ShuttingDown.into(),
        }
    });
    let negotiated = tokio::select! {
        negotiated = socket::negotiate(&mut socket, tls.is_some()) => negotiated,
        error = &mut expired => Err(error),
    };
    let ((reader, writer), transport) = match (&negotiated, &tls) {
        (Ok(Negotiated::Tls { is_direct }), Some(tls)) => {
            let halves = tokio::select! {
                halves = socket::encrypt(socket, tls, *is_direct) => halves.map_err(|error| error.to_string()),
                error = &mut expired => Err(error.to_string()),
            };
            let log = |reason: &String| tracing::warn!(client = %address, reason, "a TLS handshake failed");
            (halves.inspect_err(log).ok()?, Transport::Encrypted(tls))
        }
        (_, Some(_)) if Tls::is_required(address, allow_plaintext) => (socket::split(socket), Transport::Forbidden),
        _ => (socket::split(socket), Transport::Plain),
    };
    let memory = instance.memory();
    let mut input = SocketInput::new(reader, instance.limits().message_bytes, &memory);
    let mut output = SocketOutput::new(writer, interrupt.clone(), instance.limits().message_bytes, &memory);
    if let Ok(Negotiated::Plain(head)) = &negotiated {
        input.buffer().extend_from_slice(head);
    }
    let login = Login::new(&mut input, &mut output, instance, cancel_keys, transport);
    let outcome = match negotiated {
        Ok(_) => tokio::select! {
            outcome = login.run(address, interrupt.clone(), memory) => outcome,
            error = &mut expired => Err(error),
        },
        Err(error) => Err(error),
    };
    match outcome {
        Ok(Some(session)) => return Some((session, input, output)),
        Ok(None) => output.close(None),
        Err(error) => {
            if error.kind() != Kind::ConnectionFailure {
                tracing::warn!(client = %address, reason = error.message(), "a login failed");
            }
            output.close(Some(&error));
        }
    }
    None
}

async fn run_session(
    mut session: ClientSession,
    input: &mut SocketInput,
    output: &mut SocketOutput,
    interrupt: &Interrupt,
) {
    let pid = session.executor.pid();
    tracing::debug!(pid, "a session began");
    let outcome: Result<()> = {
        let serving = AssertUnwindSafe(Connection::new(&mut session, output, interrupt).serve(input)).catch_unwind();
        serving.await.unwrap_or_else(|_| Err(Error::internal("an internal fault ended this connection")))
    };
    if let Err(error) = session.executor.close().await {
        tracing::warn!(pid, %error, "a closing session could not record its rollback");
    }
    let reason = outcome.err().filter(|error| error.kind() != Kind::ConnectionFailure);
    match &reason {
        Some(error) => tracing::info!(pid, reason = error.message(), "a session was ended"),
        None => tracing::debug!(pid, "a session ended"),
    }
    output.drop_unsent();
    output.close(reason.as_ref());
}
