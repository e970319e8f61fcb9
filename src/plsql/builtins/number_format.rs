//! Oracle's formats for numbers, such as `FM999,990.00` and `XXXX`.

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive};
use pgaq_values::text::excerpt;
use pgaq_values::{Error, Kind, Result};

use crate::plsql::data::{Datum, number};
use crate::plsql::exceptions::VALUE_ERROR;

const MAX_FORMAT_BYTES: usize = 100;

struct Format {
    /// FM was not given, so the result has a fixed width.
    pads: bool,
    always_signed: bool,
    currency: &'static str,
    /// Of `9`, `0`, `,` and `X`.
    whole: String,
    fraction: Option<String>,
}

impl Format {
    fn parse(written: &str) -> Result<Format> {
        let mut rest = written.to_uppercase().replace('D', ".").replace('G', ",");
        let mut take = |prefix: &str| rest.starts_with(prefix) && rest.drain(..prefix.len()).count() > 0;
        let (pads, always_signed, currency) = (!take("FM"), take("S"), if take("$") { "$" } else { "" });
        let (whole, fraction) =
            rest.split_once('.').map_or((&*rest, None), |(whole, fraction)| (whole, Some(fraction)));
        let has_only = |part: &str, allowed: &str| part.chars().all(|symbol| allowed.contains(symbol));
        let is_decimal = has_only(whole, "90,") && has_only(fraction.unwrap_or_default(), "90");
        if written.len() > MAX_FORMAT_BYTES || !(is_decimal || has_only(&rest, "0X")) {
            let error = Error::new(
                Kind::InvalidParameterValue,
                format!("the number format \"{}\" is not recognized", excerpt(written)),
            );
            return Err(error
                .with_ora(1481)
                .with_hint("A format has FM, S or $ first, then 9, 0, G, D, a comma, a point, or X."));
        }
        Ok(Format { pads, always_signed, currency, whole: whole.to_owned(), fraction: fraction.map(str::to_owned) })
    }

    fn width(&self) -> usize {
        1 + self.currency.len() + self.whole.len() + self.fraction.as_ref().map_or(0, |fraction| 1 + fraction.len())
    }

    /// Lays digits into the whole part from the right. `None` if they do not fit.
    fn lay_out(&self, digits: &str) -> Option<String> {
        let zeros_from = self.whole.find('0').unwrap_or(self.whole.len());
        let (mut digits, mut reversed) = (digits.chars().rev().peekable(), Vec::new());
        for (index, symbol) in self.whole.char_indices().rev() {
            if digits.peek().is_none() && index < zeros_from {
                break;
            }
            reversed.push(if symbol == ',' { ',' } else { digits.next().unwrap_or('0') });
        }
        digits.next().is_none().then(|| reversed.into_iter().rev().collect())
    }

    fn decimal(&self, value: &BigDecimal) -> Option<String> {
        let symbols = self.fraction.as_deref().unwrap_or_default();
        let rounded = value.with_scale_round(symbols.len() as i64, RoundingMode::HalfUp);
        let plain = rounded.abs().to_plain_string();
        let (whole, mut fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        if !self.pads {
            fraction = &fraction[..fraction.trim_end_matches('0').len().max(symbols.trim_end_matches('9').len())];
        }
        let whole = self.lay_out(if whole == "0" && !fraction.is_empty() { "" } else { whole })?;
        let sign = if rounded.is_negative() {
            "-"
        } else if self.always_signed {
            "+"
        } else {
            ""
        };
        Some(format!("{sign}{}{whole}{}{fraction}", self.currency, if self.fraction.is_some() { "." } else { "" }))
    }
}

pub fn write(value: &Datum, written: &str) -> Result<String> {
    let (format, value) = (Format::parse(written)?, number::decimal(value)?);
    let text = if format.whole.contains('X') {
        let hex = value
            .with_scale_round(0, RoundingMode::HalfUp)
            .to_u128()
            .and_then(|whole| format.lay_out(&format!("{whole:X}")));
        hex.map(|hex| if written.contains('x') { hex.to_lowercase() } else { hex })
    } else {
        format.decimal(&value)
    };
    Ok(match text {
        Some(text) if format.pads => format!("{text:>width$}", width = format.width()),
        Some(text) => text,
        None => "#".repeat(format.width()),
    })
}

pub fn read(text: &str, written: &str) -> Result<Datum> {
    let (format, text) = (Format::parse(written)?, text.trim());
    let mismatch = || VALUE_ERROR.saying(format!("\"{}\" is not a number in the format \"{written}\"", excerpt(text)));
    if format.whole.contains('X') {
        let whole = u128::from_str_radix(text, 16).ok().filter(|_| text.len() <= format.whole.len());
        return number::from_decimal(whole.ok_or_else(mismatch)?.into());
    }
    let bare =
        text.replace(|symbol| (symbol == ',' && format.whole.contains(',')) || format.currency.contains(symbol), "");
    let value = number::parse(&bare)?;
    let fits = format.decimal(number::decimal(&value)?.as_ref()).is_some();
    if fits { Ok(value) } else { Err(mismatch()) }
}
