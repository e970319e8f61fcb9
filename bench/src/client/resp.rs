//! Valkey's protocol.

use std::fmt::Write;
use std::net::SocketAddr;

use anyhow::{Result, bail};
use bytes::{Buf, BufMut};

use super::Socket;

pub struct Resp(Socket);

impl Resp {
    pub async fn connect(address: SocketAddr, password: &str) -> Result<Self> {
        let mut client = Self(Socket::connect(address).await?);
        client.call(&["AUTH", password], std::iter::empty(), |_| {}).await?;
        Ok(client)
    }

    /// Sends a command followed by values, and passes each string of the reply to `each`.
    pub async fn call(
        &mut self,
        command: &[&str],
        values: impl ExactSizeIterator<Item = &[u8]>,
        mut each: impl FnMut(&[u8]),
    ) -> Result<()> {
        let output = &mut self.0.output;
        write!(output, "*{}\r\n", command.len() + values.len())?;
        let mut put = |word: &[u8]| {
            output.put_u8(b'$');
            output.put_slice(word.len().format_into(&mut core::fmt::NumBuffer::new()).as_bytes());
            output.put_slice(b"\r\n");
            output.put_slice(word);
            output.put_slice(b"\r\n");
        };
        command.iter().for_each(|word| put(word.as_bytes()));
        values.for_each(put);
        self.0.flush().await?;

        let mut items_left = 1;
        while items_left > 0 {
            items_left -= 1;
            match self.header().await? {
                (b'*', Some(count)) => items_left += count,
                (b'$', Some(length)) => {
                    self.0.fill(length + 2).await?;
                    each(&self.0.input[..length]);
                    self.0.input.advance(length + 2);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An item's kind, and its length unless it is null or has none.
    async fn header(&mut self) -> Result<(u8, Option<usize>)> {
        loop {
            if let Some(end) = self.0.input.iter().position(|byte| *byte == b'\n') {
                let (kind, text) = (self.0.input[0], str::from_utf8(&self.0.input[1..end - 1])?);
                if kind == b'-' {
                    bail!("{text}");
                }
                let length = text.parse().ok();
                self.0.input.advance(end + 1);
                return Ok((kind, length));
            }
            self.0.fill(self.0.input.len() + 1).await?;
        }
    }
}
