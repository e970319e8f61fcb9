//! What all connections' blocks share: the cache of compiled blocks, and a budget of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pgaq_storage::Engine;
use pgaq_values::{Error, Kind, Result};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::compile::{TypeChange, compile, compile_type_statement};
use super::host::Host;
use super::limits::{self, CACHE_BYTES, MAX_BLOCK_BYTES, MAX_SERVER_BYTES};
use super::program::{Instruction, Program};
use super::syntax::{self, Parser, tokens};

/// A longer block is compiled away from the threads that serve connections.
const MAX_INLINE_BYTES: usize = 16 * 1024;
const RESERVATION_STEP_BYTES: usize = 1 << 20;

pub struct Runtime {
    programs: Cache<String, Arc<Program>, BySize>,
    reserved_bytes: AtomicUsize,
    /// Compiling takes many times the memory of the text, so long blocks take turns.
    long_compile: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<String, Arc<Program>> for BySize {
    fn weight(&self, text: &String, program: &Arc<Program>) -> u64 {
        (1024 + 4 * text.len() + 4 * size_of::<Instruction>() * program.code.len() + program.constant_bytes) as u64
    }
}

impl Default for Runtime {
    fn default() -> Runtime {
        Runtime {
            programs: Cache::with_weighter(256, CACHE_BYTES as u64, BySize),
            reserved_bytes: AtomicUsize::new(0),
            long_compile: tokio::sync::Mutex::default(),
        }
    }
}

impl Runtime {
    /// Runs CREATE TYPE, DROP TYPE or GRANT EXECUTE, which take effect at once. Returns the command tag.
    pub async fn define(&self, host: &mut impl Host, text: String) -> Result<&'static str> {
        let (engine, user) = (host.storage().engine().clone(), host.user().to_owned());
        let (change, tag) = self.run_compiler(text, move |text| compile_type_statement(&text, &engine, &user)).await?;
        if host.is_read_only() {
            return Err(Error::read_only(tag));
        }
        match change {
            TypeChange::Put { name, owner, shape, replace } => {
                host.storage().put_type(&name, owner, shape, replace).await?
            }
            TypeChange::Drop(name) => host.storage().drop_type(&name).await?,
            TypeChange::Nothing => {}
        }
        Ok(tag)
    }

    /// Why a block that never came to its end is wrong: its first syntax error, or else that it is unfinished.
    pub async fn diagnose(&self, text: String) -> Error {
        let diagnosis = self.run_compiler(text, |text| {
            let tokens = tokens::tokenize(&text).map_err(|fault| fault.into_error(&text))?;
            let end = tokens.list.last().map_or(0, |last| last.start);
            let fault = match Parser::new(&text, &tokens.list, 0).script() {
                Err(fault) if fault.at < end => fault,
                _ => syntax::SourceError::syntax(end, "the block has no END"),
            };
            Ok(fault.into_error(&text))
        });
        let (Ok(error) | Err(error)) = diagnosis.await;
        if error.hint().is_some() {
            error
        } else {
            error.with_hint("Nothing of this block runs. Any further pieces are dropped, up to its END or a / line.")
        }
    }

    pub(super) async fn program(&self, text: String, engine: &Engine) -> Result<Arc<Program>> {
        if let Some(program) = self.programs.get(&text)
            && program.catalog_version.is_none_or(|version| version == engine.catalog_version())
        {
            return Ok(program);
        }
        let engine = engine.clone();
        let compiled =
            self.run_compiler(text, move |text| compile(&text, &engine).map(|program| (text, Arc::new(program))));
        let (text, program) = compiled.await?;
        self.programs.insert(text, program.clone());
        Ok(program)
    }

    /// Runs `work` on the text: here if that is short, and otherwise on a thread that serves no connections.
    async fn run_compiler<T: Send + 'static>(
        &self,
        text: String,
        work: impl FnOnce(String) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if u32::try_from(text.len()).is_err() {
            return Err(limits::exceeded("the block", u32::MAX as usize, "bytes"));
        }
        if text.len() <= MAX_INLINE_BYTES {
            return work(text);
        }
        let _turn = self.long_compile.lock().await;
        tokio::task::spawn_blocking(move || work(text)).await.map_err(|error| Error::internal(error.to_string()))?
    }

    pub(super) fn reservation(&self) -> Reservation<'_> {
        Reservation { total: &self.reserved_bytes, bytes: 0 }
    }
}

/// One running block's share of the budget. It is rounded down to whole steps, so that small blocks take none and
/// always run.
pub struct Reservation<'a> {
    total: &'a AtomicUsize,
    bytes: usize,
}

impl Reservation<'_> {
    pub fn resize(&mut self, used_bytes: usize) -> Result<()> {
        if used_bytes > MAX_BLOCK_BYTES {
            return Err(limits::exceeded("the block's memory", MAX_BLOCK_BYTES, "bytes"));
        }
        let bytes = used_bytes - used_bytes % RESERVATION_STEP_BYTES;
        let held = self.bytes;
        let adjust = |total: usize| Some(total - held + bytes).filter(|total| *total <= MAX_SERVER_BYTES);
        if bytes != held && self.total.try_update(Ordering::Relaxed, Ordering::Relaxed, adjust).is_err() {
            let message = format!("the running blocks together are past their limit of {MAX_SERVER_BYTES} bytes");
            return Err(Error::new(Kind::OutOfMemory, message));
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.total.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}
