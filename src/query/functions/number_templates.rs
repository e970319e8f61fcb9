//! `to_char` of a number, with the patterns `9`, `0`, `,`, `.`, `G`, `D` and a leading `FM`. The others are refused.

use bigdecimal::{BigDecimal, RoundingMode, Signed};
use pgaq_values::Type::{Float8, Int4, Int8, Numeric, Text};
use pgaq_values::{Error, Formatting, Result, Value, cast};

use super::{TypedArguments, numeric};
use crate::tree::function::SqlFunction;

const MAX_TEMPLATE_BYTES: usize = 200;

pub(super) fn functions() -> Vec<SqlFunction> {
    let of_type = |ty| {
        SqlFunction::new("to_char", &[ty, Text], Text, |cx, a| {
            write([cast(a[0].clone(), Numeric, cx.formatting())?].numeric(0), a.text(1)).map(Value::from)
        })
    };
    [Float8, Numeric, Int8, Int4].map(of_type).into()
}

fn write(number: &BigDecimal, written: &str) -> Result<String> {
    let template = written.to_ascii_uppercase().replace('G', ",").replace('D', ".");
    let (compact, template) = template.strip_prefix("FM").map_or((false, &*template), |rest| (true, rest));
    let (before, after) = template.split_once('.').map_or((template, None), |(before, after)| (before, Some(after)));
    let (slots, decimals) = (before.matches(['9', '0']).count(), after.unwrap_or_default());
    let is_known = before.chars().all(|it| "90,".contains(it)) && decimals.chars().all(|it| "90".contains(it));
    if !is_known || slots == 0 || after == Some("") || written.len() > MAX_TEMPLATE_BYTES {
        let message = format!("the number template \"{}\" is not supported", pgaq_values::text::excerpt(written));
        return Err(Error::unsupported(message, "Use 9, 0, commas, a point between digits and a leading FM."));
    }
    let rounded = numeric::round(number, decimals.len() as i64, RoundingMode::HalfUp);
    let sign = if rounded.is_negative() {
        "-"
    } else if compact {
        ""
    } else {
        " "
    };
    let digits = Value::Numeric(rounded.abs()).to_text(&Formatting::DEFAULT);
    let (whole, mut fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    if whole.len() > slots {
        return Ok(format!("{sign}{}", template.replace(['9', '0'], "#")));
    }
    if compact {
        let kept = fraction.trim_end_matches('0').len().max(decimals.trim_end_matches('9').len());
        fraction = &fraction[..kept];
    }
    let whole = if whole == "0" && !fraction.is_empty() { "" } else { whole };
    let padded = format!("{whole:>slots$}");
    let (mut digits, mut shown) = (padded.chars(), String::new());
    for slot in before.chars() {
        match if slot == ',' { Some(slot) } else { digits.next() } {
            Some(' ' | ',') if shown.is_empty() && slot != '0' => {}
            Some(' ') => shown.push('0'),
            digit => shown.extend(digit),
        }
    }
    let margin = " ".repeat(if compact { 0 } else { before.len() - shown.len() });
    Ok(format!("{margin}{sign}{shown}{}{fraction}", if after.is_some() { "." } else { "" }))
}
