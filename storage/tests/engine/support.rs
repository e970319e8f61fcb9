use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::*;
use tempfile::TempDir;

pub const START: Timestamp = Timestamp(1_800_000_000_000_000);
pub const FAMILIES: [&str; 3] = ["default", "contents", "dedup"];

/// A directory and a clock that outlive the engines opened on them.
pub struct Site {
    pub clock: Arc<ManualClock>,
    pub tuning: Tuning,
    pub limits: Limits,
    directory: TempDir,
}

impl Site {
    pub fn new(tuning: Tuning) -> Site {
        Site {
            clock: Arc::new(ManualClock::new(START)),
            tuning,
            limits: Limits::default(),
            directory: TempDir::new().unwrap(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    pub fn config(&self) -> Config {
        Config { clock: self.clock.clone(), tuning: self.tuning.clone(), limits: self.limits, directory: self.path() }
    }

    pub async fn try_open(&self) -> Result<Engine> {
        with_owner(Engine::open(self.config()).await?).await
    }

    pub async fn open(&self) -> Engine {
        self.try_open().await.unwrap()
    }

    /// Opens a new store that has the started queue `q`.
    pub async fn open_with_queue(&self) -> (Engine, Session) {
        let engine = self.open().await;
        let mut session = connect(&engine);
        session.create_queue_with_table(&name("q"), spec("PRIORITY", false), QueueSettings::default()).await.unwrap();
        (engine, session)
    }

    /// Opens the stopped store behind the engine's back, once a start has moved the log into RocksDB.
    pub async fn open_raw(&self) -> rocksdb::DB {
        self.open().await.close().await.unwrap();
        rocksdb::DB::open_cf(&Default::default(), self.path().join("rocksdb"), FAMILIES).unwrap()
    }

    /// The log's files or RocksDB's with this extension, and their sizes, oldest first.
    pub fn files(&self, extension: &str) -> Vec<(PathBuf, u64)> {
        let folder = if extension == "log" { "log" } else { "rocksdb" };
        let paths = std::fs::read_dir(self.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
        let mut files: Vec<_> = paths.filter_map(|path| Some((path.clone(), path.metadata().ok()?.len()))).collect();
        files.sort();
        files
    }
}

async fn with_owner(engine: Engine) -> Result<Engine> {
    if engine.role("owner").is_none() {
        engine.set_superuser("owner", "verifier".into()).await?;
    }
    Ok(engine)
}

/// Starts an engine that leaves `storage` open when it closes.
pub async fn start(storage: &Storage) -> Engine {
    with_owner(Engine::start(storage).await.unwrap()).await.unwrap()
}

/// Windows, runs and caches so small that every refill, eviction, staging and rewrite happens all the time.
pub fn tiny() -> Tuning {
    Tuning {
        run_places: 4,
        inline_payload_bytes: 24,
        stage_bytes: 300,
        window_entries: 2,
        body_cache_bytes: 1024,
        memtable_bytes: 64 << 10,
        log_bytes: 32 << 10,
        deferred_bytes: 128 << 10,
        bloom_bytes: 8,
        trim_after: Duration::from_secs(2),
        ..Tuning::small()
    }
}

pub fn name(text: &str) -> Name {
    Name::parse(text).unwrap()
}

pub fn spec(sort_list: &str, multiple_consumers: bool) -> TableSpec {
    let (owner, payload_type) = ("owner".into(), PayloadType::Raw);
    TableSpec { owner, payload_type, sort_list: sort_list.into(), multiple_consumers, comment: None }
}

pub fn owner(engine: &Engine) -> Access {
    engine.access("owner").unwrap()
}

pub fn connect(engine: &Engine) -> Session {
    engine.session(1, owner(engine), Interrupt::default())
}

pub async fn enqueue(session: &mut Session, payloads: &[&[u8]]) -> Vec<MessageId> {
    let messages: Vec<_> =
        payloads.iter().map(|payload| NewMessage { payload: Some(payload), ..Default::default() }).collect();
    session.enqueue(&name("q"), &messages, EnqueueOptions::default()).await.unwrap()
}

pub async fn dequeue(session: &mut Session, options: DequeueOptions) -> Result<Vec<Message>> {
    session.dequeue(&name("q"), &options).await?.confirm().await
}

pub async fn dequeue_payloads(session: &mut Session, limit: usize) -> Vec<Vec<u8>> {
    let messages = dequeue(session, DequeueOptions { limit, ..Default::default() }).await.unwrap();
    messages.iter().map(|message| message.payload().unwrap().to_vec()).collect()
}

pub async fn scan(session: &Session, table: &str, request: ScanRequest) -> Vec<Message> {
    let engine = session.engine();
    let mut scan = session.view(engine.snapshot()).scan(&engine.table(table).unwrap(), request);
    let mut rows = Vec::new();
    loop {
        let batch = scan.next_batch(5).await.unwrap();
        if batch.is_empty() {
            return rows;
        }
        rows.extend(batch);
    }
}

pub fn flip_byte_of(file: &std::path::Path, text: &str) {
    let mut bytes = std::fs::read(file).unwrap();
    let at = bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    bytes[at] ^= 1;
    std::fs::write(file, bytes).unwrap();
}

/// A condition that is a plain function.
pub struct Test<F>(pub String, pub F);

impl<F: Fn(&Message) -> bool + Send + Sync> Condition for Test<F> {
    fn key(&self) -> &str {
        &self.0
    }

    fn reads_clock(&self) -> bool {
        false
    }

    fn reads_payload(&self) -> bool {
        true
    }

    fn matches(&self, messages: &[Message]) -> Result<Vec<bool>, ConditionError> {
        Ok(messages.iter().map(&self.1).collect())
    }
}
