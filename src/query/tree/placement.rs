//! Puts each condition as near to the rows' source as it can go, while the tree is being built.

use super::relation::{JoinKind, Node, Relation};
use super::scalar::{Scalar, Traits, guards_first};
use crate::schema::messages::{self, MessageField};
use crate::syntax::recurse;

impl Relation {
    /// The rows for which all `conjuncts` hold.
    pub(crate) fn filter(self, conjuncts: Vec<Scalar>) -> Relation {
        if conjuncts.is_empty() || self.is_empty() {
            return self;
        }
        recurse(|| self.index_for(&conjuncts).unwrap_or_else(|| self.push_down(conjuncts)))
    }

    pub(crate) fn join(self, kind: JoinKind, right: Relation, conjuncts: Vec<Scalar>) -> Relation {
        match kind {
            JoinKind::Inner if self.is_unit() => right.filter(conjuncts),
            JoinKind::Inner => self.pair(kind, right, Vec::new()).filter(conjuncts),
            JoinKind::Left => {
                let (inner, rest) = conjuncts.into_iter().partition(|conjunct| is_apart(conjunct, &self));
                self.pair(kind, right.filter(inner), rest)
            }
            JoinKind::Full => self.pair(kind, right, conjuncts),
        }
    }

    /// Joins the items of a FROM list, in an order in which WHERE links each to those before it if it can.
    pub(crate) fn product(mut items: Vec<Relation>, conjuncts: Vec<Scalar>) -> Relation {
        let in_order = items.iter().any(|item| items.iter().any(|other| item.depends_on(other)));
        let mut joined = Relation::unit();
        while !items.is_empty() {
            let links = |item: &Relation, conjunct: &Scalar| conjunct.reads(&joined) && conjunct.reads(item);
            let linked = items.iter().position(|item| !in_order && conjuncts.iter().any(|each| links(item, each)));
            joined = joined.join(JoinKind::Inner, items.remove(linked.unwrap_or(0)), Vec::new());
        }
        joined.filter(conjuncts)
    }

    /// Whether it is lateral to `other`.
    pub(crate) fn depends_on(&self, other: &Relation) -> bool {
        self.free().iter().any(|&id| other.has(id))
    }

    fn is_empty(&self) -> bool {
        matches!(self.node(), Node::Values(rows) if rows.is_empty())
    }

    /// Catalog queries join many tables that never have rows, so those joins are settled here.
    fn pair(self, kind: JoinKind, right: Relation, conjuncts: Vec<Scalar>) -> Relation {
        let attributes = [self.attributes(), right.attributes()].concat();
        match (kind, self.is_empty(), right.is_empty()) {
            (JoinKind::Inner | JoinKind::Left, true, _) | (JoinKind::Inner, _, true) => Relation::empty(attributes),
            (JoinKind::Left, _, true) => {
                self.extend(right.attributes().iter().map(|&absent| (absent, Scalar::null(absent.ty))).collect())
            }
            _ => Relation::new(Node::Join { kind, left: self, right, conjuncts: guards_first(conjuncts) }, attributes),
        }
    }

    fn push_down(&self, conjuncts: Vec<Scalar>) -> Relation {
        let attributes = self.attributes().to_vec();
        match self.node().clone() {
            Node::Messages { table, per_consumer, conjuncts: earlier } => {
                let conjuncts = guards_first([earlier, conjuncts].concat());
                Relation::new(Node::Messages { table, per_consumer, conjuncts }, attributes)
            }
            Node::Filter { input, conjuncts: earlier } => input.filter([earlier, conjuncts].concat()),
            Node::Sort { input, keys } => input.filter(conjuncts).sort(keys),
            Node::Extend { input, scalars } if !scalars.iter().any(Scalar::is_volatile) => {
                let reads_added =
                    |conjunct: &Scalar| conjunct.columns().iter().any(|&id| self.has(id) && !input.has(id));
                let (above, below) = conjuncts.into_iter().partition(reads_added);
                Relation::new(Node::Extend { input: input.filter(below), scalars }, attributes).keep(above)
            }
            Node::Join { kind: JoinKind::Inner, left, right, conjuncts: earlier } => {
                let (for_left, rest): (_, Vec<_>) = conjuncts.into_iter().partition(|each| is_apart(each, &right));
                let (for_right, both) = rest.into_iter().partition(|each| is_apart(each, &left));
                left.filter(for_left).pair(JoinKind::Inner, right.filter(for_right), [earlier, both].concat())
            }
            Node::Join { kind: JoinKind::Left, left, right, conjuncts: on } => {
                let (for_left, above) = conjuncts.into_iter().partition(|each| is_apart(each, &right));
                left.filter(for_left).pair(JoinKind::Left, right, on).keep(above)
            }
            _ => self.clone().keep(conjuncts),
        }
    }

    fn keep(self, conjuncts: Vec<Scalar>) -> Relation {
        if conjuncts.is_empty() {
            return self;
        }
        self.wrap(|input| Node::Filter { input, conjuncts: guards_first(conjuncts) })
    }

    /// A correlated subquery runs once for each outer row. If only its conditions are correlated, the rest is read once
    /// and indexed, so that the whole takes linear time.
    fn index_for(&self, conjuncts: &[Scalar]) -> Option<Relation> {
        let is_local = |scalar: &Scalar| scalar.columns().iter().all(|&id| self.has(id));
        if !self.free().is_empty() || self.traits().has(Traits::VOLATILE) || conjuncts.iter().all(is_local) {
            return None;
        }
        let (mut before, mut keys, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for conjunct in conjuncts {
            // An inner key is computed for every row, so it must not be one that an earlier condition guards.
            let is_inner = |side: &Scalar| {
                is_local(side) && side.reads(self) && (after.is_empty() || !side.traits().has(Traits::FALLIBLE))
            };
            if is_local(conjunct) && !conjunct.is_volatile() && (after.is_empty() && keys.is_empty())
                || is_local(conjunct) && !conjunct.traits().has(Traits::FALLIBLE)
            {
                before.push(conjunct.clone());
            } else if let Some(key) = conjunct.equates(is_inner, |side| !side.reads(self)) {
                keys.push(key);
            } else {
                after.push(conjunct.clone());
            }
        }
        let is_indexed = keys
            .iter()
            .any(|(inner, _)| matches!(self.field(inner), Some(MessageField::Id | MessageField::Correlation)));
        let direct =
            is_indexed.then(|| self.push_down(conjuncts.iter().filter(|it| !after.contains(it)).cloned().collect()));
        let input = self.clone().filter(before);
        let is_product = matches!(input.node(), Node::Join { conjuncts, .. } if conjuncts.is_empty());
        (!is_product).then(|| input.wrap(|input| Node::Lookup { input, keys, direct }).keep(after))
    }

    /// What a scalar shows of a message, if it is a bare column of this queue table or view.
    pub(crate) fn field(&self, scalar: &Scalar) -> Option<MessageField> {
        let Node::Messages { per_consumer, .. } = self.node() else { return None };
        let id = scalar.as_column()?;
        let position = self.attributes().iter().position(|attribute| attribute.id == id)?;
        Some(messages::columns(*per_consumer)[position].2)
    }
}

/// Whether a condition can be decided with no row of `relation`.
fn is_apart(conjunct: &Scalar, relation: &Relation) -> bool {
    !conjunct.reads(relation) && !conjunct.is_volatile()
}
