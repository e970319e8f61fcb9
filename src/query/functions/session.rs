//! The functions that read or act on sessions.

use std::time::Duration;

use pgaq_storage::Interruption;
use pgaq_values::Type::{Bool, Float8, Int4, Name, Text, Void};
use pgaq_values::{Error, Kind, Result, Value};

use super::TypedArguments;
use crate::context::QueryContext;
use crate::schema::DATABASE;
use crate::tree::function::SqlFunction;
use crate::tree::scalar::Traits;

pub(super) fn functions() -> Vec<SqlFunction> {
    let users = ["current_user", "session_user", "current_role", "user"]
        .map(|name| SqlFunction::new(name, &[], Name, |cx, _| Ok(cx.environment().user.as_str().into())));
    let readers = [
        SqlFunction::new("current_catalog", &[], Name, |_, _| Ok(DATABASE.into())),
        SqlFunction::new("pg_backend_pid", &[], Int4, |cx, _| Ok(cx.environment().pid.into())),
        SqlFunction::new("current_setting", &[Text], Text, setting),
        SqlFunction::new("current_setting", &[Text, Bool], Text, setting),
        // Pools call it on release. There are no advisory locks to let go of.
        SqlFunction::new("pg_advisory_unlock_all", &[], Void, |_, _| Ok(void())),
    ];
    let actions = [
        SqlFunction::new("set_config", &[Text, Text, Bool], Text, |cx, a| {
            let name =
                a[0].as_str().ok_or_else(|| Error::new(Kind::NullValueNotAllowed, "SET requires parameter name"))?;
            cx.environment().activity.set_config(name, a[1].as_str(), a.flag(2)).map(Value::from)
        })
        .lenient(),
        SqlFunction::new("pg_notify", &[Text, Text], Void, |cx, a| {
            cx.environment().activity.notify(a.text(0), a.text(1)).map(|()| void())
        })
        .lenient(),
        signal("pg_cancel_backend", Interruption::Cancelled),
        signal("pg_terminate_backend", Interruption::Terminated),
        SqlFunction::new("pg_sleep", &[Float8], Void, |cx, a| sleep(cx, a.float(0))).slow(),
    ];
    let readers = readers.map(|function| function.with(Traits::SESSION));
    let actions = actions.map(|function| function.with(Traits::SESSION | Traits::VOLATILE));
    users.into_iter().chain(readers).chain(actions).collect()
}

fn void() -> Value {
    Value::Text(String::new())
}

fn setting(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    match cx.environment().activity.setting(arguments.text(0)) {
        None if !arguments.flag(1) => Err(Error::new(
            Kind::UndefinedObject,
            format!("unrecognized configuration parameter \"{}\"", arguments.text(0)),
        )),
        value => Ok(value.into()),
    }
}

fn signal(name: &'static str, interruption: Interruption) -> SqlFunction {
    SqlFunction::new(name, &[Int4], Bool, move |cx, a| {
        cx.environment().activity.signal(a.int(0) as i32, interruption).map(Value::from)
    })
}

fn sleep(cx: &QueryContext, seconds: f64) -> Result<Value> {
    let length = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    match cx.block_on(tokio::time::timeout(length, cx.environment().interrupt.fired())) {
        Ok(interruption) => Err(interruption.into()),
        Err(_elapsed) => Ok(void()),
    }
}
