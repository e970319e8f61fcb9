//! The views of what is going on: sessions, prepared transactions, and the settings with their time zones.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, TZ_VARIANTS};
use pgaq_values::datetime::MICROS_PER_SECOND;
use pgaq_values::{Interval, Result};

use super::directory::role_oid;
use crate::context::QueryContext;
use crate::tree::system_table::{SystemRows, SystemTable, collected, record};

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        SystemTable::view(
            "pg_stat_activity",
            "datid:oid datname:name=postgres pid:int4 leader_pid:int4 usesysid:oid usename:name application_name
             client_addr client_hostname client_port:int4 backend_start:timestamptz xact_start:timestamptz
             query_start:timestamptz state_change:timestamptz wait_event_type wait_event state backend_xid:xid
             backend_xmin:xid query_id:int8 query backend_type",
        )
        .from(sessions),
        SystemTable::view("pg_prepared_xacts", "transaction:xid gid prepared:timestamptz owner:name database:name")
            .from(prepared),
        SystemTable::view(
            "pg_settings",
            "name setting unit category short_desc extra_desc context vartype source min_val max_val enumvals:text[]
             boot_val reset_val sourcefile sourceline:int4 pending_restart:bool",
        )
        .from(settings),
        SystemTable::view("pg_timezone_names", "name abbrev utc_offset:interval is_dst:bool").from(time_zones),
    ]
}

/// As in PostgreSQL, another role's session shows only who it is.
fn sessions(cx: &QueryContext) -> Result<SystemRows> {
    let access = cx.access()?;
    collected(cx.environment().activity.sessions().into_iter().map(|session| {
        let mut record = match access.acts_for(&session.user) {
            false => record! { query: "<insufficient privilege>" },
            true => record! {
                query: session.query,
                client_addr: session.client.map(|address| address.ip().to_string()),
                client_port: session.client.map(|address| i32::from(address.port())),
                backend_start: session.backend_start,
                xact_start: session.transaction_start,
                query_start: session.query_start,
                state_change: session.state_change,
                state: session.state,
                backend_type: "client backend",
            },
        };
        record.extend(record! {
            datid: super::oid::DATABASE,
            pid: session.pid,
            usesysid: role_oid(&session.user),
            usename: session.user,
            application_name: session.application_name,
        });
        record
    }))
}

/// Those that the caller may finish, since a transaction manager that recovers tries to finish all that it finds.
fn prepared(cx: &QueryContext) -> Result<SystemRows> {
    let access = cx.access()?;
    collected(cx.engine().prepared().into_iter().filter(|it| access.acts_for(&it.owner)).map(|transaction| {
        record! {
            // Wraps, as PostgreSQL's transaction ids do.
            transaction: transaction.id as u32,
            gid: transaction.gid,
            prepared: transaction.prepared_at,
            owner: transaction.owner,
            database: super::DATABASE,
        }
    }))
}

fn settings(cx: &QueryContext) -> Result<SystemRows> {
    collected(cx.environment().activity.settings().into_iter().map(|setting| {
        record! {
            source: if setting.value == setting.default { "default" } else { "session" },
            name: setting.name,
            setting: setting.value,
            short_desc: setting.description,
            boot_val: &*setting.default,
            reset_val: setting.default,
        }
    }))
}

fn time_zones(cx: &QueryContext) -> Result<SystemRows> {
    let now = DateTime::from_timestamp_micros(cx.environment().transaction_start.0).unwrap_or_default().naive_utc();
    collected(TZ_VARIANTS.iter().map(|zone| {
        let offset = zone.offset_from_utc_datetime(&now);
        let micros = i64::from(offset.fix().local_minus_utc()) * MICROS_PER_SECOND;
        record! {
            name: zone.name(),
            abbrev: offset.to_string(),
            utc_offset: Interval { months: 0, days: 0, micros },
            is_dst: !offset.dst_offset().is_zero(),
        }
    }))
}
