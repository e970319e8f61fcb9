//! GROUP BY, and the rule that a grouped query reads only keys and aggregates.

use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{Expr, GroupByExpr};

use super::scope::{Clause, Named, QueryLevel};
use super::types::check_comparable;
use super::{Binder, check_length, too_complex, unsupported};
use crate::syntax::name;
use crate::tree::relation::{Bound, Call, Node, Relation, RelationAttribute};
use crate::tree::scalar::{ColumnId, Op, Scalar};

const MAX_GROUPING_SETS: usize = 4096;

/// A GROUP BY. Each set lists positions in `keys`.
pub(super) struct Grouping {
    pub(super) keys: Vec<Scalar>,
    sets: Vec<Vec<usize>>,
}

impl Binder<'_> {
    /// None if there is no GROUP BY.
    pub(super) fn group_by(&mut self, clause: &GroupByExpr, outputs: &mut [Named]) -> Result<Option<Grouping>> {
        let items = match clause {
            GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            _ => return Err(unsupported(clause)),
        };
        check_length(items, "grouping keys")?;
        let mut grouping = Grouping::whole();
        for item in items {
            let mut lists = Vec::new();
            for list in alternatives(item)? {
                let keys = list.into_iter().map(|key| self.group_key(key, outputs, &mut grouping.keys));
                lists.push(keys.collect::<Result<Vec<_>>>()?);
            }
            if grouping.sets.len() * lists.len() > MAX_GROUPING_SETS {
                return Err(too_complex());
            }
            let sets = grouping.sets.iter().flat_map(|set| lists.iter().map(move |list| [&set[..], list].concat()));
            grouping.sets = sets.collect();
        }
        Ok((!items.is_empty()).then_some(grouping))
    }

    /// The position of a key among `keys`. An input column's name goes before a result column's.
    fn group_key(&mut self, written: &Expr, outputs: &mut [Named], keys: &mut Vec<Scalar>) -> Result<usize> {
        if let Expr::Nested(inner) = written {
            return self.group_key(inner, outputs, keys);
        }
        let columns = &self.level().scope.columns;
        let is_input = matches!(written, Expr::Identifier(id) if columns.iter().any(|column| column.name == name(id)));
        let key = match if is_input { None } else { self.result_reference(written, outputs, "GROUP BY")? } {
            Some(key) => key,
            None => {
                self.in_clause(Clause::Select, |binder| binder.expression(written).and_then(|key| binder.settle(key)))?
            }
        };
        let level = self.level();
        if level.aggregates.iter().any(|(aggregate, _)| key.columns().contains(&aggregate.id)) {
            return Err(Error::new(Kind::GroupingError, "aggregate functions are not allowed in GROUP BY"));
        }
        if level.windows.iter().any(|(window, ..)| key.columns().contains(&window.id)) {
            return Err(Error::new(Kind::WindowingError, "window functions are not allowed in GROUP BY"));
        }
        check_comparable(key.ty())?;
        check_length(keys, "grouping keys")?;
        Ok(keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            keys.push(key);
            keys.len() - 1
        }))
    }

    /// Groups `input`, and rewrites the level's pending calls and the `later` scalars to read the groups.
    pub(super) fn group<'s>(
        &mut self,
        input: Relation,
        Grouping { keys, sets }: Grouping,
        level: &'s mut QueryLevel,
        later: impl Iterator<Item = &'s mut Scalar>,
    ) -> Result<Relation> {
        let mut attributes = Vec::new();
        for key in &keys {
            attributes.push(match key.as_column() {
                Some(id) if input.has(id) => RelationAttribute { id, ty: key.ty() },
                _ => self.copy_of(key.ty(), std::slice::from_ref(key)),
            });
        }
        let is_ungrouped = |id: &&ColumnId| input.has(**id) && attributes.iter().all(|key| key.id != **id);
        let scope = &level.scope;
        let regroup = |scalar: &Scalar| match (keys.iter().position(|key| key == scalar), scalar.op()) {
            (Some(position), _) => Ok(Some(attributes[position].into())),
            (None, Op::Column(_) | Op::Subquery(_)) => match scalar.columns().iter().find(is_ungrouped) {
                Some(&id) => Err(ungrouped(scope, id)),
                None => Ok(Some(scalar.clone())),
            },
            (None, _) => Ok(None),
        };
        let windows = level.windows.iter_mut().flat_map(|(_, call, window)| {
            let bounds = [&mut window.start, &mut window.end].into_iter();
            let bounds = bounds.filter_map(|bound| if let Bound::Value(value) = bound { Some(value) } else { None });
            let order = window.order.iter_mut().map(|key| &mut key.value);
            call.arguments.iter_mut().chain(&mut call.filter).chain(&mut window.partition).chain(order).chain(bounds)
        });
        for scalar in later.chain(windows).chain(level.series.iter_mut().flat_map(|(_, call)| &mut call.arguments)) {
            *scalar = scalar.rewrite(&regroup)?;
        }
        let set_number = self.attribute(Type::Int4);
        let mut masks = Vec::new();
        for (attribute, arguments) in &level.groupings {
            masks.push((*attribute, self.grouping_mask(arguments, &keys, &sets, set_number)?));
        }
        let (results, calls): (Vec<RelationAttribute>, Vec<Call>) = level.aggregates.drain(..).unzip();
        let attributes = [attributes, results, vec![set_number]].concat();
        Ok(Relation::new(Node::Aggregate { input, keys, sets, calls }, attributes).extend(masks))
    }

    /// `grouping(...)`: a bit for each argument that the row's set leaves out.
    fn grouping_mask(
        &mut self,
        arguments: &[Scalar],
        keys: &[Scalar],
        sets: &[Vec<usize>],
        set: RelationAttribute,
    ) -> Result<Scalar> {
        let positions: Option<Vec<_>> = arguments.iter().map(|each| keys.iter().position(|key| key == each)).collect();
        let Some(positions) = positions.filter(|positions| positions.len() < 32) else {
            return Err(Error::new(
                Kind::GroupingError,
                "arguments to GROUPING must be at most 31 grouping expressions",
            ));
        };
        let mask = |set: &Vec<usize>| positions.iter().fold(0, |mask, key| mask << 1 | i32::from(!set.contains(key)));
        let masks = self.make(Op::Array, Type::Int4Array, sets.iter().map(mask).map(Scalar::of).collect())?;
        self.call("array element", vec![masks, set.into()])
    }
}

impl Grouping {
    /// All rows as one group.
    pub(super) fn whole() -> Grouping {
        Grouping { keys: Vec::new(), sets: vec![Vec::new()] }
    }
}

/// The lists of keys that one item of a GROUP BY stands for.
fn alternatives(item: &Expr) -> Result<Vec<Vec<&Expr>>> {
    Ok(match item {
        Expr::GroupingSets(sets) => sets.iter().map(|set| set.iter().collect()).collect(),
        Expr::Rollup(parts) | Expr::Cube(parts) if parts.len() > MAX_GROUPING_SETS.ilog2() as usize => {
            return Err(too_complex());
        }
        Expr::Rollup(parts) => (0..=parts.len()).rev().map(|kept| parts[..kept].iter().flatten().collect()).collect(),
        Expr::Cube(parts) => {
            let subset = |bits: usize| {
                (0..parts.len()).filter(|part| bits >> part & 1 == 0).flat_map(|part| &parts[part]).collect()
            };
            (0..1 << parts.len()).map(subset).collect()
        }
        Expr::Tuple(keys) => vec![keys.iter().collect()],
        key => vec![vec![key]],
    })
}

fn ungrouped(scope: &super::NameScope, id: ColumnId) -> Error {
    let columns = scope.tables.iter().flat_map(|table| table.columns.iter().map(move |column| (table, column)));
    let mut found = columns.filter(|(_, column)| column.value.columns() == [id]);
    let column = found.next().map(|(table, column)| format!("{}.{}", table.name, column.name)).unwrap_or_default();
    let message = format!("column \"{column}\" must appear in the GROUP BY clause or be used in an aggregate function");
    Error::new(Kind::GroupingError, message)
}
