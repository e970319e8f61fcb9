//! Arithmetic, comparison, `||` and LIKE.

use std::cmp::Ordering;
use std::sync::Arc;

use pgaq_values::{Formatting, Result, like};

use super::{Datum, json, moment, number};
use crate::plsql::limits;

/// How many bytes one LIKE may compare, since nothing can interrupt it.
const MAX_LIKE_STEPS: usize = 200_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Power,
    Concatenate,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl BinaryOperator {
    pub fn is_comparison(self) -> bool {
        self.holds_for(Ordering::Equal).is_some()
    }

    fn holds_for(self, ordering: Ordering) -> Option<bool> {
        Some(match self {
            BinaryOperator::Equal => ordering.is_eq(),
            BinaryOperator::NotEqual => ordering.is_ne(),
            BinaryOperator::Less => ordering.is_lt(),
            BinaryOperator::LessOrEqual => ordering.is_le(),
            BinaryOperator::Greater => ordering.is_gt(),
            BinaryOperator::GreaterOrEqual => ordering.is_ge(),
            _ => return None,
        })
    }

    /// Leaves the result in `left`, which stays as it was on an error.
    #[inline]
    pub fn apply(self, left: &mut Datum, right: &Datum, formatting: &Formatting) -> Result<()> {
        *left = match (&*left, right) {
            (Datum::Integer(a), Datum::Integer(b)) if let Some(result) = self.on_integers(*a, *b) => result,
            _ if self == BinaryOperator::Concatenate => return concatenate(left, right, formatting),
            (Datum::Null, _) | (_, Datum::Null) => Datum::Null,
            _ if self.is_comparison() => self.holds_for(compare(left, right, formatting)?).into(),
            _ if is_temporal(left) || is_temporal(right) => moment::calculate(self, left, right, formatting)?,
            _ => number::calculate(self, left, right)?,
        };
        Ok(())
    }

    #[inline]
    fn on_integers(self, a: i64, b: i64) -> Option<Datum> {
        let whole = match self {
            BinaryOperator::Add => a.checked_add(b),
            BinaryOperator::Subtract => a.checked_sub(b),
            BinaryOperator::Multiply => a.checked_mul(b),
            BinaryOperator::Divide if a.checked_rem(b) == Some(0) => a.checked_div(b),
            BinaryOperator::Modulo => a.checked_rem(b),
            _ => return self.holds_for(a.cmp(&b)).map(Datum::Bool),
        };
        whole.map(Datum::Integer)
    }
}

fn is_temporal(value: &Datum) -> bool {
    moment::is_moment(value) || matches!(value, Datum::Interval(_))
}

/// Appends in place when nothing shares the left side, so that building a text in a loop takes linear time.
fn concatenate(left: &mut Datum, right: &Datum, formatting: &Formatting) -> Result<()> {
    let tail = right.to_text(formatting)?;
    if let Datum::Text(text) = left
        && let Some(text) = Arc::get_mut(text)
    {
        Datum::check_length(text.len() + tail.len())?;
        text.push_str(&tail);
    } else {
        let head = left.to_text(formatting)?;
        Datum::check_length(head.len() + tail.len())?;
        *left = Datum::text([&*head, &*tail].concat());
    }
    Ok(())
}

pub fn negate(value: &Datum, formatting: &Formatting) -> Result<Datum> {
    let mut product = value.clone();
    BinaryOperator::Multiply.apply(&mut product, &Datum::Integer(-1), formatting)?;
    Ok(product)
}

/// Neither side is NULL. Text takes the type of the other side.
pub fn compare(left: &Datum, right: &Datum, formatting: &Formatting) -> Result<Ordering> {
    use Datum::{Bool, Decimal, Integer, Interval, Raw, Text};
    Ok(match (left, right) {
        (Integer(a), Integer(b)) => a.cmp(b),
        (Text(a), Text(b)) => a.cmp(b),
        (Datum::Json(a), _) => compare(&json::scalar(a)?, right, formatting)?,
        (_, Datum::Json(b)) => compare(left, &json::scalar(b)?, formatting)?,
        (Bool(_), _) | (_, Bool(_)) => left.to_truth()?.cmp(&right.to_truth()?),
        (Raw(_), _) | (_, Raw(_)) => left.to_raw()?.cmp(&right.to_raw()?),
        (Integer(_) | Decimal(_), _) | (_, Integer(_) | Decimal(_)) => number::compare(left, right)?,
        (Interval(a), Interval(b)) => {
            (a.months, moment::interval_micros(a)).cmp(&(b.months, moment::interval_micros(b)))
        }
        (Datum::Timestamptz(_), _) | (_, Datum::Timestamptz(_)) => {
            moment::utc(left, formatting)?.cmp(&moment::utc(right, formatting)?)
        }
        _ if moment::is_moment(left) || moment::is_moment(right) => {
            moment::local(left, formatting)?.cmp(&moment::local(right, formatting)?)
        }
        _ => return Err(left.mismatch("a value that can be compared")),
    })
}

pub fn like(text: &str, pattern: &str, escape: Option<char>) -> Result<bool> {
    let (pattern, mut steps) = (like::with_backslashes(pattern, escape), 0);
    like::matches(text.as_bytes(), pattern.as_bytes(), true, |bytes| {
        steps += bytes;
        if steps > MAX_LIKE_STEPS {
            Err(limits::exceeded("matching this pattern", MAX_LIKE_STEPS, "steps"))
        } else {
            Ok(())
        }
    })
}
