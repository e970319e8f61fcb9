//! A blocking protocol client that hides nothing.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use anyhow::{Context, Result, bail, ensure};

use super::{Answer, Notification, PATIENCE, Reply, Request, scram};

const CANCEL_REQUEST: u32 = 80877102;

pub struct Client {
    stream: BufReader<TcpStream>,
    /// Messages that `has_answered` has read ahead.
    unread: VecDeque<Reply>,
    pub pid: i32,
    pub secret: Vec<u8>,
    /// The latest value of each ParameterStatus that `answer` has passed.
    pub parameters: BTreeMap<String, String>,
    /// Those that `answer` has passed and nobody has taken.
    pub notifications: VecDeque<Notification>,
}

impl Client {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).with_context(|| format!("connecting to {address}"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (unread, secret, parameters, notifications) = Default::default();
        Ok(Self { stream: BufReader::new(stream), unread, pid: 0, secret, parameters, notifications })
    }

    pub fn log_in(&mut self, parameters: &[(&str, &str)], password: &str) -> Result<()> {
        self.send(Request::new().startup(parameters))?;
        self.authenticate(password)?;
        self.answer()?.ok().map(drop)
    }

    /// The SCRAM exchange that follows the start-up message.
    pub fn authenticate(&mut self, password: &str) -> Result<()> {
        self.challenge(10)?;
        let first = format!("n,,{}", scram::FIRST);
        let length = (first.len() as u32).to_be_bytes();
        self.send(Request::new().message(b'p', &[b"SCRAM-SHA-256\0", &length[..], first.as_bytes()].concat()))?;
        let (proof, verifier) = scram::respond(password, str::from_utf8(&self.challenge(11)?)?)?;
        self.send(Request::new().message(b'p', proof.as_bytes()))?;
        ensure!(self.challenge(12)? == verifier.as_bytes(), "the server does not know the password");
        self.challenge(0).map(drop)
    }

    fn challenge(&mut self, expected: i32) -> Result<Vec<u8>> {
        match self.receive()? {
            Reply::Authentication { code, data } if code == expected => Ok(data),
            Reply::Error(error) => Err(error.into()),
            other => bail!("expected authentication message {expected}, got {other:?}"),
        }
    }

    /// Sends a `Request`, or any bytes.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        Ok(self.stream.get_mut().write_all(bytes.as_ref())?)
    }

    /// One bare byte, as answers an SSLRequest.
    pub fn receive_byte(&mut self) -> Result<u8> {
        let mut byte = [0];
        self.read(&mut byte)?;
        Ok(byte[0])
    }

    pub fn receive(&mut self) -> Result<Reply> {
        self.unread.pop_front().map_or_else(|| self.read_reply(), Ok)
    }

    fn read_reply(&mut self) -> Result<Reply> {
        let tag = self.receive_byte()?;
        let mut length = [0; 4];
        self.read(&mut length)?;
        let mut body = vec![0; (u32::from_be_bytes(length) as usize).checked_sub(4).context("a length below 4")?];
        self.read(&mut body)?;
        Reply::decode(tag, &body)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.stream.read_exact(buffer).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::WouldBlock => format!("the server sent nothing for {PATIENCE:?}"),
                _ => "the connection was closed".to_owned(),
            };
            anyhow::Error::new(error).context(cause)
        })
    }

    /// Every message up to and with the next ReadyForQuery or fatal error.
    pub fn replies(&mut self) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        loop {
            replies.push(self.receive()?);
            if replies.last().is_some_and(Reply::ends_answer) {
                return Ok(replies);
            }
        }
    }

    /// The same messages, sorted by kind.
    pub fn answer(&mut self) -> Result<Answer> {
        let mut answer = Answer::default();
        for reply in self.replies()? {
            match reply {
                Reply::RowDescription(columns) => answer.columns = columns,
                Reply::DataRow(row) => answer.rows.push(row),
                Reply::CopyData(line) => answer.rows.push(vec![Some(line.trim_suffix(b"\n").into())]),
                Reply::CommandComplete(tag) => answer.tags.push(tag),
                Reply::Error(error) => answer.error = Some(error),
                Reply::Notice(notice) => answer.notices.push(notice),
                Reply::Notification(notification) => self.notifications.push_back(notification),
                Reply::BackendKey { pid, secret } => (self.pid, self.secret) = (pid, secret),
                Reply::ParameterStatus { name, value } => answer.parameters.push((name, value)),
                Reply::Ready(status) => answer.status = Some(status),
                _ => {}
            }
        }
        self.parameters.extend(answer.parameters.iter().cloned());
        Ok(answer)
    }

    /// Sends one Query. A server's error is in the answer.
    pub fn query(&mut self, sql: &str) -> Result<Answer> {
        self.send(Request::new().query(sql))?;
        self.answer()
    }

    /// Sends one Query that must succeed, and gives its rows as text.
    pub fn run(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.query(sql).and_then(Answer::ok).with_context(|| format!("in {sql}"))?.text())
    }

    /// The only value of a Query, as text.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        let mut values = self.run(sql)?.concat();
        ensure!(values.len() == 1, "expected one value from {sql}, got {values:?}");
        Ok(values.remove(0))
    }

    /// The next notification. It sends nothing, so the server must push it.
    pub fn notification(&mut self) -> Result<Notification> {
        if let Some(notification) = self.notifications.pop_front() {
            return Ok(notification);
        }
        match self.receive()? {
            Reply::Notification(notification) => Ok(notification),
            other => bail!("expected a notification, got {other:?}"),
        }
    }

    /// Whether the server has sent something, or closed, without waiting for it to.
    pub fn has_input(&mut self) -> Result<bool> {
        self.stream.get_ref().set_nonblocking(true)?;
        let silent = self.stream.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.stream.get_ref().set_nonblocking(false)?;
        Ok(!silent)
    }

    /// Whether a whole answer has arrived, without waiting for one.
    pub fn has_answered(&mut self) -> Result<bool> {
        while !self.unread.iter().any(Reply::ends_answer) {
            if !self.has_input()? {
                return Ok(false);
            }
            let reply = self.read_reply()?;
            self.unread.push_back(reply);
        }
        Ok(true)
    }

    /// Sends a CancelRequest, and returns once the server has dealt with it.
    pub fn cancel(&self) -> Result<()> {
        let mut side = Self::open(self.stream.get_ref().peer_addr()?)?;
        let body = [&CANCEL_REQUEST.to_be_bytes()[..], &self.pid.to_be_bytes(), &self.secret].concat();
        side.send(Request::new().untagged(&body))?;
        side.until_closed().map(drop)
    }

    /// Goes away without a Terminate, and returns once the server has closed its end.
    pub fn disconnect(mut self) -> Result<()> {
        self.stop_sending()?;
        self.until_closed().map(drop)
    }

    /// Half-closes, so that the server reads the end of the stream. It may already have closed its own end.
    pub fn stop_sending(&mut self) -> Result<()> {
        match self.stream.get_ref().shutdown(Shutdown::Write) {
            Err(error) if error.kind() != ErrorKind::NotConnected => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// What the server sends before it closes the connection.
    pub fn until_closed(&mut self) -> Result<Vec<Reply>> {
        let mut replies = Vec::from_iter(self.unread.drain(..));
        loop {
            match self.stream.fill_buf() {
                Ok([]) => return Ok(replies),
                Ok(_) => replies.push(self.receive()?),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(replies),
                Err(error) => bail!("the server kept the connection open after {replies:?}: {error}"),
            }
        }
    }
}
