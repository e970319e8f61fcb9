//! Window functions and their frames.

use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType};

use super::call::misplaced;
use super::scope::Clause;
use super::types::{Category, category, check_comparable};
use super::{Binder, check_length, unsupported};
use crate::syntax::{name, with_stack};
use crate::tree::relation::{Bound, Call, Node, Relation, RelationAttribute, SortKey, Window};
use crate::tree::scalar::Scalar;

fn windowing_error(message: impl Into<String>) -> Error {
    Error::new(Kind::WindowingError, message)
}

impl Binder<'_> {
    /// Takes note of a WINDOW clause.
    pub(super) fn name_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        check_length(definitions, "windows")?;
        for ast::NamedWindowDefinition(window, definition) in definitions {
            let NamedWindowExpr::WindowSpec(spec) = definition else { return Err(unsupported(definition)) };
            let spec = self.complete(spec)?;
            self.level().named_windows.push((name(window), spec));
        }
        Ok(())
    }

    fn named_window(&mut self, window: &ast::Ident) -> Result<WindowSpec> {
        let window = name(window);
        let found = self.level().named_windows.iter().find(|(known, _)| *known == window);
        let missing = || Error::new(Kind::UndefinedObject, format!("window \"{window}\" does not exist"));
        found.map(|(_, spec)| with_stack(|| spec.clone())).ok_or_else(missing)
    }

    /// Fills in what a window takes from the one that it names.
    fn complete(&mut self, spec: &WindowSpec) -> Result<WindowSpec> {
        let mut spec = with_stack(|| spec.clone());
        if let Some(base) = spec.window_name.take() {
            let base = self.named_window(&base)?;
            let overrides_order = !spec.order_by.is_empty() && !base.order_by.is_empty();
            if !spec.partition_by.is_empty() || overrides_order || base.window_frame.is_some() {
                return Err(windowing_error("a window cannot override a clause of the window that it names"));
            }
            spec.partition_by = base.partition_by;
            spec.order_by.extend(base.order_by);
        }
        Ok(spec)
    }

    pub(super) fn window_call(
        &mut self,
        name: &str,
        function: &ast::Function,
        list: &ast::FunctionArgumentList,
        over: &WindowType,
    ) -> Result<Scalar> {
        let clause = self.level().clause;
        if clause != Clause::Select {
            return Err(misplaced(Kind::WindowingError, "window functions", clause));
        }
        let spec = match over {
            WindowType::WindowSpec(spec) => self.complete(spec)?,
            WindowType::NamedWindow(window) => self.named_window(window)?,
        };
        let ((call, ty), window) = self.in_clause(Clause::Grouped("a window function"), |binder| {
            Ok((binder.aggregate_call(name, function, list)?, binder.window(&spec)?))
        })?;
        if call.distinct || !call.order.is_empty() {
            return Err(unsupported("DISTINCT or ORDER BY among a window function's arguments"));
        }
        if let Some(known) = self.level().windows.iter().find(|known| known.1 == call && known.2 == window) {
            return Ok(known.0.into());
        }
        let attribute = self.attribute_from(ty, &call.arguments);
        check_length(&self.level().windows, "window functions")?;
        self.level().windows.push((attribute, call, window));
        Ok(attribute.into())
    }

    fn window(&mut self, spec: &WindowSpec) -> Result<Window> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let partition = self.expressions(&spec.partition_by)?;
        let partition = partition.into_iter().map(|key| self.settle(key)).collect::<Result<Vec<_>>>()?;
        partition.iter().try_for_each(|key| check_comparable(key.ty()))?;
        let order = self.sort_keys(&spec.order_by)?;
        let (units, start, end) = match &spec.window_frame {
            Some(frame) => (frame.units, &frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow)),
            None => (WindowFrameUnits::Range, &Preceding(None), &CurrentRow),
        };
        if let (Following(None), _)
        | (_, Preceding(None))
        | (CurrentRow, Preceding(_))
        | (Following(_), Preceding(_) | CurrentRow) = (start, end)
        {
            return Err(windowing_error("a frame cannot end before it starts"));
        }
        let (start, end) = (self.bound(units, start, &order)?, self.bound(units, end, &order)?);
        Ok(Window { partition, order, start, end })
    }

    fn bound(&mut self, units: WindowFrameUnits, bound: &WindowFrameBound, order: &[SortKey]) -> Result<Bound> {
        let (offset, preceding) = match bound {
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => return Ok(Bound::Unbounded),
            WindowFrameBound::CurrentRow => (Scalar::of(0), false),
            WindowFrameBound::Preceding(Some(offset)) => (self.expression(offset)?, true),
            WindowFrameBound::Following(Some(offset)) => (self.expression(offset)?, false),
        };
        if !offset.columns().is_empty() {
            return Err(Error::new(Kind::InvalidColumnReference, "a frame's offset must not contain variables"));
        }
        match (units, order) {
            (WindowFrameUnits::Rows, _) => {
                Ok(Bound::Rows { offset: self.require(offset, Type::Int8, "ROWS")?, preceding })
            }
            (WindowFrameUnits::Range, [key]) if *bound != WindowFrameBound::CurrentRow => {
                let is_moment = category(key.value.ty()) == Category::Moment;
                let offset = if is_moment { self.require(offset, Type::Interval, "RANGE")? } else { offset };
                // Counting in numeric cannot overflow at the end of an integer's range.
                let is_integer = key.value.ty().is_integer();
                let value =
                    if is_integer { self.convert(key.value.clone(), Type::Numeric)? } else { key.value.clone() };
                Ok(Bound::Value(self.call(if preceding == key.descending { "+" } else { "-" }, vec![value, offset])?))
            }
            (WindowFrameUnits::Range, _) if *bound != WindowFrameBound::CurrentRow => {
                Err(windowing_error("RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"))
            }
            _ => Ok(Bound::Groups { offset: self.require(offset, Type::Int8, "GROUPS")?, preceding }),
        }
    }

    /// Adds the windows' columns, sorting once for the calls that share a window.
    pub(super) fn add_windows(
        &mut self,
        mut relation: Relation,
        mut windows: Vec<(RelationAttribute, Call, Window)>,
    ) -> Result<Relation> {
        while let Some((_, _, window)) = windows.first().cloned() {
            let alike = windows.extract_if(.., |(_, _, other)| *other == window);
            let (added, calls): (Vec<_>, _) = alike.map(|(attribute, call, _)| (attribute, call)).unzip();
            let keys = window.partition.iter().cloned().map(SortKey::ascending).chain(window.order.iter().cloned());
            let input = relation.sort(keys.collect());
            let attributes = [input.attributes(), &added].concat();
            relation = Relation::new(Node::Window { input, window, calls }, attributes);
            self.admit(&relation)?;
        }
        Ok(relation)
    }
}
