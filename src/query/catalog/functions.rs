//! The functions that clients call while they read the catalog.

use pgaq_values::Type::{Bool, Char, Int4, Int8, Name, NameArray, Oid, Regclass, Text};
use pgaq_values::{Result, Type, Value, cast};

use super::directory::{CatalogRelation, is_visible, relations, role_name, schemas};
use super::procedures::{self, Procedure};
use super::{DATABASE, PG_CATALOG, PUBLIC, keywords, names, privileges};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;
use crate::tree::scalar::Traits;

/// PostgreSQL's number for UTF8.
const UTF8: i32 = 6;

/// Functions that are NULL for every object that pgaq has: it has no indexes, constraints, rules, triggers, defaults,
/// sequences or partitions, and does not know how much of its store one table takes.
const ALWAYS_NULL: &[(&str, &[&[Type]], Type)] = &[
    ("col_description", &[&[Oid, Int4]], Text),
    ("shobj_description", &[&[Oid, Name]], Text),
    ("pg_get_constraintdef", &[&[Oid], &[Oid, Bool]], Text),
    ("pg_get_expr", &[&[Text, Oid], &[Text, Oid, Bool]], Text),
    ("pg_get_function_sqlbody", &[&[Oid]], Text),
    ("pg_get_indexdef", &[&[Oid], &[Oid, Int4, Bool]], Text),
    ("pg_get_partkeydef", &[&[Oid]], Text),
    ("pg_get_ruledef", &[&[Oid], &[Oid, Bool]], Text),
    ("pg_get_serial_sequence", &[&[Text, Text]], Text),
    ("pg_get_statisticsobjdef_columns", &[&[Oid]], Text),
    ("pg_get_triggerdef", &[&[Oid], &[Oid, Bool]], Text),
    ("pg_conversion_is_visible", &[&[Oid]], Bool),
    ("pg_opclass_is_visible", &[&[Oid]], Bool),
    ("pg_operator_is_visible", &[&[Oid]], Bool),
    ("pg_opfamily_is_visible", &[&[Oid]], Bool),
    ("pg_statistics_obj_is_visible", &[&[Oid]], Bool),
    ("pg_ts_config_is_visible", &[&[Oid]], Bool),
    ("pg_ts_dict_is_visible", &[&[Oid]], Bool),
    ("pg_ts_parser_is_visible", &[&[Oid]], Bool),
    ("pg_ts_template_is_visible", &[&[Oid]], Bool),
    ("pg_stat_get_numscans", &[&[Oid]], Int8),
    ("pg_database_size", &[&[Name], &[Oid]], Int8),
    ("pg_tablespace_size", &[&[Name], &[Oid]], Int8),
    ("pg_indexes_size", &[&[Regclass]], Int8),
    ("pg_relation_size", &[&[Regclass]], Int8),
    ("pg_table_size", &[&[Regclass]], Int8),
    ("pg_total_relation_size", &[&[Regclass]], Int8),
];

const LOOK_UPS: [(&str, Type); 5] = [
    ("to_regclass", Regclass),
    ("to_regnamespace", Type::Regnamespace),
    ("to_regproc", Type::Regproc),
    ("to_regrole", Type::Regrole),
    ("to_regtype", Type::Regtype),
];

pub(super) fn functions() -> Vec<SqlFunction> {
    let always_null = ALWAYS_NULL.iter().flat_map(|&(name, overloads, returns)| {
        overloads.iter().map(move |parameters| constant(name, parameters, returns, Value::Null))
    });
    let look_ups =
        LOOK_UPS.map(|(name, ty)| {
            SqlFunction::new(name, &[Text], ty, move |cx, arguments| {
                Ok(names::look_up(cx, ty, text(&arguments[0]))?.into())
            })
        });
    let groups = [of_server(), of_objects(), listing(), privileges::functions()];
    groups.into_iter().flatten().chain(always_null).chain(look_ups).map(|it| it.with(Traits::CATALOG)).collect()
}

fn of_server() -> Vec<SqlFunction> {
    vec![
        SqlFunction::new("version", &[], Text, |cx, _| {
            let reported = cx.environment().activity.setting("server_version").unwrap_or_default();
            let number = reported.split(' ').next().unwrap_or_default();
            Ok(format!("PostgreSQL {number} (pgaq {})", env!("CARGO_PKG_VERSION")).into())
        }),
        constant("current_database", &[], Name, DATABASE),
        constant("current_schema", &[], Name, PUBLIC),
        SqlFunction::new("current_schemas", &[Bool], NameArray, |_, arguments| {
            let implicit = (arguments[0] == Value::Bool(true)).then_some(PG_CATALOG);
            Ok(Value::Array(implicit.into_iter().chain([PUBLIC]).map(Value::from).collect()))
        }),
        SqlFunction::new("pg_client_encoding", &[], Name, |cx, _| {
            Ok(cx.environment().activity.setting("client_encoding").into())
        }),
        SqlFunction::new("pg_postmaster_start_time", &[], Type::Timestamptz, |cx, _| Ok(cx.server_start().into())),
        constant("pg_is_in_recovery", &[], Bool, false),
        constant("pg_my_temp_schema", &[], Oid, 0u32),
        constant("pg_is_other_temp_schema", &[Oid], Bool, false),
        constant("pg_tablespace_location", &[Oid], Text, ""),
        constant("getdatabaseencoding", &[], Name, "UTF8"),
        SqlFunction::new("pg_encoding_to_char", &[Int4], Name, |_, arguments| {
            Ok(if arguments[0] == Value::Int4(UTF8) { "UTF8" } else { "" }.into())
        }),
        SqlFunction::new("pg_char_to_encoding", &[Name], Int4, |_, arguments| {
            Ok(if text(&arguments[0]).eq_ignore_ascii_case("UTF8") { UTF8 } else { -1 }.into())
        }),
        SqlFunction::new("pg_size_pretty", &[Type::Numeric], Text, |cx, arguments| {
            Ok(cast(arguments[0].clone(), Int8, cx.formatting())?.as_i64().map(size_pretty).into())
        }),
    ]
}

fn of_objects() -> Vec<SqlFunction> {
    let view_definition = |relation: &CatalogRelation| relation.definition().into();
    vec![
        SqlFunction::new("format_type", &[Oid, Int4], Text, format_type).lenient(),
        SqlFunction::new("obj_description", &[Oid], Text, description),
        SqlFunction::new("obj_description", &[Oid, Name], Text, description),
        SqlFunction::new("pg_get_userbyid", &[Oid], Name, |cx, arguments| {
            let role = oid(&arguments[0]);
            Ok(role_name(cx, role).unwrap_or_else(|| format!("unknown (OID={role})")).into())
        }),
        SqlFunction::new("pg_type_is_visible", &[Oid], Bool, |_, arguments| {
            Ok(type_of(&arguments[0]).map(|_| true).into())
        }),
        constant("pg_collation_is_visible", &[Oid], Bool, true),
        of_relation("pg_table_is_visible", &[Oid], Bool, |relation| is_visible(relation.schema()).into()),
        of_relation("pg_relation_is_publishable", &[Regclass], Bool, |_| false.into()),
        of_relation("pg_get_viewdef", &[Oid], Text, view_definition),
        of_relation("pg_get_viewdef", &[Oid, Bool], Text, view_definition),
        of_procedure("pg_function_is_visible", Bool, |procedure| is_visible(&procedure.schema).into()),
        of_procedure("pg_get_function_arguments", Text, |procedure| procedure.arguments(true).into()),
        of_procedure("pg_get_function_identity_arguments", Text, |procedure| procedure.arguments(false).into()),
        of_procedure("pg_get_function_result", Text, |procedure| procedure.returns.map(Type::sql_name).into()),
        of_procedure("pg_get_functiondef", Text, |procedure| procedure.definition().into()),
    ]
}

fn listing() -> Vec<SqlFunction> {
    let extension = [("name", Name), ("default_version", Text), ("comment", Text)];
    let partition = [("relid", Regclass), ("parentrelid", Regclass), ("isleaf", Bool), ("level", Int4)];
    let option = [("option_name", Text), ("option_value", Text)];
    vec![
        SqlFunction::table("pg_get_keywords", &[], &[("word", Text), ("catcode", Char), ("catdesc", Text)], |_, _| {
            Ok(keywords::keywords().map(|row| row.map(Value::from).into()).collect())
        }),
        SqlFunction::table("pg_available_extensions", &[], &extension, |_, _| Ok(Vec::new())),
        SqlFunction::table("pg_partition_tree", &[Regclass], &partition, |_, _| Ok(Vec::new())),
        SqlFunction::table("pg_options_to_table", &[Type::TextArray], &option, |_, arguments| {
            let Value::Array(options) = &arguments[0] else { return Ok(Vec::new()) };
            let split = |option: &str| {
                option.split_once('=').map_or([Some(option), None], |(k, v)| [Some(k), Some(v)]).map(Value::from)
            };
            Ok(options.iter().map(|option| split(text(option)).into()).collect())
        }),
        SqlFunction::table("pg_partition_ancestors", &[Regclass], &[("relid", Regclass)], |_, _| Ok(Vec::new())),
    ]
}

fn constant(name: &'static str, parameters: &[Type], returns: Type, value: impl Into<Value>) -> SqlFunction {
    let value = value.into();
    SqlFunction::new(name, parameters, returns, move |_, _| Ok(value.clone()))
}

/// A function of the relation whose OID comes first, and NULL if there is none.
fn of_relation(
    name: &'static str,
    parameters: &[Type],
    returns: Type,
    fact: fn(&CatalogRelation) -> Value,
) -> SqlFunction {
    SqlFunction::new(name, parameters, returns, move |cx, arguments| {
        Ok(relations(cx).get(&oid(&arguments[0])).map(fact).into())
    })
}

fn of_procedure(name: &'static str, returns: Type, fact: fn(&Procedure) -> Value) -> SqlFunction {
    SqlFunction::new(name, &[Oid], returns, move |cx, arguments| {
        Ok(procedures::find(cx, oid(&arguments[0])).map(fact).into())
    })
}

pub(super) fn oid(value: &Value) -> u32 {
    if let Value::Oid(oid) = *value { oid } else { 0 }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn type_of(value: &Value) -> Option<Type> {
    Some(oid(value)).filter(|&oid| oid != 0).and_then(Type::from_oid)
}

/// Schemas, relations and routines take their OIDs from separate ranges, so the catalog's name is not needed.
fn description(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let object = oid(&arguments[0]);
    let comment = (relations(cx).get(&object).and_then(CatalogRelation::comment))
        .or_else(|| procedures::find(cx, object)?.comment.as_deref())
        .or_else(|| schemas(cx).iter().find(|schema| schema.oid == object).map(|schema| schema.comment));
    Ok(comment.into())
}

fn format_type(_: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let Some(ty) = type_of(&arguments[0]) else {
        return Ok(match arguments[0] {
            Value::Null => Value::Null,
            Value::Oid(0) => "-".into(),
            _ => "???".into(),
        });
    };
    // The modifiers of text and numeric count a length word of four bytes.
    let modifier = arguments[1].as_i64().filter(|&modifier| modifier >= 0);
    let (scalar, brackets) = ty.element().map_or((ty, ""), |element| (element, "[]"));
    let name = match (scalar, modifier) {
        (Type::Varchar | Type::Bpchar, Some(length @ 4..)) => format!("{scalar}({})", length - 4),
        (Type::Numeric, Some(both @ 4..)) => format!("numeric({},{})", (both - 4) >> 16, (both - 4) & 0xffff),
        (Type::Time | Type::Timestamp | Type::Timestamptz, Some(digits)) => {
            scalar.sql_name().replacen(' ', &format!("({digits}) "), 1)
        }
        _ => scalar.to_string(),
    };
    Ok(format!("{name}{brackets}").into())
}

/// Uses the smallest unit in which the size stays under 10,240, rounding half away from zero.
fn size_pretty(bytes: i64) -> String {
    let sign = if bytes < 0 { "-" } else { "" };
    let sizes = ["bytes", "kB", "MB", "GB", "TB", "PB"]
        .into_iter()
        .zip((0..).step_by(10))
        .map(|(unit, shift)| ((bytes.unsigned_abs() + ((1u64 << shift) >> 1)) >> shift, unit));
    let (size, unit) = sizes.reduce(|best, next| if best.0 < 10_240 { best } else { next }).unwrap_or_default();
    format!("{sign}{size} {unit}")
}
