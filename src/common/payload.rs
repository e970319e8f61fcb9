//! What a queue table's payloads are, and the types that users define for them.
//!
//! Every type here is stored, so the order of its fields and variants is part of the format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PayloadType {
    Raw,
    Json,
    /// `SYS.AQ$_JMS_TEXT_MESSAGE`.
    JmsText,
    User(Arc<UserType>),
}

/// A type cannot change while something uses it, so each user of it is stored with a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserType {
    pub id: u64,
    pub name: Name,
    pub owner: String,
    pub shape: TypeShape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TypeShape {
    Object(Vec<Attribute>),
    Varray { limit: u32, element: AttributeType },
    Table { element: AttributeType },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// In lower case.
    pub name: String,
    pub ty: AttributeType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AttributeType {
    /// INTEGER is a precision of 38 and a scale of 0. A plain NUMBER has neither.
    Number {
        precision: Option<u8>,
        scale: Option<i8>,
    },
    /// A CLOB has no limit, and a CHAR is padded.
    Text {
        limit: Option<u32>,
        counts_chars: bool,
        padded: bool,
    },
    /// A BLOB has no limit.
    Raw {
        limit: Option<u32>,
    },
    Boolean,
    /// A day and a time in whole seconds, with no zone.
    Date,
    Timestamp {
        zoned: bool,
    },
    User(Arc<UserType>),
}

impl PayloadType {
    /// As dictionary views show it, but in lower case for a user's type.
    pub fn name(&self) -> &str {
        match self {
            PayloadType::Raw => "RAW",
            PayloadType::Json => "JSON",
            PayloadType::JmsText => "SYS.AQ$_JMS_TEXT_MESSAGE",
            PayloadType::User(ty) => &ty.name,
        }
    }

    pub fn user_type(&self) -> Option<&Arc<UserType>> {
        if let PayloadType::User(ty) = self { Some(ty) } else { None }
    }
}

impl TypeShape {
    /// The types that it names itself, once for each mention.
    pub fn uses(&self) -> Vec<&Arc<UserType>> {
        let types = match self {
            TypeShape::Object(attributes) => attributes.iter().map(|attribute| &attribute.ty).collect(),
            TypeShape::Varray { element, .. } | TypeShape::Table { element } => vec![element],
        };
        types.into_iter().filter_map(|ty| if let AttributeType::User(ty) = ty { Some(ty) } else { None }).collect()
    }

    /// How deep its types nest, and how many attributes it has with all of them spelled out.
    pub fn extent(&self) -> (usize, usize) {
        let own = if let TypeShape::Object(attributes) = self { attributes.len() } else { 1 };
        let nested = self.uses().into_iter().map(|ty| ty.shape.extent());
        nested.fold((1, own), |(depth, size), (inner_depth, inner)| (depth.max(inner_depth + 1), size + inner))
    }
}
