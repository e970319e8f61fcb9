//! A bound query: a tree of operations on rows.
//!
//! A relation offers all of its attributes, and each run computes only those that are asked for.

use std::cmp::Ordering;
use std::sync::Arc;

use pgaq_values::{Type, Value};

use super::function::SqlFunction;
use super::scalar::{ColumnId, Scalar, Traits};
use super::system_table::SystemTable;
use crate::order::compare;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RelationAttribute {
    pub(crate) id: ColumnId,
    pub(crate) ty: Type,
}

/// A relation with the attributes that it gives by position, as one side of a UNION does.
#[derive(Clone)]
pub(crate) struct Branch {
    pub(crate) relation: Relation,
    pub(crate) outputs: Vec<RelationAttribute>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct SortKey {
    pub(crate) value: Scalar,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

impl SortKey {
    pub(crate) fn ascending(value: Scalar) -> SortKey {
        SortKey { value, descending: false, nulls_first: false }
    }

    /// Which of two values comes first.
    pub(crate) fn arrange(&self, a: &Value, b: &Value) -> Ordering {
        let reversed = if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if reversed { compare(b, a) } else { compare(a, b) }
    }
}

/// A call of a set-returning, aggregate or window function.
#[derive(Clone, PartialEq)]
pub(crate) struct Call {
    pub(crate) function: &'static SqlFunction,
    pub(crate) arguments: Vec<Scalar>,
    pub(crate) distinct: bool,
    pub(crate) filter: Option<Scalar>,
    pub(crate) order: Vec<SortKey>,
}

impl Call {
    pub(crate) fn new(function: &'static SqlFunction, arguments: Vec<Scalar>) -> Call {
        Call { function, arguments, distinct: false, filter: None, order: Vec::new() }
    }

    pub(crate) fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.value))
    }
}

/// One end of a window's frame.
#[derive(Clone, PartialEq)]
pub(crate) enum Bound {
    Unbounded,
    /// So many rows before or after the current one.
    Rows {
        offset: Scalar,
        preceding: bool,
    },
    /// So many groups of peers before or after the current row's.
    Groups {
        offset: Scalar,
        preceding: bool,
    },
    /// Where the sort key passes this value.
    Value(Scalar),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Window {
    pub(crate) partition: Vec<Scalar>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) start: Bound,
    pub(crate) end: Bound,
}

impl Window {
    pub(crate) fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        let bounds = [&self.start, &self.end].into_iter().filter_map(|bound| match bound {
            Bound::Unbounded => None,
            Bound::Rows { offset, .. } | Bound::Groups { offset, .. } | Bound::Value(offset) => Some(offset),
        });
        self.partition.iter().chain(self.order.iter().map(|key| &key.value)).chain(bounds)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
}

/// Where a node makes attributes of its own, its comment gives their order.
#[derive(Clone)]
pub(crate) enum Node {
    Values(Vec<Vec<Scalar>>),
    /// The columns of a queue table, or of its `aq$` view.
    Messages {
        table: String,
        per_consumer: bool,
        conjuncts: Vec<Scalar>,
    },
    System(&'static SystemTable),
    /// Set-returning functions side by side: the columns of each, then the row's number.
    Series(Vec<Call>),
    /// What the last step of a recursive query gave, which is bound like an outer column.
    Working(ColumnId),
    Filter {
        input: Relation,
        conjuncts: Vec<Scalar>,
    },
    /// The input's attributes, then one for each scalar.
    Extend {
        input: Relation,
        scalars: Vec<Scalar>,
    },
    /// The rows of an uncorrelated input whose first of each pair of keys equals the second, which is correlated. A run
    /// reads the input once and indexes it, unless it asks for only a few keys and the engine can find those: that is
    /// what `direct` does.
    Lookup {
        input: Relation,
        keys: Vec<(Scalar, Scalar)>,
        direct: Option<Relation>,
    },
    /// The right side may read the left's columns.
    Join {
        kind: JoinKind,
        left: Relation,
        right: Relation,
        conjuncts: Vec<Scalar>,
    },
    /// The keys, the calls, then the number of the grouping set. Each set lists positions in `keys`.
    Aggregate {
        input: Relation,
        keys: Vec<Scalar>,
        sets: Vec<Vec<usize>>,
        calls: Vec<Call>,
    },
    /// The attributes of the input, which is sorted for the window, then one for each call.
    Window {
        input: Relation,
        window: Window,
        calls: Vec<Call>,
    },
    Sort {
        input: Relation,
        keys: Vec<SortKey>,
    },
    /// Rows after the last that equal it in `ties` come too.
    Limit {
        input: Relation,
        offset: Scalar,
        count: Scalar,
        ties: Vec<Scalar>,
    },
    /// The first row with each key.
    Distinct {
        input: Relation,
        keys: Vec<Scalar>,
    },
    Append(Vec<Branch>),
    /// INTERSECT if it keeps the `common` rows, and otherwise EXCEPT.
    Match {
        left: Branch,
        right: Branch,
        common: bool,
        all: bool,
    },
    Recursive {
        seed: Branch,
        step: Branch,
        working: ColumnId,
        distinct: bool,
    },
    /// One of several uses of a WITH query, which a run computes once.
    Shared(Branch),
}

/// Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Relation(Arc<RelationInner>);

struct RelationInner {
    node: Node,
    attributes: Vec<RelationAttribute>,
    /// Those of the attributes, sorted.
    ids: Vec<ColumnId>,
    free: Vec<ColumnId>,
    traits: Traits,
    depth: usize,
}

impl Node {
    fn inputs(&self) -> Vec<&Relation> {
        match self {
            Node::Values(_) | Node::Messages { .. } | Node::System(_) | Node::Series(_) | Node::Working(_) => {
                Vec::new()
            }
            Node::Filter { input, .. }
            | Node::Extend { input, .. }
            | Node::Lookup { input, .. }
            | Node::Aggregate { input, .. }
            | Node::Window { input, .. }
            | Node::Sort { input, .. }
            | Node::Limit { input, .. }
            | Node::Distinct { input, .. } => vec![input],
            Node::Join { left, right, .. } => vec![left, right],
            Node::Append(branches) => branches.iter().map(|branch| &branch.relation).collect(),
            Node::Match { left, right, .. } | Node::Recursive { seed: left, step: right, .. } => {
                vec![&left.relation, &right.relation]
            }
            Node::Shared(branch) => vec![&branch.relation],
        }
    }

    pub(crate) fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Node::Values(rows) => rows.iter().flatten().collect(),
            Node::Messages { conjuncts: scalars, .. }
            | Node::Filter { conjuncts: scalars, .. }
            | Node::Join { conjuncts: scalars, .. }
            | Node::Extend { scalars, .. }
            | Node::Distinct { keys: scalars, .. } => scalars.iter().collect(),
            Node::Series(calls) => calls.iter().flat_map(Call::scalars).collect(),
            Node::Lookup { keys, .. } => keys.iter().flat_map(|(inner, outer)| [inner, outer]).collect(),
            Node::Aggregate { keys, calls, .. } => keys.iter().chain(calls.iter().flat_map(Call::scalars)).collect(),
            Node::Window { window, calls, .. } => {
                window.scalars().chain(calls.iter().flat_map(Call::scalars)).collect()
            }
            Node::Sort { keys, .. } => keys.iter().map(|key| &key.value).collect(),
            Node::Limit { offset, count, ties, .. } => [offset, count].into_iter().chain(ties).collect(),
            Node::System(_)
            | Node::Working(_)
            | Node::Append(_)
            | Node::Match { .. }
            | Node::Recursive { .. }
            | Node::Shared(_) => Vec::new(),
        }
    }
}

impl Relation {
    pub(crate) fn new(node: Node, attributes: Vec<RelationAttribute>) -> Relation {
        let (inputs, scalars) = (node.inputs(), node.scalars());
        let mut ids: Vec<_> = attributes.iter().map(|attribute| attribute.id).collect();
        ids.sort_unstable();
        let read =
            scalars.iter().flat_map(|scalar| scalar.columns()).chain(inputs.iter().flat_map(|input| input.free()));
        let is_own = |id: &ColumnId| ids.binary_search(id).is_ok() || inputs.iter().any(|input| input.has(*id));
        let mut free: Vec<_> = read.copied().filter(|id| !is_own(id)).collect();
        match &node {
            Node::Working(id) => free.push(*id),
            Node::Recursive { working, .. } => free.retain(|id| id != working),
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        let parts = inputs.iter().map(|input| (input.traits(), input.depth()));
        let parts = parts.chain(scalars.iter().map(|scalar| (scalar.traits(), scalar.depth())));
        let (traits, depth) = parts.fold((Traits::NONE, 0), |whole, part| (whole.0 | part.0, whole.1.max(part.1)));
        Relation(Arc::new(RelationInner { node, attributes, ids, free, traits, depth: depth + 1 }))
    }

    /// The one row, of no columns, that a SELECT without FROM reads.
    pub(crate) fn unit() -> Relation {
        Relation::new(Node::Values(vec![Vec::new()]), Vec::new())
    }

    pub(crate) fn empty(attributes: Vec<RelationAttribute>) -> Relation {
        Relation::new(Node::Values(Vec::new()), attributes)
    }

    /// A node over this relation, with the same attributes.
    pub(crate) fn wrap(self, node: impl FnOnce(Relation) -> Node) -> Relation {
        let attributes = self.attributes().to_vec();
        Relation::new(node(self), attributes)
    }

    pub(crate) fn extend(self, added: Vec<(RelationAttribute, Scalar)>) -> Relation {
        if added.is_empty() {
            return self;
        }
        let (attributes, scalars): (Vec<_>, _) = added.into_iter().unzip();
        let attributes = [self.attributes(), &attributes].concat();
        Relation::new(Node::Extend { input: self, scalars }, attributes)
    }

    pub(crate) fn sort(self, keys: Vec<SortKey>) -> Relation {
        if keys.is_empty() { self } else { self.wrap(|input| Node::Sort { input, keys }) }
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    pub(crate) fn attributes(&self) -> &[RelationAttribute] {
        &self.0.attributes
    }

    pub(crate) fn has(&self, id: ColumnId) -> bool {
        self.0.ids.binary_search(&id).is_ok()
    }

    /// The columns of outer queries that it reads.
    pub(crate) fn free(&self) -> &[ColumnId] {
        &self.0.free
    }

    pub(crate) fn traits(&self) -> Traits {
        self.0.traits
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.depth
    }

    pub(crate) fn is_unit(&self) -> bool {
        matches!(self.node(), Node::Values(rows) if matches!(&rows[..], [row] if row.is_empty()))
    }

    /// Tells it from every other relation of its statement.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl PartialEq for Relation {
    fn eq(&self, other: &Relation) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
