//! Measures pgaq beside its peers. docs/performance.md has the method.

mod chart;
mod client;
mod files;
mod load;
mod report;
mod rows;
mod server;
mod usage;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use chart::Chart;
use report::Measured;
use rows::Row;
use server::{Server, System};

/// Measures pgaq beside PostgreSQL, pgmq and Valkey, all on loopback.
#[derive(Parser)]
pub struct Options {
    /// The rows to run, or `all`, which leaves out the soak
    #[arg(default_values = ["clients-1", "clients-16", "clients-64", "arrays"])]
    rows: Vec<String>,
    /// List the rows and exit
    #[arg(long)]
    list: bool,
    /// The systems to measure
    #[arg(long, value_delimiter = ',', default_value = "pgaq,postgres,valkey,pgmq")]
    systems: Vec<System>,
    /// The length of a round, after a warm-up of a fifth of that
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// Rounds for each system. The median one is reported
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Make every backlog and long run a hundredth of its size, for a quick look
    #[arg(long)]
    small: bool,
    /// The pgaq program [default: the one beside this program]
    #[arg(long)]
    pgaq: Option<PathBuf>,
    /// Another build of pgaq, which takes turns with each row's first contender
    #[arg(long)]
    against: Option<PathBuf>,
    /// The directory that bench/install prints
    #[arg(long)]
    peers: Option<PathBuf>,
    /// Where the servers keep their data while they run. It must be on a real disk
    #[arg(long, default_value = "/var/tmp")]
    data: PathBuf,
    /// Also draw the rates, as SVG, into this file
    #[arg(long)]
    chart: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let mut rows = rows::all(options.small);
    if options.list {
        rows.iter().for_each(|row| println!("{:16}{}", row.name, row.about));
        return Ok(());
    }
    let names = &options.rows;
    if let Some(unknown) = names.iter().find(|name| *name != "all" && rows.iter().all(|row| row.name != *name)) {
        bail!("there is no row named {unknown}; --list shows them");
    }
    rows.retain(|row| names.iter().any(|name| (name == "all" && row.name != "soak") || name == row.name));

    // A thousand callers need more descriptors than the usual soft limit.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let mut terminated = signal(SignalKind::terminate())?;
    // Leaving this way stops the servers and removes their data.
    tokio::select! {
        outcome = run_all(&rows, &options) => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminated.recv() => bail!("terminated"),
    }
}

async fn run_all(rows: &[Row], options: &Options) -> Result<()> {
    let (mut failed, mut chart) = (Vec::new(), Chart::default());
    for row in rows {
        println!("\n{}: {}", row.name, row.about);
        if let Err(error) = run(row, options, &mut chart).await {
            println!("  failed: {error:#}");
            failed.push(row.name);
        }
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart.svg()).with_context(|| path.display().to_string())?;
    }
    anyhow::ensure!(failed.is_empty(), "rows that failed: {}", failed.join(", "));
    Ok(())
}

/// Gives each contender a server of its own, then lets them take turns.
async fn run(row: &Row, options: &Options, chart: &mut Chart) -> Result<()> {
    let mut contenders = Vec::from_iter(row.contenders.iter().map(|contender| (contender, options.pgaq.as_deref())));
    let other_build = row.contenders[0].as_other_build();
    if let Some(program) = &options.against {
        contenders.insert(1, (&other_build, Some(program)));
    }
    contenders.retain(|(contender, _)| options.systems.contains(&contender.system));

    let mut entries = Vec::new();
    for (contender, program) in contenders {
        let server = Server::start(contender.system, program, options).await;
        let (mut server, mut workload) = (server.with_context(|| contender.label.clone())?, (contender.workload)());
        workload.set_up(&mut server).await.with_context(|| contender.label.clone())?;
        server.settle().await?;
        entries.push((Measured { contender, samples: Vec::new() }, server, workload));
    }
    for round in 0..options.rounds.min(row.max_rounds) {
        // A turn may gain or lose by the one before it, so the order is reversed each round.
        let mut turns = Vec::from_iter(&mut entries);
        if round % 2 == 1 {
            turns.reverse();
        }
        for (Measured { contender, samples }, server, workload) in turns {
            samples.push(workload.round(server, options.seconds).await.with_context(|| contender.label.clone())?);
            server.settle().await?;
        }
    }
    let results = Vec::from_iter(entries.into_iter().map(|(measured, ..)| measured));
    chart.add(&row.about, &report::print(row, &results));
    Ok(())
}
