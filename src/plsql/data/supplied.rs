//! The records and collections that every block knows without declaring them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use pgaq_values::{Formatting, Type};

use super::{CollectionType, Datum, RecordField, RecordOrigin, RecordType, Ty, jms};
use crate::packages::{self, DataType, Parameter};

pub static KEY_LIST: LazyLock<Arc<CollectionType>> = LazyLock::new(|| CollectionType::list("json_key_list", Ty::TEXT));

static OTHERS: LazyLock<[Ty; 8]> = LazyLock::new(|| {
    let list = |name, element| Ty::Collection(CollectionType::list(name, element));
    [
        Ty::Record(jms::MESSAGE.clone()),
        Ty::Record(jms::HEADER.clone()),
        Ty::Record(jms::PROPERTY.clone()),
        Ty::Collection(jms::PROPERTIES.clone()),
        list("sys.aq$_jms_text_messages", Ty::Record(jms::MESSAGE.clone())),
        Ty::Collection(KEY_LIST.clone()),
        list("sys.odcivarchar2list", Ty::TEXT),
        list("sys.odcinumberlist", Ty::Number),
    ]
});

/// `name` is in lower case.
pub fn find(name: &str) -> Option<Ty> {
    let is_named = |ty: &&Ty| ty.name().trim_start_matches("sys.") == name.trim_start_matches("sys.");
    packages::find_type(name).map(import).or_else(|| OTHERS.iter().find(is_named).cloned())
}

/// A type of the packages. Each is made once, since types are told apart by their address.
pub fn import(ty: DataType) -> Ty {
    static IMPORTED: LazyLock<Mutex<HashMap<&str, Ty>>> = LazyLock::new(Mutex::default);
    let once = |name: &'static str, make: &dyn Fn() -> Ty| {
        let known = IMPORTED.lock().get(name).cloned();
        known.unwrap_or_else(|| {
            let made = make();
            IMPORTED.lock().entry(name).or_insert(made).clone()
        })
    };
    match ty {
        DataType::Record(record) => once(record.name, &|| {
            Ty::Record(RecordType::new(record.name, RecordOrigin::Declared, record.fields.iter().map(field).collect()))
        }),
        DataType::List(list) => once(list.name, &|| {
            let make = if list.indexed { CollectionType::indexed } else { CollectionType::list };
            Ty::Collection(make(list.name, import(list.element)))
        }),
        DataType::Payload | DataType::Sql(Type::Bytea) => Ty::RAW,
        DataType::Sql(Type::Int4) => Ty::INTEGER,
        DataType::Sql(Type::Float8) => Ty::Seconds,
        DataType::Sql(Type::Bool) => Ty::Bool,
        // The manual declares enqueue_time a DATE, and scripts subtract it from SYSDATE.
        DataType::Sql(Type::Timestamptz) => Ty::Date,
        DataType::Sql(Type::Text) => Ty::TEXT,
        DataType::Sql(_) => Ty::Any,
    }
}

fn field(field: &Parameter) -> RecordField {
    let ty = match (import(field.ty), field.max_length) {
        (Ty::Text { .. }, Some(max)) => Ty::Text { max, in_characters: true, padded: false },
        (ty, _) => ty,
    };
    let initial = match ty {
        Ty::Collection(_) => ty.initial(),
        _ => Datum::from_value(&field.default_value(), &Formatting::DEFAULT).unwrap_or_default(),
    };
    RecordField { initial, ..RecordField::new(field.name, ty) }
}
