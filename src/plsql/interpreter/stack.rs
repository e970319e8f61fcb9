//! The stack of variables and operands, and reading and writing the parts of a variable.

use std::sync::Arc;

use pgaq_values::{Formatting, Result};

use crate::plsql::data::{Collection, Datum, Method, Ty};
use crate::plsql::exceptions::{ACCESS_INTO_NULL, COLLECTION_IS_NULL};
use crate::plsql::program::{PathStep, Place, VariableSlot, subscript_count};

/// Handling this many bytes counts as much work as one instruction.
const BYTES_PER_INSTRUCTION: usize = 256;

pub struct ValueStack {
    pub values: Vec<Datum>,
    /// For each level, where the variables of its latest running routine start.
    pub bases: Vec<usize>,
    pub formatting: Formatting,
    /// The work done since the last checkpoint, counted in instructions.
    pub work: usize,
}

/// What the declaration of a variable, field or element asks of its value.
#[derive(Clone, Copy)]
pub struct ValueConstraints<'a> {
    pub name: &'a str,
    pub ty: &'a Ty,
    pub not_null: bool,
}

impl ValueStack {
    pub fn weight(&self) -> usize {
        self.values.iter().map(Datum::weight).fold(0, usize::saturating_add)
    }

    #[inline]
    pub fn address(&self, slot: VariableSlot) -> usize {
        let address = self.bases[slot.level as usize] + slot.index as usize;
        if slot.is_alias
            && let Datum::Integer(target) = self.values[address]
        {
            target as usize
        } else {
            address
        }
    }

    #[inline]
    pub fn variable(&mut self, slot: VariableSlot) -> &mut Datum {
        let address = self.address(slot);
        &mut self.values[address]
    }

    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        self.work = self.work.saturating_add(bytes / BYTES_PER_INSTRUCTION);
    }

    /// Counts the value's size as work even if it is shared, which pays for the copy that changing it would make.
    #[inline]
    pub fn push(&mut self, value: Datum) {
        self.charge(value.weight());
        self.values.push(value);
    }

    #[inline]
    pub fn pop(&mut self) -> Datum {
        self.values.pop().unwrap_or_default()
    }

    pub fn pop_many(&mut self, count: usize) -> Vec<Datum> {
        self.values.split_off(self.values.len() - count)
    }

    pub fn pop_subscripts<'p>(&mut self, places: impl IntoIterator<Item = &'p Place>) -> Vec<Datum> {
        self.pop_many(places.into_iter().map(|place| subscript_count(&place.path)).sum())
    }

    /// Replaces the top values by what `operation` makes of them.
    #[inline]
    pub fn reduce(
        &mut self,
        count: usize,
        operation: impl FnOnce(&[Datum], &ValueStack) -> Result<Datum>,
    ) -> Result<()> {
        let start = self.values.len() - count;
        let result = operation(&self.values[start..], self)?;
        self.values.truncate(start);
        self.push(result);
        Ok(())
    }

    pub fn read(
        &mut self,
        slot: Option<VariableSlot>,
        path: &[PathStep],
        method: Option<(Method, bool)>,
    ) -> Result<()> {
        let count =
            usize::from(slot.is_none()) + subscript_count(path) + usize::from(matches!(method, Some((_, true))));
        self.reduce(count, |operands, stack| {
            let mut operands = operands.iter();
            let mut value = match slot {
                Some(slot) => &stack.values[stack.address(slot)],
                None => operands.next().unwrap_or(&Datum::Null),
            };
            for (index, step) in path.iter().enumerate() {
                value = match (step, value) {
                    (PathStep::Field(index), Datum::Record(record)) => &record.fields[*index],
                    (PathStep::Column(name), Datum::Record(record)) => &record.fields[record.ty.position(name)?],
                    (PathStep::Element, Datum::Collection(items)) => {
                        items.get(&items.key(operands.next().unwrap_or(&Datum::Null), &stack.formatting)?)?
                    }
                    (PathStep::Column(name), Datum::Collection(items))
                        if index + 1 == path.len()
                            && let Some((method, 0, 0)) = Method::find(name) =>
                    {
                        return items.inspect(method, None, &stack.formatting);
                    }
                    (PathStep::Element, Datum::Null) => return Err(uninitialized()),
                    (PathStep::Element, _) => return Err(value.mismatch("a collection")),
                    (_, Datum::Null) => &Datum::Null,
                    _ => return Err(value.mismatch("an object")),
                };
            }
            match (method, value) {
                (None, _) => Ok(value.clone()),
                (Some((method, _)), Datum::Collection(items)) => {
                    items.inspect(method, operands.next(), &stack.formatting)
                }
                (Some((Method::Exists, _)), _) => Ok(Datum::Bool(false)),
                _ => Err(uninitialized()),
            }
        })
    }

    pub fn store(&mut self, place: &Place, subscripts: &[Datum], value: Datum) -> Result<()> {
        let formatting = self.formatting;
        self.update(place, subscripts, |target, declared| {
            *target = declared.ty.admit(value, declared.not_null, declared.name, &formatting)?;
            Ok(())
        })
    }

    /// Stores a value in each place. `subscripts` has those of all the places.
    pub fn store_all<'p>(
        &mut self,
        places: impl IntoIterator<Item = &'p Place>,
        subscripts: &[Datum],
        values: impl IntoIterator<Item = Result<Datum>>,
    ) -> Result<()> {
        with_subscripts(places, subscripts)
            .zip(values)
            .try_for_each(|((place, own), value)| self.store(place, own, value?))
    }

    pub fn update_collection(
        &mut self,
        place: &Place,
        subscripts: &[Datum],
        change: impl FnOnce(&mut Collection) -> Result<()>,
    ) -> Result<()> {
        self.update(place, subscripts, |target, declared| change(collection(target, declared.ty)?))
    }

    pub fn update(
        &mut self,
        place: &Place,
        subscripts: &[Datum],
        change: impl FnOnce(&mut Datum, ValueConstraints<'_>) -> Result<()>,
    ) -> Result<()> {
        let (formatting, declared) =
            (self.formatting, ValueConstraints { name: &place.name, ty: &place.ty, not_null: place.not_null });
        let variable = self.variable(place.slot);
        let before = variable.weight();
        let outcome = descend(variable, declared, &place.path, subscripts, &formatting, change);
        let grown = variable.weight().abs_diff(before);
        self.charge(grown);
        outcome
    }
}

/// Pairs each place with its own part of the subscripts.
pub fn with_subscripts<'p, 's>(
    places: impl IntoIterator<Item = &'p Place>,
    mut subscripts: &'s [Datum],
) -> impl Iterator<Item = (&'p Place, &'s [Datum])> {
    places
        .into_iter()
        .map(move |place| (place, subscripts.split_off(..subscript_count(&place.path)).unwrap_or_default()))
}

fn uninitialized() -> pgaq_values::Error {
    COLLECTION_IS_NULL.error().with_hint("Assign it its type's constructor first, as in list := list_t().")
}

fn collection<'a>(target: &'a mut Datum, ty: &Ty) -> Result<&'a mut Collection> {
    if target.is_null() {
        *target = ty.initial();
    }
    if let Datum::Collection(items) = target { Ok(Arc::make_mut(items)) } else { Err(uninitialized()) }
}

/// Follows the path to what is to change, and keeps the weights on the way up to date.
fn descend<F: FnOnce(&mut Datum, ValueConstraints<'_>) -> Result<()>>(
    target: &mut Datum,
    declared: ValueConstraints<'_>,
    path: &[PathStep],
    subscripts: &[Datum],
    formatting: &Formatting,
    change: F,
) -> Result<()> {
    let Some((step, path)) = path.split_first() else { return change(target, declared) };
    if let (PathStep::Element, [subscript, subscripts @ ..]) = (step, subscripts) {
        let items = collection(target, declared.ty)?;
        return items.update(items.key(subscript, formatting)?, |item, ty| {
            descend(item, ValueConstraints { ty, not_null: false, ..declared }, path, subscripts, formatting, change)
        });
    }
    if target.is_null() {
        *target = declared.ty.initial();
    }
    let index = match (step, &*target) {
        (PathStep::Column(name), Datum::Record(record)) => record.ty.position(name)?,
        (PathStep::Field(index), _) => *index,
        _ => return Err(ACCESS_INTO_NULL.error()),
    };
    target.update_field(index, |value, field| {
        let declared = ValueConstraints { name: &field.name, ty: &field.ty, not_null: field.not_null };
        descend(value, declared, path, subscripts, formatting, change)
    })
}
