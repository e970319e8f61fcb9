//! From the first byte to a session. Login is one straight function, and every error in it closes the connection, so
//! no order of messages can skip a step.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;

use pgaq_query::catalog::DATABASE;
use pgaq_storage::{Access, Interrupt, Interruption};
use pgaq_values::{Error, Kind, Result};
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::error::PgWireError;
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, PasswordMessageFamily, SecretKey, Startup,
};
use pgwire::messages::{DecodeContext, PgWireFrontendMessage};

use super::cancel::CancelKeys;
use super::input::SocketInput;
use super::output::SocketOutput;
use super::request::violation;
use super::session::ClientSession;
use super::startup;
use crate::executor::{Executor, ExecutorOptions, Instance};
use crate::memory::MemoryAccount;
use crate::net::Tls;
use crate::scram::{self, LoginAttempt};

/// The prefix of start-up parameters that ask for protocol extensions.
const EXTENSION_PREFIX: &str = "_pq_.";
/// SCRAM with proof that both ends see the same certificate.
const BOUND_MECHANISM: &str = "SCRAM-SHA-256-PLUS";

#[derive(Clone, Copy)]
pub enum Transport<'a> {
    Plain,
    /// Plain where TLS is required. It may still carry a CancelRequest, which many clients never encrypt.
    Forbidden,
    Encrypted(&'a Tls),
}

pub struct Login<'a> {
    input: &'a mut SocketInput,
    output: &'a mut SocketOutput,
    instance: &'a Arc<Instance>,
    cancel_keys: &'a CancelKeys,
    transport: Transport<'a>,
    context: DecodeContext,
}

impl<'a> Login<'a> {
    /// For a connection whose encryption is settled.
    pub fn new(
        input: &'a mut SocketInput,
        output: &'a mut SocketOutput,
        instance: &'a Arc<Instance>,
        cancel_keys: &'a CancelKeys,
        transport: Transport<'a>,
    ) -> Self {
        let mut context = DecodeContext::default();
        context.awaiting_frontend_ssl = false;
        Login { input, output, instance, cancel_keys, transport, context }
    }

    /// Returns no session for a connection that only came to cancel another's statement.
    pub async fn run(
        mut self,
        address: SocketAddr,
        interrupt: Interrupt,
        memory: MemoryAccount,
    ) -> Result<Option<ClientSession>> {
        let Some(startup) = self.startup().await? else { return Ok(None) };
        if matches!(self.transport, Transport::Forbidden) {
            return Err(Error::new(Kind::InvalidAuthorizationSpecification, "clients beyond loopback must use TLS")
                .with_hint("Connect with sslmode=verify-full, or start the server with --allow-plaintext."));
        }
        let mut parameters = self.negotiate_version(startup)?;
        let user = parameters.remove("user").filter(|user| !user.is_empty()).ok_or_else(|| {
            Error::new(Kind::InvalidAuthorizationSpecification, "no user name is given in the start-up message")
        })?;
        let access = self.authenticate(&user).await?;
        let database = parameters.remove("database").filter(|name| !name.is_empty()).unwrap_or(user);
        if database != DATABASE {
            return Err(Error::new(Kind::InvalidCatalogName, format!("database \"{database}\" does not exist"))
                .with_hint(format!("pgaq has one database. Connect to \"{DATABASE}\".")));
        }
        let settings = startup::settings(parameters)?;
        let options = ExecutorOptions { access, client_address: Some(address), settings, interrupt, memory };
        let executor = Executor::open(self.instance, options)?;
        let key = self.cancel_keys.issue(executor.pid());
        self.output.send(&BackendKeyData::new(executor.pid(), SecretKey::I32(key.secret)))?;
        Ok(Some(ClientSession::new(executor, key, self.instance.limits().message_bytes)))
    }

    async fn startup(&mut self) -> Result<Option<Startup>> {
        match self.receive().await? {
            PgWireFrontendMessage::CancelRequest(request) => {
                // As in PostgreSQL, the client is not told whether the key was right.
                if request.secret_key.as_i32().is_some_and(|secret| self.cancel_keys.is_valid(request.pid, secret)) {
                    self.instance.cancel(request.pid);
                }
                Ok(None)
            }
            PgWireFrontendMessage::Startup(startup) => {
                self.context.awaiting_frontend_startup = false;
                self.context.authentication_in_progress = true;
                Ok(Some(startup))
            }
            _ => Err(violation("expected a start-up message")),
        }
    }

    /// Settles on protocol 3.0 with no extensions, as PostgreSQL 17 does, and returns the ordinary parameters.
    fn negotiate_version(&mut self, startup: Startup) -> Result<BTreeMap<String, String>> {
        let (extensions, parameters): (BTreeMap<_, _>, _) =
            startup.parameters.into_iter().partition(|(name, _)| name.starts_with(EXTENSION_PREFIX));
        if startup.protocol_number_minor > 0 || !extensions.is_empty() {
            let refused = extensions.into_keys().collect();
            self.output.send(&NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, refused))?;
        }
        Ok(parameters)
    }

    async fn authenticate(&mut self, user: &str) -> Result<Access> {
        let attempt = LoginAttempt::new(self.instance.engine(), user);
        let (server, mechanisms) = match self.transport {
            Transport::Encrypted(tls) if tls.scram.supports_channel_binding() => {
                (tls.scram.clone(), &[BOUND_MECHANISM, scram::MECHANISM][..])
            }
            _ => (ScramServerAuth::new(), &[scram::MECHANISM][..]),
        };
        self.output.send(&Authentication::SASL(mechanisms.iter().map(|&name| name.to_owned()).collect()))?;
        let first = self.receive_password().await?.into_sasl_initial_response().map_err(malformed)?;
        if !mechanisms.contains(&first.auth_method.as_str()) {
            return Err(violation(format!("the authentication mechanism must be {}", mechanisms.join(" or "))));
        }
        let data = first.data.unwrap_or_default();
        if data.starts_with(b"p=") != (first.auth_method == BOUND_MECHANISM) {
            return Err(violation("the SCRAM mechanism and its channel binding disagree"));
        }
        if data.starts_with(b"y") && server.supports_channel_binding() {
            return Err(violation("the client saw no offer of channel binding, although the server made one"));
        }
        let (challenge, exchange) =
            server.on_client_first_message_with_secret(&data, attempt.secret()).map_err(malformed)?;
        self.output.send(&Authentication::SASLContinue(challenge.into()))?;
        let last = self.receive_password().await?.into_sasl_response().map_err(malformed)?;
        let (Ok(signature), Some(access)) = (exchange.on_client_final_message(&last.data), attempt.proved()) else {
            let message = format!("password authentication failed for user \"{user}\"");
            return Err(Error::new(Kind::InvalidPassword, message));
        };
        self.output.send(&Authentication::SASLFinal(signature.into()))?;
        self.output.send(&Authentication::Ok)?;
        Ok(access)
    }

    async fn receive_password(&mut self) -> Result<PasswordMessageFamily> {
        match self.receive().await? {
            PgWireFrontendMessage::PasswordMessageFamily(message) => Ok(message),
            PgWireFrontendMessage::Terminate(_) => Err(Interruption::Disconnected.into()),
            _ => Err(violation("expected a SASL response")),
        }
    }

    async fn receive(&mut self) -> Result<PgWireFrontendMessage> {
        self.output.flush().await?;
        loop {
            let decoded = PgWireFrontendMessage::decode(self.input.buffer(), &self.context);
            if let Some(message) = decoded.map_err(|error| violation(format!("invalid login message: {error}")))? {
                return Ok(message);
            }
            poll_fn(|cx| self.input.poll_fill(cx)).await?;
        }
    }
}

/// Leaves pgwire's text out: it quotes the message, which may be a password sent in the clear.
fn malformed(_: PgWireError) -> Error {
    violation("malformed SCRAM message")
}
