//! Rows as the lines of `COPY ... TO STDOUT`.

use pgaq_values::{Column, Error, Formatting, Kind, Result, Value};

use crate::sql::{CopyOptions, ForceQuote};

pub struct CopyLines<'a> {
    options: &'a CopyOptions,
    /// For each column, whether CSV quotes it even where there is no need.
    forced: Vec<bool>,
    line: String,
}

impl<'a> CopyLines<'a> {
    pub fn new(options: &'a CopyOptions, columns: &[Column]) -> Result<CopyLines<'a>> {
        let forced = match &options.force_quote {
            ForceQuote::All => vec![true; columns.len()],
            ForceQuote::Columns(names) => {
                if let Some(name) = names.iter().find(|name| columns.iter().all(|column| column.name != **name)) {
                    return Err(Error::new(Kind::UndefinedColumn, format!("column \"{name}\" does not exist")));
                }
                columns.iter().map(|column| names.contains(&column.name)).collect()
            }
        };
        Ok(CopyLines { options, forced, line: String::new() })
    }

    pub fn header(&mut self, columns: &[Column]) -> &str {
        self.join(columns.iter().map(|column| Some(column.name.clone())), false)
    }

    pub fn row(&mut self, row: &[Value], formatting: &Formatting) -> &str {
        self.join(row.iter().map(|value| (!value.is_null()).then(|| value.to_text(formatting))), true)
    }

    fn join(&mut self, fields: impl Iterator<Item = Option<String>>, may_force: bool) -> &str {
        self.line.clear();
        for (index, field) in fields.enumerate() {
            if index > 0 {
                self.line.push(self.options.delimiter);
            }
            match field {
                None => self.line.push_str(&self.options.null),
                Some(text) if self.options.csv => self.push_csv(&text, may_force && self.forced[index]),
                Some(text) => self.push_text(&text),
            }
        }
        self.line.push('\n');
        &self.line
    }

    fn push_text(&mut self, text: &str) {
        for character in text.chars() {
            let escaped = match character {
                '\x08' => Some('b'),
                '\x0c' => Some('f'),
                '\n' => Some('n'),
                '\r' => Some('r'),
                '\t' => Some('t'),
                '\x0b' => Some('v'),
                _ => (character == '\\' || character == self.options.delimiter).then_some(character),
            };
            self.line.extend(escaped.map(|_| '\\'));
            self.line.push(escaped.unwrap_or(character));
        }
    }

    fn push_csv(&mut self, text: &str, forced: bool) {
        let CopyOptions { delimiter, quote, escape, ref null, .. } = *self.options;
        // Alone on a line, `\.` would end the data when it is read back.
        let is_ambiguous = text == null || (self.forced.len() == 1 && text == "\\.");
        if !forced && !is_ambiguous && !text.contains([delimiter, quote, '\n', '\r']) {
            return self.line.push_str(text);
        }
        self.line.push(quote);
        for character in text.chars() {
            if character == quote || character == escape {
                self.line.push(escape);
            }
            self.line.push(character);
        }
        self.line.push(quote);
    }
}
