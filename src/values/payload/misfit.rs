//! Why a payload does not fit its type, and where in it.

use crate::text::excerpt;
use crate::{Error, Kind, json};

pub(super) struct Misfit {
    /// Such as `.lines[0].quantity`. Empty for the payload as a whole.
    path: String,
    /// Continues a sentence whose subject is the attribute.
    problem: String,
    hint: Option<String>,
    kind: Kind,
}

impl Misfit {
    pub fn new(problem: impl Into<String>) -> Misfit {
        Misfit { path: String::new(), problem: problem.into(), hint: None, kind: Kind::InvalidTextRepresentation }
    }

    pub fn past_limit(problem: String) -> Misfit {
        Misfit { kind: Kind::ProgramLimitExceeded, ..Misfit::new(problem) }
    }

    /// `json` is of another kind than the one wanted.
    pub fn expected(wanted: &str, json: &str) -> Misfit {
        let found = json::kind(json);
        let article = match found {
            "null" => "",
            "object" | "array" => "an ",
            _ => "a ",
        };
        Misfit::new(format!("must be {wanted}, not {article}{found}"))
    }

    pub fn syntax(cause: serde_json::Error) -> Misfit {
        Misfit::new(json::too_deep(&cause).unwrap_or_else(|| format!("is not valid JSON: {cause}")))
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Misfit {
        Misfit { hint: Some(hint.into()), ..self }
    }

    pub fn in_member(self, key: &str) -> Misfit {
        Misfit { path: format!(".{}{}", excerpt(key).escape_debug(), self.path), ..self }
    }

    pub fn in_element(self, index: usize) -> Misfit {
        Misfit { path: format!("[{index}]{}", self.path), ..self }
    }

    pub fn into_error(self, type_name: &str) -> Error {
        let subject = match self.path.strip_prefix('.') {
            Some(path) => format!("attribute \"{path}\""),
            None if self.path.is_empty() => "it".into(),
            None => format!("element \"{}\"", self.path),
        };
        let message = format!("the payload does not fit type {type_name}: {subject} {}", self.problem);
        let error = Error::new(self.kind, message);
        match self.hint {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}
