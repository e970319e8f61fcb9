//! WITH queries.

use std::ops::ControlFlow;

use foldhash::HashMap;
use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{self, CteAsMaterialized, SetExpr, SetOperator, Visit};

use super::from::rename;
use super::query::{Selection, keeps_duplicates};
use super::{Binder, check_length, unsupported};
use crate::syntax::name;
use crate::tree::relation::{Branch, Node, Relation, RelationAttribute};
use crate::tree::scalar::{ColumnId, Scalar, Traits};

/// The WITH queries in view, the innermost last.
#[derive(Default)]
pub(super) struct WithDefinitions(Vec<WithDefinition>);

struct WithDefinition {
    name: String,
    columns: Vec<String>,
    branch: Branch,
    usage: WithUsage,
}

#[derive(Clone, Copy)]
enum WithUsage {
    /// It is used once, so conditions and LIMIT can reach into it.
    Inline,
    Shared,
    /// It is being defined, and stands for the last step's rows.
    Working(ColumnId),
}

impl WithDefinitions {
    /// How many are in view, for [`WithDefinitions::truncate`] to go back to.
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.0.truncate(count);
    }
}

/// How often each unqualified table name occurs.
fn mentions(syntax: &impl Visit) -> HashMap<String, usize> {
    let mut counts = HashMap::default();
    let _: ControlFlow<()> = ast::visit_relations(syntax, |table| {
        if let [ast::ObjectNamePart::Identifier(table)] = &table.0[..] {
            *counts.entry(name(table)).or_default() += 1;
        }
        ControlFlow::Continue(())
    });
    counts
}

impl Binder<'_> {
    /// Brings the WITH queries of `query` into view.
    pub(super) fn define(&mut self, query: &ast::Query) -> Result<()> {
        let Some(with) = &query.with else { return Ok(()) };
        check_length(&with.cte_tables, "WITH queries")?;
        let (uses, first) = (mentions(query), self.with.count());
        for cte in &with.cte_tables {
            let name = name(&cte.alias.name);
            if self.with.0[first..].iter().any(|earlier| earlier.name == name) {
                return Err(Error::new(
                    Kind::DuplicateAlias,
                    format!("WITH query name \"{name}\" specified more than once"),
                ));
            }
            let recursive = with.recursive && mentions(&cte.query).contains_key(&name);
            let mut selection = if recursive { self.recursive(cte)? } else { self.query(&cte.query)? };
            rename(&mut selection.outputs, &cte.alias)?;
            let (columns, branch) = (selection.names(), self.branch(selection)?);
            let shared = uses.get(&name).is_some_and(|&uses| uses > 1 + usize::from(recursive))
                || cte.materialized == Some(CteAsMaterialized::Materialized)
                || branch.relation.traits().has(Traits::VOLATILE);
            self.with.0.push(WithDefinition {
                name,
                columns,
                branch,
                usage: if shared { WithUsage::Shared } else { WithUsage::Inline },
            });
        }
        Ok(())
    }

    fn recursive(&mut self, cte: &ast::Cte) -> Result<Selection> {
        let ast::Query { with: None, body, order_by: None, limit_clause: None, fetch: None, .. } = &*cte.query else {
            return Err(unsupported("WITH, ORDER BY or LIMIT on a recursive query"));
        };
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = &**body else {
            return Err(unsupported("a recursive query that is not a UNION"));
        };
        let (relation, mut outputs) = self.body(left).and_then(|seed| self.computed(seed))?;
        rename(&mut outputs, &cte.alias)?;
        let selection = || Selection { relation: relation.clone(), outputs: outputs.clone(), order: Vec::new() };
        let (columns, seed) = (selection().names(), self.branch(selection())?);
        let (name, working, outer) = (name(&cte.alias.name), self.attribute(Type::RecordArray).id, self.with.count());
        self.with.0.push(WithDefinition {
            name,
            columns: columns.clone(),
            branch: seed.clone(),
            usage: WithUsage::Working(working),
        });
        let mut step = self.body(right)?;
        self.with.truncate(outer);
        let attributes = self.align(&mut selection(), &mut step, "UNION")?;
        if let Some((first, all)) = seed.outputs.iter().zip(&attributes).find(|(first, all)| first.ty != all.ty) {
            let message =
                format!("a recursive query's column has type {} at first but type {} overall", first.ty, all.ty);
            return Err(
                Error::new(Kind::DatatypeMismatch, message).with_hint("Cast the output of the non-recursive term.")
            );
        }
        let node =
            Node::Recursive { seed, step: self.branch(step)?, working, distinct: !keeps_duplicates(*set_quantifier)? };
        Ok(Selection::new(Relation::new(node, attributes), columns))
    }

    /// One use of the WITH query of that name, if there is one.
    pub(super) fn with_query(&mut self, name: &str) -> Option<Selection> {
        let WithDefinition { columns, branch, usage, .. } =
            self.with.0.iter().rev().find(|known| known.name == name)?;
        let (columns, branch, usage) = (columns.clone(), branch.clone(), *usage);
        let copy = |&attribute: &RelationAttribute| self.copy_of(attribute.ty, &[Scalar::from(attribute)]);
        let attributes = branch.outputs.iter().map(copy).collect();
        Some(match usage {
            WithUsage::Inline => {
                let outputs = columns.into_iter().zip(branch.outputs).map(|(name, each)| super::Named::new(name, each));
                Selection { relation: branch.relation, outputs: outputs.collect(), order: Vec::new() }
            }
            WithUsage::Shared => Selection::new(Relation::new(Node::Shared(branch), attributes), columns),
            WithUsage::Working(id) => Selection::new(Relation::new(Node::Working(id), attributes), columns),
        })
    }
}
