//! Varrays, nested tables and index-by tables, with their methods.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use pgaq_values::{Formatting, Kind, Result};

use super::{CollectionKind, CollectionType, Datum, Ty, number};
use crate::plsql::exceptions::{NO_DATA_FOUND, SUBSCRIPT_BEYOND_COUNT, SUBSCRIPT_OUTSIDE_LIMIT, value_error};
use crate::plsql::limits::{self, MAX_BLOCK_BYTES, MAX_ELEMENTS};

/// What an element takes in the tree, beyond its value and the text of its key.
const ENTRY_BYTES: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CollectionKey {
    Integer(i64),
    Text(Arc<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Count,
    First,
    Last,
    Limit,
    Exists,
    Next,
    Prior,
    Extend,
    Trim,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Collection {
    pub ty: Arc<CollectionType>,
    items: BTreeMap<CollectionKey, Datum>,
    /// The highest subscript of a varray or nested table, deleted elements included.
    size: i64,
    weight: usize,
}

impl CollectionKey {
    fn weight(&self) -> usize {
        ENTRY_BYTES + if let CollectionKey::Text(text) = self { text.len() } else { 0 }
    }

    fn to_datum(&self) -> Datum {
        match self {
            CollectionKey::Integer(integer) => Datum::Integer(*integer),
            CollectionKey::Text(text) => Datum::Text(text.clone()),
        }
    }
}

impl Method {
    /// With the least and the most arguments that it takes.
    pub fn find(name: &str) -> Option<(Method, usize, usize)> {
        Some(match name {
            "count" => (Method::Count, 0, 0),
            "first" => (Method::First, 0, 0),
            "last" => (Method::Last, 0, 0),
            "limit" => (Method::Limit, 0, 0),
            "exists" => (Method::Exists, 1, 1),
            "next" => (Method::Next, 1, 1),
            "prior" => (Method::Prior, 1, 1),
            "extend" => (Method::Extend, 0, 2),
            "trim" => (Method::Trim, 0, 1),
            "delete" => (Method::Delete, 0, 2),
            _ => return None,
        })
    }

    pub fn is_procedure(self) -> bool {
        matches!(self, Method::Extend | Method::Trim | Method::Delete)
    }
}

impl Collection {
    pub fn new(ty: Arc<CollectionType>) -> Collection {
        Collection { ty, items: BTreeMap::new(), size: 0, weight: 0 }
    }

    /// Numbers the items from 1. They already have the type of an element.
    pub fn of(ty: Arc<CollectionType>, items: impl Iterator<Item = Result<Datum>>) -> Result<Datum> {
        let mut collection = Collection::new(ty);
        for item in items {
            collection.push(item?)?;
        }
        Ok(Datum::Collection(Arc::new(collection)))
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn values(&self) -> impl Iterator<Item = &Datum> {
        self.items.values()
    }

    pub fn key(&self, subscript: &Datum, formatting: &Formatting) -> Result<CollectionKey> {
        match (self.ty.kind, subscript) {
            (_, Datum::Null) => Err(value_error(Kind::NullValueNotAllowed, "a subscript may not be NULL")),
            (CollectionKind::IndexedByText { max, in_characters }, _) => {
                match (Ty::Text { max, in_characters, padded: false }).convert(subscript.clone(), formatting)? {
                    Datum::Text(text) => Ok(CollectionKey::Text(text)),
                    other => Err(other.mismatch("text")),
                }
            }
            _ => number::small_integer(subscript).map(CollectionKey::Integer),
        }
    }

    fn check_bounds(&self, key: &CollectionKey) -> Result<()> {
        match (self.ty.kind, key) {
            (kind, CollectionKey::Integer(index)) if !kind.is_indexed() && *index < 1 || index > &self.limit() => {
                Err(SUBSCRIPT_OUTSIDE_LIMIT
                    .saying(format!("subscript {index} is outside the limits of {}", self.ty.name)))
            }
            (kind, CollectionKey::Integer(index)) if !kind.is_indexed() && *index > self.size => {
                let error =
                    SUBSCRIPT_BEYOND_COUNT.saying(format!("subscript {index} is beyond the count of {}", self.size));
                Err(error.with_hint("Add elements with EXTEND."))
            }
            _ => Ok(()),
        }
    }

    fn limit(&self) -> i64 {
        if let CollectionKind::Varray { limit } = self.ty.kind { limit } else { i32::MAX.into() }
    }

    pub fn get(&self, key: &CollectionKey) -> Result<&Datum> {
        self.check_bounds(key)?;
        self.items.get(key).ok_or_else(|| NO_DATA_FOUND.saying("the collection has no element with this subscript"))
    }

    /// Lets `change` work on an element. One that is missing starts as NULL, and stays missing if `change` fails.
    pub fn update(&mut self, key: CollectionKey, change: impl FnOnce(&mut Datum, &Ty) -> Result<()>) -> Result<()> {
        self.check_bounds(&key)?;
        if let Some(item) = self.items.get_mut(&key) {
            let before = item.weight();
            let outcome = change(item, &self.ty.element);
            self.weight = self.weight.saturating_sub(before).saturating_add(item.weight());
            return outcome;
        }
        let mut item = Datum::Null;
        change(&mut item, &self.ty.element)?;
        self.check_room(1, item.weight())?;
        self.insert(key, item);
        Ok(())
    }

    pub fn push(&mut self, item: Datum) -> Result<()> {
        self.extend(1, item)
    }

    fn check_room(&self, count: usize, item_weight: usize) -> Result<()> {
        if self.items.len().saturating_add(count) > MAX_ELEMENTS {
            return Err(limits::exceeded("the collection", MAX_ELEMENTS, "elements"));
        }
        if count.saturating_mul(item_weight).saturating_add(self.weight) > MAX_BLOCK_BYTES {
            return Err(limits::exceeded("the collection", MAX_BLOCK_BYTES, "bytes"));
        }
        Ok(())
    }

    fn insert(&mut self, key: CollectionKey, item: Datum) {
        self.weight = self.weight.saturating_add(key.weight() + item.weight());
        self.items.insert(key, item);
    }

    fn extend(&mut self, count: usize, item: Datum) -> Result<()> {
        let size = self.size + count as i64;
        if size > self.limit() {
            return Err(SUBSCRIPT_OUTSIDE_LIMIT.saying(format!(
                "{} holds at most {} elements",
                self.ty.name,
                self.limit()
            )));
        }
        self.check_room(count, item.weight())?;
        for (index, item) in (self.size + 1..=size).zip(std::iter::repeat_n(item, count)) {
            let is_text = matches!(self.ty.kind, CollectionKind::IndexedByText { .. });
            self.insert(
                if is_text { CollectionKey::Text(Arc::new(index.to_string())) } else { CollectionKey::Integer(index) },
                item,
            );
        }
        self.size = size;
        Ok(())
    }

    fn remove(&mut self, low: CollectionKey, high: CollectionKey) {
        if low <= high {
            let removed = self.items.extract_if(low..=high, |_, _| true);
            self.weight = self.weight.saturating_sub(removed.map(|(key, item)| key.weight() + item.weight()).sum());
        }
    }

    /// The methods that are functions.
    pub fn inspect(&self, method: Method, argument: Option<&Datum>, formatting: &Formatting) -> Result<Datum> {
        let key = argument
            .filter(|argument| !argument.is_null())
            .map(|argument| self.key(argument, formatting))
            .transpose()?;
        let entry = match method {
            Method::Count => return Ok(self.items.len().into()),
            Method::Exists => return Ok(Datum::Bool(key.is_some_and(|key| self.items.contains_key(&key)))),
            Method::Limit if let CollectionKind::Varray { limit } = self.ty.kind => return Ok(Datum::Integer(limit)),
            Method::First => self.items.first_key_value(),
            Method::Last => self.items.last_key_value(),
            Method::Next => key.and_then(|key| self.items.range((Excluded(key), Unbounded)).next()),
            Method::Prior => key.and_then(|key| self.items.range(..key).next_back()),
            _ => None,
        };
        Ok(entry.map_or(Datum::Null, |(key, _)| key.to_datum()))
    }

    /// The methods that are procedures. With a NULL argument they do nothing.
    pub fn modify(&mut self, method: Method, arguments: &[Datum], formatting: &Formatting) -> Result<()> {
        if arguments.iter().any(Datum::is_null) {
            return Ok(());
        }
        let count = || {
            let count = arguments.first().map_or(Ok(1), number::small_integer)?;
            usize::try_from(count)
                .map_err(|_| value_error(Kind::NumericValueOutOfRange, "the count may not be negative"))
        };
        match (method, arguments) {
            (Method::Extend, [_, source]) => {
                let item = self.get(&self.key(source, formatting)?)?.clone();
                self.extend(count()?, item)?;
            }
            (Method::Extend, _) => self.extend(count()?, self.ty.element.initial())?,
            (Method::Trim, _) => {
                let size = self.size - count()? as i64;
                if size < 0 {
                    return Err(SUBSCRIPT_BEYOND_COUNT.saying(format!("there are only {} elements to trim", self.size)));
                }
                self.remove(CollectionKey::Integer(size + 1), CollectionKey::Integer(self.size));
                self.size = size;
            }
            (_, [low, .., high] | [low @ high]) => self.remove(self.key(low, formatting)?, self.key(high, formatting)?),
            (_, []) => *self = Collection::new(self.ty.clone()),
        }
        Ok(())
    }
}
