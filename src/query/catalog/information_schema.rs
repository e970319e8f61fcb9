//! The views of `information_schema`, with the columns that can have a value in pgaq and those that tools ask for.

use pgaq_storage::Access;
use pgaq_values::{Result, Type};

use super::directory::{CatalogRelation, relations_among, schemas};
use super::procedures::{self, Procedure};
use super::{INFORMATION_SCHEMA, PG_CATALOG};
use crate::context::QueryContext;
use crate::tree::system_table::{SystemRow, SystemRows, SystemTable, WantedKeys, collected, record};

pub(super) fn tables() -> Vec<SystemTable> {
    let views = [
        SystemTable::view(
            "schemata",
            "catalog_name:name=postgres schema_name:name schema_owner:name=postgres default_character_set_catalog:name
             default_character_set_schema:name default_character_set_name:name sql_path:varchar",
        )
        .from(|cx| collected(schemas(cx).iter().map(|schema| record! { schema_name: &*schema.name }))),
        SystemTable::view(
            "tables",
            "table_catalog:name=postgres table_schema:name table_name:name table_type:varchar
             self_referencing_column_name:name reference_generation:varchar user_defined_type_catalog:name
             user_defined_type_schema:name user_defined_type_name:name is_insertable_into:varchar=NO
             is_typed:varchar=NO commit_action:varchar",
        )
        .keyed(&["table_name"], all_tables),
        SystemTable::view(
            "views",
            "table_catalog:name=postgres table_schema:name table_name:name view_definition:varchar
             check_option:varchar=NONE is_updatable:varchar=NO is_insertable_into:varchar=NO
             is_trigger_updatable:varchar=NO is_trigger_deletable:varchar=NO is_trigger_insertable_into:varchar=NO",
        )
        .keyed(&["table_name"], views),
        SystemTable::view(
            "table_privileges",
            "grantor:name grantee:name table_catalog:name=postgres table_schema:name table_name:name
             privilege_type:varchar=SELECT is_grantable:varchar=NO with_hierarchy:varchar=NO",
        )
        .keyed(&["table_name"], privileges),
        SystemTable::view("columns", COLUMNS).keyed(&["table_name"], columns),
        SystemTable::view("routines", ROUTINES).from(routines),
        SystemTable::view("parameters", PARAMETERS).from(parameters),
    ];
    let empty = EMPTY.iter().map(|&(name, columns)| SystemTable::view(name, columns));
    views.into_iter().chain(empty).map(|view| view.in_schema(INFORMATION_SCHEMA)).collect()
}

const COLUMNS: &str = "
    table_catalog:name=postgres table_schema:name table_name:name column_name:name ordinal_position:int4
    column_default:varchar is_nullable:varchar=YES data_type:varchar character_maximum_length:int4
    character_octet_length:int4 numeric_precision:int4 numeric_precision_radix:int4 numeric_scale:int4
    datetime_precision:int4 interval_type:varchar interval_precision:int4 character_set_catalog:name
    character_set_schema:name character_set_name:name collation_catalog:name collation_schema:name collation_name:name
    domain_catalog:name domain_schema:name domain_name:name udt_catalog:name=postgres udt_schema:name=pg_catalog
    udt_name:name scope_catalog:name scope_schema:name scope_name:name maximum_cardinality:int4 dtd_identifier:name
    is_self_referencing:varchar=NO is_identity:varchar=NO identity_generation:varchar identity_start:varchar
    identity_increment:varchar identity_maximum:varchar identity_minimum:varchar identity_cycle:varchar=NO
    is_generated:varchar=NEVER generation_expression:varchar is_updatable:varchar=NO";

const ROUTINES: &str = "
    specific_catalog:name=postgres specific_schema:name specific_name:name routine_catalog:name=postgres
    routine_schema:name routine_name:name routine_type:varchar data_type:varchar type_udt_catalog:name
    type_udt_schema:name type_udt_name:name routine_body:varchar=EXTERNAL routine_definition:varchar
    external_name:varchar external_language:varchar=INTERNAL parameter_style:varchar=GENERAL
    is_deterministic:varchar=NO sql_data_access:varchar=MODIFIES security_type:varchar=INVOKER";

const PARAMETERS: &str = "
    specific_catalog:name=postgres specific_schema:name specific_name:name ordinal_position:int4 parameter_mode:varchar
    is_result:varchar=NO as_locator:varchar=NO parameter_name:name data_type:varchar character_maximum_length:int4
    numeric_precision:int4 numeric_scale:int4 udt_catalog:name=postgres udt_schema:name=pg_catalog udt_name:name
    parameter_default:varchar";

/// Queue tables have no constraints, and there are no sequences or triggers.
#[rustfmt::skip]
const EMPTY: &[(&str, &str)] = &[
    ("constraint_column_usage",
     "table_catalog:name table_schema:name table_name:name column_name:name constraint_catalog:name
      constraint_schema:name constraint_name:name"),
    ("key_column_usage",
     "constraint_catalog:name constraint_schema:name constraint_name:name table_catalog:name table_schema:name
      table_name:name column_name:name ordinal_position:int4 position_in_unique_constraint:int4"),
    ("referential_constraints",
     "constraint_catalog:name constraint_schema:name constraint_name:name unique_constraint_catalog:name
      unique_constraint_schema:name unique_constraint_name:name match_option:varchar update_rule:varchar
      delete_rule:varchar"),
    ("sequences", "sequence_catalog:name sequence_schema:name sequence_name:name data_type:varchar"),
    ("table_constraints",
     "constraint_catalog:name constraint_schema:name constraint_name:name table_catalog:name table_schema:name
      table_name:name constraint_type:varchar is_deferrable:varchar initially_deferred:varchar enforced:varchar
      nulls_distinct:varchar"),
    ("triggers",
     "trigger_catalog:name trigger_schema:name trigger_name:name event_manipulation:varchar event_object_catalog:name
      event_object_schema:name event_object_table:name action_statement:varchar action_timing:varchar"),
];

fn all_tables(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    collected(relations_among(cx, keys).iter().map(|relation| {
        let kind = if relation.is_view() { "VIEW" } else { "BASE TABLE" };
        record! { table_schema: relation.schema(), table_name: relation.name(), table_type: kind }
    }))
}

fn views(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    collected(relations_among(cx, keys).iter().filter(|relation| relation.is_view()).map(|view| {
        record! { table_schema: view.schema(), table_name: view.name(), view_definition: view.definition() }
    }))
}

/// Who may SELECT from each relation. The caller sees its own right, and others' only on the tables that it manages.
fn privileges(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    let (caller, engine) = (cx.access()?, cx.engine());
    let roles = engine.roles();
    let grantees: Vec<_> =
        roles.iter().filter(|role| !role.superuser).filter_map(|it| engine.access(&it.name)).collect();
    collected(relations_among(cx, keys).iter().flat_map(|relation| {
        let owner = relation.owner();
        let is_everyones = relation.is_everyones();
        let others =
            grantees.iter().filter(|it| !is_everyones && it.name() != owner && relation.is_readable(engine, it));
        let names = others.map(Access::name).filter(|&name| name == caller.name() || caller.manages(owner));
        let record = |grantee| {
            record! { grantor: owner, grantee: grantee, table_schema: relation.schema(), table_name: relation.name() }
        };
        names.chain([if is_everyones { "PUBLIC" } else { owner }]).map(record).collect::<Vec<_>>()
    }))
}

fn columns(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    Ok(Box::new(relations_among(cx, keys).into_iter().flat_map(|relation| {
        let columns = relation.columns().into_iter().zip(1..);
        columns.map(move |((name, ty), position)| column(&relation, name, ty, position))
    })))
}

fn column(relation: &CatalogRelation, name: &str, ty: Type, position: i32) -> SystemRow {
    let bits = match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => Some(i32::from(ty.typlen()) * 8),
        Type::Float4 => Some(f32::MANTISSA_DIGITS as i32),
        Type::Float8 => Some(f64::MANTISSA_DIGITS as i32),
        _ => None,
    };
    record! {
        table_schema: relation.schema(),
        table_name: relation.name(),
        column_name: name,
        ordinal_position: position,
        data_type: data_type(ty),
        numeric_precision: bits,
        numeric_precision_radix: bits.map(|_| 2),
        numeric_scale: ty.is_integer().then_some(0),
        datetime_precision: (ty == Type::Timestamptz).then_some(6),
        udt_name: ty.name(),
        dtd_identifier: position.to_string(),
    }
}

fn routines(cx: &QueryContext) -> Result<SystemRows> {
    collected(procedures::all(cx).iter().map(|procedure| {
        record! {
            specific_schema: &*procedure.schema,
            specific_name: specific_name(procedure),
            routine_schema: &*procedure.schema,
            routine_name: &*procedure.name,
            routine_type: if procedure.returns.is_some() { "FUNCTION" } else { "PROCEDURE" },
            data_type: procedure.returns.map(data_type),
            type_udt_catalog: procedure.returns.map(|_| super::DATABASE),
            type_udt_schema: procedure.returns.map(|_| PG_CATALOG),
            type_udt_name: procedure.returns.map(Type::name),
        }
    }))
}

fn parameters(cx: &QueryContext) -> Result<SystemRows> {
    collected(procedures::all(cx).iter().flat_map(|procedure| {
        procedure.parameters.iter().zip(1i32..).map(|(parameter, position)| {
            record! {
                specific_schema: &*procedure.schema,
                specific_name: specific_name(procedure),
                ordinal_position: position,
                parameter_mode: parameter.mode.keyword(),
                parameter_name: Some(&*parameter.name).filter(|name| !name.is_empty()),
                data_type: data_type(parameter.ty),
                udt_name: parameter.ty.name(),
                parameter_default: parameter.default.as_deref(),
            }
        })
    }))
}

fn specific_name(procedure: &Procedure) -> String {
    format!("{}_{}", procedure.name, procedure.oid)
}

fn data_type(ty: Type) -> &'static str {
    if ty.element().is_some() { "ARRAY" } else { ty.sql_name() }
}
