//! The tables of `pg_catalog` that list the database, its schemas, relations, columns and roles.

use pgaq_values::Result;

use super::directory::{relations, relations_among, role_oid, schema_oid, schemas};
use super::types::TypeStorage;
use super::{DATABASE, oid, procedures};
use crate::context::QueryContext;
use crate::tree::system_table::{SystemRows, SystemTable, WantedKeys, collected, record};

pub(super) fn tables() -> Vec<SystemTable> {
    let mut tables = database_tables();
    tables.extend(relation_tables());
    tables.extend(role_tables());
    tables
}

/// `daticulocale` and `colliculocale` left PostgreSQL in version 17, but an older psql still asks for them.
fn database_tables() -> Vec<SystemTable> {
    vec![
        SystemTable::table(
            1262,
            "pg_database",
            "oid:oid datname:name datdba:oid=10 encoding:int4=6 datlocprovider:char=c datistemplate:bool
             datallowconn:bool=t dathasloginevt:bool datconnlimit:int4=-1 datfrozenxid:xid=0 datminmxid:xid=0
             dattablespace:oid datcollate=C datctype=C datlocale daticulocale daticurules datcollversion datacl:text[]",
        )
        .from(|_| {
            collected([record! { oid: oid::DATABASE, datname: DATABASE, dattablespace: oid::DEFAULT_TABLESPACE }])
        }),
        SystemTable::table(
            1213,
            "pg_tablespace",
            "oid:oid spcname:name spcowner:oid=10 spcacl:text[] spcoptions:text[]",
        )
        .from(|_| collected([record! { oid: oid::DEFAULT_TABLESPACE, spcname: "pg_default" }])),
        SystemTable::table(oid::PG_NAMESPACE, "pg_namespace", "oid:oid nspname:name nspowner:oid=10 nspacl:text[]")
            .from(|cx| collected(schemas(cx).iter().map(|schema| record! { oid: schema.oid, nspname: &*schema.name }))),
        SystemTable::table(
            3456,
            "pg_collation",
            "oid:oid collname:name collnamespace:oid=11 collowner:oid=10 collprovider:char collisdeterministic:bool=t
             collencoding:int4=-1 collcollate collctype colllocale colliculocale collicurules collversion",
        )
        .from(|_| {
            collected([
                record! { oid: oid::DEFAULT_COLLATION, collname: "default", collprovider: "d" },
                record! { oid: oid::C_COLLATION, collname: "C", collprovider: "c", collcollate: "C", collctype: "C" },
            ])
        }),
        SystemTable::table(2609, "pg_description", "objoid:oid classoid:oid objsubid:int4=0 description")
            .from(descriptions),
    ]
}

fn relation_tables() -> Vec<SystemTable> {
    vec![
        SystemTable::table(
            oid::PG_CLASS,
            "pg_class",
            "oid:oid relname:name relnamespace:oid reltype:oid reloftype:oid relowner:oid relam:oid relfilenode:oid
             reltablespace:oid relpages:int4=0 reltuples:float4=-1 relallvisible:int4=0 reltoastrelid:oid
             relhasindex:bool relisshared:bool relpersistence:char=p relkind:char relnatts:int2 relchecks:int2=0
             relhasrules:bool relhastriggers:bool relhassubclass:bool relrowsecurity:bool relforcerowsecurity:bool
             relispopulated:bool=t relreplident:char=d relispartition:bool relrewrite:oid relfrozenxid:xid=0
             relminmxid:xid=0 relacl:text[] reloptions:text[] relpartbound",
        )
        .keyed(&["relname", "oid"], classes),
        SystemTable::table(
            1249,
            "pg_attribute",
            "attrelid:oid attname:name atttypid:oid attlen:int2 attnum:int2 attcacheoff:int4=-1 atttypmod:int4=-1
             attndims:int2 attbyval:bool attalign:char attstorage:char attcompression:char attnotnull:bool
             atthasdef:bool atthasmissing:bool attidentity:char attgenerated:char attisdropped:bool attislocal:bool=t
             attinhcount:int2=0 attcollation:oid attstattarget:int2 attacl:text[] attoptions:text[]
             attfdwoptions:text[] attmissingval:text[]",
        )
        .keyed(&["attrelid"], attributes),
        SystemTable::view(
            "pg_tables",
            "schemaname:name tablename:name tableowner:name tablespace:name hasindexes:bool hasrules:bool
             hastriggers:bool rowsecurity:bool",
        )
        .keyed(&["tablename"], |cx, keys| {
            let tables = relations_among(cx, keys).into_iter().filter(|relation| !relation.is_view());
            collected(tables.map(|t| record! { schemaname: t.schema(), tablename: t.name(), tableowner: t.owner() }))
        }),
        SystemTable::view("pg_views", "schemaname:name viewname:name viewowner:name definition").keyed(
            &["viewname"],
            |cx, keys| {
                collected(relations_among(cx, keys).iter().filter(|relation| relation.is_view()).map(|view| {
                    record! {
                        schemaname: view.schema(),
                        viewname: view.name(),
                        viewowner: view.owner(),
                        definition: view.definition(),
                    }
                }))
            },
        ),
    ]
}

/// No relation shows a password's verifier, so `pg_authid` is absent.
fn role_tables() -> Vec<SystemTable> {
    vec![
        SystemTable::view(
            "pg_roles",
            "rolname:name rolsuper:bool rolinherit:bool=t rolcreaterole:bool rolcreatedb:bool rolcanlogin:bool
             rolreplication:bool rolconnlimit:int4=-1 rolpassword=******** rolvaliduntil:timestamptz
             rolbypassrls:bool rolconfig:text[] oid:oid",
        )
        .from(|cx| {
            collected(cx.engine().roles().iter().map(|role| {
                record! {
                    oid: role_oid(&role.name),
                    rolname: &*role.name,
                    rolsuper: role.superuser,
                    rolcanlogin: role.verifier.is_some(),
                }
            }))
        }),
        SystemTable::view(
            "pg_user",
            "usename:name usesysid:oid usecreatedb:bool usesuper:bool userepl:bool usebypassrls:bool passwd=********
             valuntil:timestamptz useconfig:text[]",
        )
        .from(|cx| {
            collected(cx.engine().roles().iter().filter(|role| role.verifier.is_some()).map(|role| {
                record! { usesysid: role_oid(&role.name), usename: &*role.name, usesuper: role.superuser }
            }))
        }),
    ]
}

fn classes(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    collected(relations_among(cx, keys).iter().map(|relation| {
        record! {
            oid: relation.oid(),
            relname: relation.name(),
            relnamespace: schema_oid(cx, relation.schema()),
            relowner: role_oid(relation.owner()),
            relkind: if relation.is_view() { "v" } else { "r" },
            relnatts: relation.columns().len() as i16,
        }
    }))
}

fn attributes(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    Ok(Box::new(relations_among(cx, keys).into_iter().flat_map(|relation| {
        relation.columns().into_iter().zip(1i16..).map(move |((name, ty), number)| {
            let layout = TypeStorage::of(ty);
            record! {
                attrelid: relation.oid(),
                attname: name,
                atttypid: ty.oid(),
                attlen: ty.typlen(),
                attnum: number,
                attndims: i16::from(ty.element().is_some()),
                attbyval: layout.by_value,
                attalign: layout.align,
                attstorage: layout.storage,
                attcollation: layout.collation,
            }
        })
    })))
}

fn descriptions(cx: &QueryContext) -> Result<SystemRows> {
    let schemas = schemas(cx).iter().map(|schema| (schema.oid, oid::PG_NAMESPACE, Some(schema.comment)));
    let relations = relations(cx).iter().map(|(&object, relation)| (object, oid::PG_CLASS, relation.comment()));
    let routines = procedures::all(cx).iter().map(|routine| (routine.oid, oid::PG_PROC, routine.comment.as_deref()));
    collected(schemas.chain(relations).chain(routines).filter_map(|(object, class, comment)| {
        Some(record! { objoid: object, classoid: class, description: comment? })
    }))
}
