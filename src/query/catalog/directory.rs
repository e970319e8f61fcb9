//! The schemas, relations and roles that one statement sees, and their OIDs.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use pgaq_storage::{Access, Engine, QueueTable};
use pgaq_values::Type;

use super::procedures::Procedure;
use super::{AQ, BOOTSTRAP_ROLE, INFORMATION_SCHEMA, PG_CATALOG, PUBLIC, SystemTable, TABLES, oid};
use crate::context::QueryContext;
use crate::schema::messages::{self, MessageField};
use crate::schema::payload::PayloadForm;
use crate::tree::system_table::{WantedKeys, names};

/// Indexes that a statement builds on first use, so that a function called for each row of a catalog stays cheap.
#[derive(Default)]
pub(super) struct Directory {
    relations: OnceLock<BTreeMap<u32, CatalogRelation>>,
    pub(super) procedures: OnceLock<Vec<Procedure>>,
    schemas: OnceLock<Vec<Schema>>,
}

impl Directory {
    pub(super) fn of(cx: &QueryContext) -> &Directory {
        let directory = cx.directory.get_or_init(|| Box::new(Directory::default()));
        directory.downcast_ref().expect("nothing else is kept there")
    }
}

pub(super) struct Schema {
    pub oid: u32,
    pub name: String,
    pub comment: &'static str,
}

#[derive(Clone)]
pub(super) enum CatalogRelation {
    System(&'static SystemTable),
    QueueTable(Arc<QueueTable>),
    /// `aq$<queue_table>`
    ConsumerView(Arc<QueueTable>),
}

impl CatalogRelation {
    pub fn oid(&self) -> u32 {
        let of_table = |table: &QueueTable| {
            let pairs = (oid::FIRST_ROLE - oid::FIRST_QUEUE_TABLE) / 2;
            oid::FIRST_QUEUE_TABLE + 2 * (table.id % u64::from(pairs)) as u32
        };
        match self {
            CatalogRelation::System(table) => table.oid,
            CatalogRelation::QueueTable(table) => of_table(table),
            CatalogRelation::ConsumerView(table) => of_table(table) + 1,
        }
    }

    pub fn schema(&self) -> &'static str {
        match self {
            CatalogRelation::System(table) => table.schema,
            CatalogRelation::QueueTable(_) | CatalogRelation::ConsumerView(_) => PUBLIC,
        }
    }

    pub fn name(&self) -> String {
        match self {
            CatalogRelation::System(table) => table.name.to_owned(),
            CatalogRelation::QueueTable(table) => table.name.to_string(),
            CatalogRelation::ConsumerView(table) => format!("aq${}", table.name),
        }
    }

    pub fn is_view(&self) -> bool {
        match self {
            CatalogRelation::System(table) => table.is_view,
            CatalogRelation::QueueTable(_) => false,
            CatalogRelation::ConsumerView(_) => true,
        }
    }

    pub fn owner(&self) -> &str {
        match self {
            CatalogRelation::System(_) => BOOTSTRAP_ROLE,
            CatalogRelation::QueueTable(table) | CatalogRelation::ConsumerView(table) => &table.spec.owner,
        }
    }

    pub fn comment(&self) -> Option<&str> {
        match self {
            CatalogRelation::System(table) => table.comment,
            CatalogRelation::QueueTable(table) => table.spec.comment.as_deref(),
            CatalogRelation::ConsumerView(_) => Some("One row per message and consumer"),
        }
    }

    /// What stands for the query of a view, since none is written in SQL.
    pub fn definition(&self) -> Option<&'static str> {
        self.is_view().then_some("-- built into pgaq")
    }

    pub fn columns(&self) -> Vec<(&'static str, Type)> {
        match self {
            CatalogRelation::System(table) => table.columns(),
            CatalogRelation::QueueTable(table) | CatalogRelation::ConsumerView(table) => {
                let payload = PayloadForm::of_payload(&table.spec.payload_type).ty();
                let columns = messages::columns(self.is_view()).iter();
                columns
                    .map(|&(name, ty, field)| (name, if field == MessageField::Payload { payload } else { ty }))
                    .collect()
            }
        }
    }

    pub fn is_everyones(&self) -> bool {
        matches!(self, CatalogRelation::System(table) if !table.name.starts_with("dba_"))
    }

    pub fn is_readable(&self, engine: &Engine, access: &Access) -> bool {
        match self {
            CatalogRelation::System(_) => self.is_everyones() || access.manages_any(),
            CatalogRelation::QueueTable(table) | CatalogRelation::ConsumerView(table) => {
                engine.may_read_table(access, table)
            }
        }
    }
}

/// The built-in relations, and the others that the caller may read, by OID.
pub(super) fn relations(cx: &QueryContext) -> &BTreeMap<u32, CatalogRelation> {
    Directory::of(cx).relations.get_or_init(|| by_oid(cx, TABLES.iter(), cx.engine().tables()))
}

/// As [`relations`], but perhaps only those whose names or OIDs are among `keys`.
pub(super) fn relations_among(cx: &QueryContext, keys: WantedKeys<'_>) -> Vec<CatalogRelation> {
    let Some(keys) = keys else { return relations(cx).values().cloned().collect() };
    let names = names(keys);
    let built_in = TABLES.iter().filter(|table| names.contains(table.name));
    let tables = names.iter().filter_map(|name| Some(messages::find_queue_table(cx.engine(), None, name)?.0));
    let mut found = by_oid(cx, built_in, tables.collect());
    let oids = keys.iter().filter_map(|key| u32::try_from(key.as_i64()?).ok());
    found.extend(oids.filter_map(|oid| Some((oid, relations(cx).get(&oid)?.clone()))));
    found.into_values().collect()
}

fn by_oid(
    cx: &QueryContext,
    built_in: impl Iterator<Item = &'static SystemTable>,
    mut tables: Vec<Arc<QueueTable>>,
) -> BTreeMap<u32, CatalogRelation> {
    tables.retain(|table| cx.access().is_ok_and(|access| cx.engine().may_read_table(access, table)));
    let own = tables
        .into_iter()
        .flat_map(|table| [CatalogRelation::QueueTable(table.clone()), CatalogRelation::ConsumerView(table)]);
    built_in.map(CatalogRelation::System).chain(own).map(|relation| (relation.oid(), relation)).collect()
}

/// Finds a relation as a query would.
pub(super) fn relation_named(cx: &QueryContext, schema: Option<&str>, name: &str) -> Option<CatalogRelation> {
    if let Some(table) = super::table(schema, name) {
        return Some(CatalogRelation::System(table));
    }
    let (table, is_view) = messages::find_queue_table(cx.engine(), schema, name)?;
    Some(if is_view { CatalogRelation::ConsumerView(table) } else { CatalogRelation::QueueTable(table) })
}

/// The fixed schemas, then one for each package.
pub(super) fn schemas(cx: &QueryContext) -> &[Schema] {
    Directory::of(cx).schemas.get_or_init(|| {
        let mut packages: Vec<&str> =
            super::procedures::all(cx).iter().map(|routine| routine.schema.as_str()).collect();
        packages.retain(|&schema| schema != PG_CATALOG && schema != INFORMATION_SCHEMA);
        packages.sort_unstable();
        packages.dedup();
        let fixed = [
            (oid::PG_CATALOG, (PG_CATALOG, "System catalog and dictionary views")),
            (oid::PUBLIC, (PUBLIC, "Queue tables and their views")),
        ];
        let numbered = [(INFORMATION_SCHEMA, "The SQL standard's catalog"), (AQ, "Queue statistics")]
            .into_iter()
            .chain(packages.into_iter().map(|name| (name, "Package")));
        let all = fixed.into_iter().chain((oid::FIRST_SCHEMA..).zip(numbered));
        all.map(|(oid, (name, comment))| Schema { oid, name: name.to_owned(), comment }).collect()
    })
}

pub(super) fn schema_oid(cx: &QueryContext, name: &str) -> Option<u32> {
    schemas(cx).iter().find(|schema| schema.name == name).map(|schema| schema.oid)
}

/// Whether the objects of a schema are found without its name.
pub(super) fn is_visible(schema: &str) -> bool {
    schema == PG_CATALOG || schema == PUBLIC
}

/// Roles are stored by name, so the OID is a hash of it, which other roles coming and going cannot change.
pub(super) fn role_oid(name: &str) -> u32 {
    if name == BOOTSTRAP_ROLE {
        return oid::BOOTSTRAP_ROLE;
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    oid::FIRST_ROLE + (hasher.finish() % u64::from(oid::FIRST_ROLE)) as u32
}

pub(super) fn role_name(cx: &QueryContext, oid: u32) -> Option<String> {
    cx.engine().roles().into_iter().map(|role| role.name.clone()).find(|name| role_oid(name) == oid)
}
