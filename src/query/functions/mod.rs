//! The built-in functions and operators. Each is here because it gives PostgreSQL's answer.
//!
//! A name with a space in it serves a form of SQL's own, such as a subscript, and cannot be called without quotes.

mod aggregates;
mod arithmetic;
mod arrays;
mod calendar;
mod json;
mod json_builders;
mod json_path;
mod math;
mod moments;
mod number_templates;
mod numeric;
mod patterns;
mod session;
mod strings;
mod templates;

use std::sync::LazyLock;

use bigdecimal::{BigDecimal, Zero};
use pgaq_values::{Error, Interval, Kind, Result, Value};

use crate::order;
use crate::tree::function::SqlFunction;
pub(crate) use aggregates::Accumulator;

/// The most that one value may take. It lets the largest payload be shown in hex, with room to spare.
const MAX_VALUE_BYTES: usize = 128 << 20;

/// Every overload of every function, but for those that read the catalog.
pub(crate) fn built_in() -> impl Iterator<Item = SqlFunction> {
    let groups = [
        aggregates::functions(),
        arithmetic::functions(),
        arrays::functions(),
        calendar::functions(),
        json::functions(),
        json_builders::functions(),
        json_path::functions(),
        math::functions(),
        moments::functions(),
        number_templates::functions(),
        patterns::functions(),
        session::functions(),
        strings::functions(),
        templates::functions(),
    ];
    groups.into_iter().flatten()
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        let message = format!("a value would be larger than the limit of {} MiB", MAX_VALUE_BYTES >> 20);
        return Err(Error::new(Kind::ProgramLimitExceeded, message));
    }
    Ok(())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Kind::InvalidParameterValue, message)
}

/// A call's arguments, which binding has given their parameters' types. One that is NULL or absent reads as empty.
trait TypedArguments {
    fn text(&self, position: usize) -> &str;
    fn bytes(&self, position: usize) -> &[u8];
    /// An integer, or the count that stands for a date, a time or a timestamp.
    fn int(&self, position: usize) -> i64;
    fn float(&self, position: usize) -> f64;
    fn numeric(&self, position: usize) -> &BigDecimal;
    fn flag(&self, position: usize) -> bool;
    fn interval(&self, position: usize) -> Interval;
    fn items(&self, position: usize) -> &[Value];
}

impl TypedArguments for [Value] {
    fn text(&self, position: usize) -> &str {
        self.get(position).and_then(Value::as_str).unwrap_or_default()
    }

    fn bytes(&self, position: usize) -> &[u8] {
        if let Some(Value::Bytea(bytes)) = self.get(position) { bytes } else { self.text(position).as_bytes() }
    }

    fn int(&self, position: usize) -> i64 {
        self.get(position).and_then(order::integer).unwrap_or_default()
    }

    fn float(&self, position: usize) -> f64 {
        match self.get(position) {
            Some(Value::Float4(number)) => (*number).into(),
            Some(Value::Float8(number)) => *number,
            _ => 0.0,
        }
    }

    fn numeric(&self, position: usize) -> &BigDecimal {
        static ZERO: LazyLock<BigDecimal> = LazyLock::new(BigDecimal::zero);
        if let Some(Value::Numeric(number)) = self.get(position) { number } else { &ZERO }
    }

    fn flag(&self, position: usize) -> bool {
        matches!(self.get(position), Some(Value::Bool(true)))
    }

    fn interval(&self, position: usize) -> Interval {
        if let Some(Value::Interval(interval)) = self.get(position) { *interval } else { Interval::default() }
    }

    fn items(&self, position: usize) -> &[Value] {
        if let Some(Value::Array(items) | Value::Record(items)) = self.get(position) { items } else { &[] }
    }
}
