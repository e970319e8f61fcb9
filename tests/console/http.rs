//! A server with its HTTP port open, and a client that sends exactly the headers that it is given.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{PASSWORD, PATIENCE, Port, TestServer};

pub struct Site {
    pub server: TestServer,
    pub address: SocketAddr,
    _port: Port,
}

impl Site {
    /// Runs each line of `setup` as `postgres`.
    pub fn start(setup: &str) -> Result<Site> {
        let site = Site::start_with(|_| {})?;
        site.run(setup)?;
        Ok(site)
    }

    pub fn start_with(configure: impl Fn(&mut pgaq::ServerConfig) + Send + Sync + 'static) -> Result<Site> {
        let port = Port::reserve()?;
        let address = port.address;
        let server = TestServer::start_with(move |config| {
            config.http = Some(address);
            configure(config);
        })?;
        Ok(Site { server, address, _port: port })
    }

    pub fn run(&self, lines: &str) -> Result<()> {
        let mut client = self.server.connect()?;
        lines.lines().try_for_each(|line| client.run(line).map(drop).with_context(|| line.to_owned()))
    }

    pub fn value(&self, query: &str) -> Result<String> {
        self.server.connect()?.value(query)
    }

    pub fn stranger(&self) -> Visitor {
        Visitor { address: self.address, headers: vec![("Host", self.address.to_string())] }
    }

    pub fn scraper(&self, role: &str, password: &str) -> Visitor {
        self.stranger().with("Authorization", &format!("Basic {}", STANDARD.encode(format!("{role}:{password}"))))
    }

    pub fn sign_in(&self, role: &str, password: &str) -> Result<Visitor> {
        let response = self.stranger().post("/api/login", json!({ "role": role, "password": password }))?;
        let token = response.json()?["token"].as_str().context("no token")?.to_owned();
        let cookie = response.header("set-cookie").split(';').next().unwrap_or_default();
        Ok(self.stranger().with("Cookie", cookie).with("X-Pgaq-Token", &token))
    }

    pub fn superuser(&self) -> Result<Visitor> {
        self.sign_in("postgres", PASSWORD)
    }
}

#[derive(Clone)]
pub struct Visitor {
    address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

impl Visitor {
    pub fn with(&self, name: &'static str, value: &str) -> Visitor {
        let mut visitor = self.without(name);
        visitor.headers.push((name, value.to_owned()));
        visitor
    }

    pub fn without(&self, name: &str) -> Visitor {
        let mut visitor = self.clone();
        visitor.headers.retain(|(other, _)| *other != name);
        visitor
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        Response::read(self.begin("GET", path, "")?)
    }

    pub fn post(&self, path: &str, body: Value) -> Result<Response> {
        Response::read(self.with("Content-Type", "application/json").begin("POST", path, &body.to_string())?)
    }

    /// Sends a request, and leaves its answer unread.
    pub fn begin(&self, method: &str, path: &str, body: &str) -> Result<TcpStream> {
        let lines: Vec<_> = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{method} {path} HTTP/1.1\r\n{}Connection: close\r\n", lines.concat());
        self.send(&format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()))
    }

    pub fn send(&self, text: &str) -> Result<TcpStream> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.write_all(text.as_bytes())?;
        Ok(socket)
    }
}

pub struct Response {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Response {
    pub fn read(mut socket: TcpStream) -> Result<Response> {
        let mut bytes = Vec::new();
        // A server that refuses a body unread may reset the connection after its answer.
        let ending = socket.read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|window| window == b"\r\n\r\n");
        let end = end.with_context(|| format!("no answer: {ending:?}"))?;
        let head = String::from_utf8(bytes[..end].to_vec())?;
        Ok(Response { status: head[9..12].parse()?, head, body: bytes.split_off(end + 4) })
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body of a request that succeeded.
    pub fn json(&self) -> Result<Value> {
        ensure!(self.status == 200, "status {}: {}", self.status, self.text());
        Ok(serde_json::from_slice(&self.body)?)
    }

    /// Checks the status, and that the body says this.
    pub fn is(&self, status: u16, words: &str) -> Result<()> {
        let text = self.text();
        ensure!(
            self.status == status && text.contains(words),
            "expected {status} {words}\nfound {} {text}",
            self.status
        );
        Ok(())
    }
}

/// One field of each object in an array.
pub fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().into_iter().flatten().map(|row| row[name].clone()).collect()
}
