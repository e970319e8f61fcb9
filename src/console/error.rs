//! A refused request, as a status and a JSON body.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pgaq_values::Error;
use serde::Serialize;

#[derive(Serialize)]
pub struct HttpError {
    #[serde(skip)]
    status: StatusCode,
    message: String,
    hint: Option<String>,
    sqlstate: Option<&'static str>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> HttpError {
        HttpError { status, message: message.into(), hint: None, sqlstate: None }
    }

    pub fn bad_request(message: impl Into<String>) -> HttpError {
        HttpError::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn with_hint(self, hint: &str) -> HttpError {
        HttpError { hint: Some(hint.to_owned()), ..self }
    }

    pub fn is_unauthorized(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> HttpError {
        let status = match error.sqlstate() {
            "42501" => StatusCode::FORBIDDEN,
            code => match &code[..2] {
                "40" | "55" => StatusCode::CONFLICT,
                "53" | "57" => StatusCode::SERVICE_UNAVAILABLE,
                "58" | "XX" => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::BAD_REQUEST,
            },
        };
        let hint = error.hint().or(error.detail()).map(str::to_owned);
        HttpError { status, message: error.message().to_owned(), hint, sqlstate: Some(error.sqlstate()) }
    }
}

impl From<pgaq_storage::Error> for HttpError {
    fn from(error: pgaq_storage::Error) -> HttpError {
        Error::from(error).into()
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
