//! The rows: who is compared on what, and the least ratio that is good enough.

use std::rc::Rc;
use std::time::Duration;

use crate::files::PageCache::{Cold, Warm};
use crate::load::Sample;
use crate::report::grouped;
use crate::server::System::{self, Pgaq, Pgmq, Postgres, Valkey};
use crate::workloads::Workload;
use crate::workloads::backlog::{Backlog, GroupBy, Head, Key, Lookup};
use crate::workloads::bulk::{Bulk, Job};
use crate::workloads::endurance::{Cluttered, Soak};
use crate::workloads::flow::{FanOut, Flow, Inlined, Leases, PastPrepared};
use crate::workloads::pgbench::Pgbench;
use crate::workloads::producers::{Block, Dedup, Producers};
use crate::workloads::slow_disk::SlowDisk;
use crate::workloads::typed::Orders;
use crate::workloads::wake::Wake;
use crate::workloads::workers::{RequestReply, Transactions};

pub struct Row {
    pub name: &'static str,
    pub about: String,
    /// The first is the subject, which the others are compared with.
    pub contenders: Vec<Contender>,
    pub max_rounds: u32,
    /// What is compared. More is better.
    pub score: fn(&Sample) -> f64,
}

pub struct Contender {
    pub label: String,
    pub system: System,
    pub floor: Option<f64>,
    pub workload: Rc<dyn Fn() -> Box<dyn Workload>>,
}

impl Contender {
    /// The same work for the build that `--against` names. A change may cost 5% at the most.
    pub fn as_other_build(&self) -> Contender {
        Contender { label: "the other build".into(), system: Pgaq, floor: Some(0.95), workload: self.workload.clone() }
    }
}

pub fn all(small: bool) -> Vec<Row> {
    let mut rows = vec![
        flow("clients-1", 1, 1, [1.0, 1.0]),
        flow("clients-16", 16, 1, [2.0, 1.2]),
        flow("clients-64", 64, 1, [4.0, 1.0]),
        flow("arrays", 16, 100, [5.0, 1.0]),
        pgbench("pgbench-1", 1, 1, 1.0),
        pgbench("pgbench-16", 16, 1, 2.0),
        pgbench("pgbench-64", 64, 1, 4.0),
        pgbench("pgbench-arrays", 16, 100, 4.0),
    ];
    let scale = if small { 1 } else { 100 };
    rows.extend(patterns());
    rows.extend(at_scale(scale * 10_000));
    rows.extend(endurance(scale));
    rows
}

fn flow(name: &'static str, clients: usize, batch: usize, [postgres, valkey]: [f64; 2]) -> Row {
    let peers = [(Postgres, Some(postgres)), (Valkey, Some(valkey)), (Pgmq, None)];
    let about = format!("enqueue then dequeue; clients: {clients}, messages a call: {batch}");
    against_peers(name, &about, &peers, move || Flow { clients, batch })
}

fn pgbench(name: &'static str, clients: usize, batch: usize, floor: f64) -> Row {
    let about = format!("the same under pgbench, as hex text; clients: {clients}, messages a call: {batch}");
    against_peers(name, &about, &[(Postgres, Some(floor))], move || Pgbench(Flow { clients, batch }))
}

fn fan_out(name: &'static str, clients: usize, batch: usize) -> Row {
    let about = format!("deliveries to 10 subscribers; clients: {clients}, messages a call: {batch}");
    against_peers(name, &about, &[(Postgres, Some(4.0))], move || FanOut { clients, batch })
}

fn patterns() -> Vec<Row> {
    let postgres = |floor| [(Postgres, Some(floor))];
    let flow = || Flow { clients: 16, batch: 1 };
    vec![
        against_peers("worker", "16 workers: BEGIN, dequeue, enqueue, COMMIT", &postgres(2.0), || Transactions),
        against_peers("inlined", "16 clients, with values in the text", &[(Postgres, None)], || Inlined),
        fan_out("fan-out", 16, 1),
        fan_out("fan-out-64", 64, 1),
        fan_out("fan-out-arrays", 16, 100),
        against_peers("leases", "16 clients: enqueue, leased dequeue, ack", &[(Pgmq, Some(3.0))], || Leases),
        Row {
            score: |sample| 1.0 / sample.milliseconds(0.99),
            ..against_peers("wake", "commit to waiting consumer; the ratio is of p99", &postgres(2.0), || Wake)
        },
        against_itself(
            "typed",
            "16 clients, with an order as JSON",
            pgaq("an object type", || Orders { payload_type: "order_t" }),
            pgaq("RAW", || Orders { payload_type: "RAW" }),
            0.7,
        ),
        against_itself(
            "request-reply",
            "callers that each wait on their own correlation",
            pgaq("1,000 callers", || RequestReply { callers: 1000 }),
            pgaq("16 callers", || RequestReply { callers: 16 }),
            0.5,
        ),
        against_itself(
            "prepared",
            "16 clients, with a prepared transaction left on their queue",
            pgaq("with", move || PastPrepared(flow())),
            pgaq("without", flow),
            0.85,
        ),
        slow_disk(),
    ]
}

/// Each step has four times the clients of the next, and must have at least twice its rate.
fn slow_disk() -> Row {
    let step = |(clients, floor)| Contender {
        floor,
        ..pgaq(&format!("clients: {clients}"), move || SlowDisk(Flow { clients, batch: 1 }))
    };
    let contenders = [(64, None), (16, Some(2.0)), (4, Some(4.0)), (1, Some(8.0))].map(step).into();
    let about = "enqueue then dequeue, with 2 ms added to each sync".into();
    Row { name: "slow-disk", about, contenders, max_rounds: u32::MAX, score: Sample::rate }
}

fn at_scale(million: u64) -> Vec<Row> {
    let number = |count: u64| grouped(count as f64);
    let lookup = |name, about, key| {
        let at = |depth| pgaq(&format!("depth {}", number(depth)), move || Lookup::new(key, depth, Warm));
        let mut row = against_itself(name, about, at(10 * million), at(1000), 0.5);
        row.contenders.insert(1, at(million));
        row
    };
    let head = |depth| pgaq(&format!("depth {}", number(depth)), move || Head { depth });
    let bulk = |name, about, job| {
        let of = |messages| pgaq(&number(messages), move || Bulk { job, messages });
        against_itself(name, about, of(million), of(million / 10), 0.5)
    };
    let cold = format!("by msgid among {}, with none of them in the page cache", number(10 * million));
    let (grouping, filling) =
        (format!("GROUP BY over {}", number(million)), format!("filling to {}", number(10 * million)));
    vec![
        against_itself(
            "block",
            "enqueues alone, from one client",
            pgaq(&format!("a loop of {}", number(million / 10)), move || Block { messages: million / 10 }),
            pgaq("arrays of 100", || Producers { clients: 1, batch: 100 }),
            0.5,
        ),
        against_itself("deep", "16 clients, with mixed priorities", head(10 * million), head(1000), 0.5),
        lookup("by-msgid", "16 clients: dequeue a random message by msgid, and enqueue", Key::Msgid),
        lookup("by-correlation", "the same by correlation", Key::Correlation),
        lookup("by-pattern", "the same by a correlation that has the wildcard _ in it", Key::Pattern),
        against_peers("by-msgid-cold", &cold, &[], move || Lookup::new(Key::Msgid, 10 * million, Cold)),
        against_peers("group-by", &grouping, &[(Postgres, Some(1.0 / 3.0))], move || GroupBy { depth: million }),
        bulk("due", "messages due at one instant; the latencies are another queue's", Job::FallDue),
        bulk("purge", "a purge with a condition; the latencies are another queue's", Job::Purge),
        against_itself(
            "dedup",
            "enqueues alone, from 16 clients",
            pgaq(&format!("{} keys", number(10 * million)), move || Dedup { clients: 16, remembered: 10 * million }),
            pgaq("no keys", || Producers { clients: 16, batch: 1 }),
            0.7,
        ),
        Row { max_rounds: 1, ..against_peers("backlog", &filling, &[], move || Backlog { depth: 10 * million }) },
    ]
}

/// `scale` is in hundredths of the full size.
fn endurance(scale: u64) -> [Row; 2] {
    let (age, length) = (Duration::from_secs(3 * scale), Duration::from_secs(18 * scale));
    let cluttered =
        format!("16 clients, after {age:?} beside an open dequeue and browse, a deaf listener, 5,000 waiters");
    let (with, without) = (move || Cluttered { age, idlers: Vec::new() }, || Flow { clients: 16, batch: 1 });
    let soak = format!("16 clients at 70% of their peak for {length:?}, through a standing backlog");
    [
        against_itself("clutter", &cluttered, pgaq("with", with), pgaq("without", without), 0.85),
        Row { max_rounds: 1, ..against_peers("soak", &soak, &[], move || Soak { depth: scale * 10_000, length }) },
    ]
}

fn pgaq<W: Workload + 'static>(label: &str, workload: impl Fn() -> W + 'static) -> Contender {
    Contender { label: label.into(), system: Pgaq, floor: None, workload: Rc::new(move || Box::new(workload())) }
}

fn against_peers<W: Workload + 'static>(
    name: &'static str,
    about: &str,
    peers: &[(System, Option<f64>)],
    workload: impl Fn() -> W + Copy + 'static,
) -> Row {
    let contender = |&(system, floor): &(System, _)| Contender { system, floor, ..pgaq(system.name(), workload) };
    let contenders = [(Pgaq, None)].iter().chain(peers).map(contender).collect();
    Row { name, about: about.into(), contenders, max_rounds: u32::MAX, score: Sample::rate }
}

fn against_itself(name: &'static str, about: &str, subject: Contender, baseline: Contender, floor: f64) -> Row {
    let contenders = vec![subject, Contender { floor: Some(floor), ..baseline }];
    Row { name, about: about.into(), contenders, max_rounds: u32::MAX, score: Sample::rate }
}
