//! Lets the fuzzer reach the decoders of the stored format. A sample is a kind of key, or one of the tags here, and
//! then the bytes to decode.

use std::path::Path;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::body::Body;
use crate::format::entry::{Entry, Header, Readiness, StoredConsumer};
use crate::format::ids::Id;
use crate::format::keys::{Family, KeyKind, KeyReader, Span};
use crate::format::places::Places;
use crate::format::record::{PreparedWork, Remembered};
use crate::format::writes::{Verb, Writes};
use crate::format::{Totals, decode, encode_into};
use crate::log::mark::{HighWaterMark, MARK_FILE};
use crate::read::pattern::Pattern;
use crate::read::receipt::Receipt;
use crate::{Engine, Error, Grant, Queue, QueueTable, Result, Role, Timestamp, UserType};

const KEY: u8 = 0;
const RECEIPT: u8 = 1;
const MARK: u8 = 2;
/// A correlation pattern, a space and a correlation.
const PATTERN: u8 = 3;
const WRITES: u8 = 4;

/// Every key and value in the engine's store, and a sample of each other sort. It writes a mark in `scratch`.
pub fn samples(engine: &Engine, scratch: &Path) -> Result<Vec<Vec<u8>>> {
    let sample = |tag: u8, bytes: &[u8]| [&[tag], bytes].concat();
    HighWaterMark::open(scratch)?.write(1)?;
    let mark = std::fs::read(scratch.join(MARK_FILE))?;
    let mut samples = vec![sample(MARK, &mark), sample(RECEIPT, &[1; 37]), sample(PATTERN, b"order_1%7 order_117")];
    let mut writes = Writes::default();
    writes.push(Verb::Insert, Family::Contents, b"key", |value| value.extend(b"value"));
    samples.push(sample(WRITES, &writes.bytes));
    for family in Family::ALL {
        let both = |key: &[u8], value: &[u8]| Ok([sample(KEY, key), sample(key[0], value)]);
        samples.extend(engine.store().reader().collect(&Span::family(family), usize::MAX, both)?.concat());
    }
    Ok(samples)
}

/// Decodes a sample and uses the result as the engine would. It panics on a fault.
pub fn read_sample(sample: &[u8], scratch: &Path) -> Result<()> {
    let Some((&tag, bytes)) = sample.split_first() else { return Ok(()) };
    let is = |kind: KeyKind| tag == kind as u8;
    match tag {
        KEY => read_key(bytes),
        RECEIPT => Receipt::decode(bytes).map(drop).ok_or(Error::MalformedReceipt),
        MARK => std::fs::write(scratch.join(MARK_FILE), bytes)
            .map_err(Into::into)
            .and_then(|()| HighWaterMark::check(scratch, 1, 0)),
        PATTERN => match_pattern(&String::from_utf8_lossy(bytes)),
        WRITES => Writes::decode(bytes.to_vec()).map(|writes| assert_eq!(writes.repeatable().bytes.len(), bytes.len())),
        _ if is(KeyKind::Body) => read_body(bytes),
        _ if is(KeyKind::Entry) => round_trip(bytes).map(use_entry),
        _ if is(KeyKind::Prepared) => round_trip(bytes).map(use_prepared),
        _ if is(KeyKind::Type) => round_trip::<UserType>(bytes).map(|ty| _ = ty.shape.extent()),
        _ if is(KeyKind::Totals) => round_trip::<Totals>(bytes).map(drop),
        _ if is(KeyKind::Role) => round_trip::<Role>(bytes).map(drop),
        _ if is(KeyKind::Grant) => round_trip::<Grant>(bytes).map(drop),
        _ if is(KeyKind::Table) => round_trip::<QueueTable>(bytes).map(drop),
        _ if is(KeyKind::Queue) => round_trip::<Queue>(bytes).map(drop),
        _ if is(KeyKind::Consumer) => round_trip::<StoredConsumer>(bytes).map(drop),
        _ if is(KeyKind::Header) || is(KeyKind::Staged) => round_trip::<Header>(bytes).map(drop),
        _ if is(KeyKind::Timer) => round_trip::<Id>(bytes).map(drop),
        _ if is(KeyKind::Dedup) => round_trip::<Remembered>(bytes).map(drop),
        _ => Ok(()),
    }
}

fn round_trip<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (value, mut once, mut twice) = (decode::<T>(bytes)?, Vec::new(), Vec::new());
    encode_into(&value, &mut once);
    encode_into(&decode::<T>(&once).expect("what was written can be read"), &mut twice);
    assert_eq!(once, twice, "a value changes when it is stored again");
    Ok(value)
}

fn read_key(key: &[u8]) -> Result<()> {
    let mut timer = KeyReader::new(key);
    let parts = timer.moment().and_then(|_| timer.id()).and_then(|_| timer.position());
    KeyReader::new(key).run().and(KeyReader::last_position(key)).and(parts).map(drop)
}

fn read_body(bytes: &[u8]) -> Result<()> {
    let body = Body::decode(Bytes::copy_from_slice(bytes))?;
    let kept: Places = body.places().iter().step_by(2).collect();
    let trimmed =
        Body::decode(Bytes::copy_from_slice(body.trimmed(kept).encoded())).expect("a rewritten body is whole");
    assert_eq!((trimmed.role(), trimmed.places()), (body.role(), kept));
    for place in kept.iter() {
        let [before, after] = [&body, &trimmed].map(|body| {
            (body.correlation(place), body.rare(place), body.inline_payload(place).map(|at| body.slice(at)))
        });
        assert_eq!(before, after, "a rewrite changes a message");
    }
    for (correlation, places) in body.correlations(Places::ALL) {
        assert!(places.iter().all(|place| body.correlation(place) == Some(correlation)));
    }
    Ok(())
}

fn use_entry(mut entry: Entry) {
    assert!(entry.deadlines(Places::ALL).is_sorted());
    assert!(entry.places().iter().all(|place| entry.state(place).is_some()));
    entry.remove(entry.places_with(Readiness::Ready));
    assert_eq!(entry.readiness(), Readiness::Idle);
}

fn use_prepared(PreparedWork { work, .. }: PreparedWork) {
    assert!(work.undone().runs.is_empty());
    for run in &work.runs {
        run.summary.entries(Places::ALL, 1, Timestamp(0)).for_each(|(_, entry)| use_entry(entry));
    }
}

/// Waiters find a pattern without `%` by its shape, and searches by matching, so the two must agree.
fn match_pattern(text: &str) -> Result<()> {
    let (pattern_text, correlation) = text.split_once(' ').unwrap_or((text, ""));
    let pattern = Pattern::new(pattern_text)?;
    let matches = pattern.matches(correlation);
    if let Some(shape) = pattern.shape() {
        assert_eq!(shape.pattern_for(correlation).is_some_and(|found| found == pattern_text), matches);
    }
    Ok(())
}
