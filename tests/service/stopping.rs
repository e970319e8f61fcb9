//! Commits that are in flight at SIGTERM, and what health checks see meanwhile.

use std::sync::{Arc, RwLock, mpsc};

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use pgaq::{Server, ServerConfig};
use tokio::sync::oneshot;

use super::load::{Committed, Load};
use super::site::{Site, health};
use crate::support::{Endpoint, PASSWORD, PATIENCE, Port, Request, block_on, eventually, trials};

pub fn trials() -> Vec<Trial> {
    trials![sigterm_under_load_leaves_no_commit_in_doubt, it_is_alive_but_not_ready_while_it_recovers_or_stops]
}

fn sigterm_under_load_leaves_no_commit_in_doubt() -> Result<()> {
    let site = Site::new()?;
    let server = site.serve("")?;
    let (_, acknowledged) = Load::during(*server, |load| load.advance(50).and_then(|()| server.stop()))?;
    site.succeeds("check")?;
    let stored = Committed::read(&*site.serve("")?)?;
    ensure!(stored.includes(&acknowledged), "an acknowledged commit is missing");
    ensure!(stored == acknowledged, "a commit was finished, and its client was not told");
    Ok(())
}

/// The server runs in this process, on a disk whose writes the test can hold up.
fn it_is_alive_but_not_ready_while_it_recovers_or_stops() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let (site, port, http) = (Site::new()?, Port::reserve()?, Port::reserve()?);
    let (disk, (held_up, hold_ups)) = (Arc::new(RwLock::new(())), mpsc::channel());
    let mut config = ServerConfig::new(pgaq_storage::Config::new(site.path("data")));
    (config.http, config.password) = (Some(http.address), Some(PASSWORD.into()));
    config.engine.tuning = pgaq_storage::Tuning::small();
    let hook = disk.clone();
    config.engine.tuning.write_hook = Some(Arc::new(move || {
        if hook.try_read().is_err() {
            let _ = held_up.send(());
            drop(hook.read());
        }
        Ok(())
    }));
    let health_becomes = |expected: [u16; 2]| {
        eventually(|| {
            let found = health(http.address)?;
            ensure!(found == expected, "expected {expected:?}, found {found:?}");
            Ok(())
        })
    };

    let stall = disk.write();
    let (address, (shutdown, signal)) = (port.address, oneshot::channel::<()>());
    let serving = runtime.spawn(async move {
        let server = Server::open(pgaq::listen(address)?, config).await?;
        anyhow::Ok(server.run(async { drop(signal.await) }).await?)
    });
    hold_ups.recv_timeout(PATIENCE)?;
    health_becomes([200, 503])?;
    drop(stall);
    health_becomes([200, 200])?;

    let mut client = Endpoint { address }.connect()?;
    client.run("CALL dbms_aqadm.create_queue('q')")?;
    let stall = disk.write();
    client.send(Request::new().query("CALL dbms_aq.enqueue('q', 'in flight')"))?;
    hold_ups.recv_timeout(PATIENCE)?;
    drop(shutdown);
    health_becomes([200, 503])?;
    ensure!(!serving.is_finished() && !client.has_input()?);
    drop(stall);
    ensure!(client.answer()?.ok()?.tags == ["CALL"]);
    ensure!(client.answer()?.error.is_some_and(|error| error.code == "57P01"));
    block_on(async { serving.await? })?;
    drop(runtime);
    ensure!(site.serve("")?.connect()?.value("SELECT count(*) FROM q")? == "1");
    Ok(())
}
