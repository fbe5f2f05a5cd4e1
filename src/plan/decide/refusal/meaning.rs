//! What the server's "no" to a dry run means. It goes by status codes, and reads a message only to tell apart causes that
//! share one.

use http::StatusCode;
use serde_json::Value;

use crate::k8s::{Kind, Object, Status, StatusCause, immutable, service};
use crate::plan::model::answers::{DeadEnd, Doubt};
use crate::plan::update::prerequisites::Prerequisites;

/// What the server's "no" to a dry run means for Helm's real request.
#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// Nothing can be told from it.
    Unchecked(Doubt),
    /// The server cannot read the object as one of its kind.
    Malformed,
    /// Other field managers own some of the fields.
    Conflict,
    Refused,
    DeadEnd(DeadEnd),
    /// Admission and RBAC both answer 403. Which it was takes another question.
    Forbidden,
}

/// `live` is `None` if the object is to be created.
pub fn classify(
    sent: &Value,
    live: Option<&Value>,
    code: StatusCode,
    status: &Status,
    prerequisites: &Prerequisites,
) -> Meaning {
    let is_rbac = sent.group().starts_with("rbac.");
    // Rules about roles come before validation, so the server may not get as far as saying this.
    let changes_role = live.is_some_and(|live| immutable::changes_role(sent, live));
    if code == StatusCode::CONFLICT && live.is_some() && !status.causes.is_empty() {
        return Meaning::Conflict;
    }
    if is_malformed(code, status) && immutable::is_built_in(sent) {
        return Meaning::Malformed;
    }
    if !changes_role && let Some(doubt) = prerequisites.doubt(sent, live.is_none(), status) {
        return Meaning::Unchecked(doubt);
    }
    let no_verdict = Meaning::Unchecked(Doubt::Server(in_words(sent, code, status)));
    match code {
        _ if status.is_about_dry_run() => no_verdict,
        _ if is_malformed(code, status) => Meaning::Malformed,
        _ if status.needs_allocation() => Meaning::DeadEnd(DeadEnd::Allocated),
        _ if status.missing_namespace().is_some() => Meaning::DeadEnd(DeadEnd::NoNamespace),
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if changes_role => Meaning::Refused,
        StatusCode::FORBIDDEN if is_rbac && prerequisites.may_grant_rights_to(sent) => no_verdict,
        StatusCode::FORBIDDEN => Meaning::Forbidden,
        StatusCode::UNPROCESSABLE_ENTITY | StatusCode::BAD_REQUEST => Meaning::Refused,
        _ if code.is_client_error() && status.is_from_webhook() => Meaning::Refused,
        _ => no_verdict,
    }
}

/// What the server says about a Secret may quote it.
pub fn in_words(sent: &Value, code: StatusCode, status: &Status) -> String {
    if sent.known_kind() == Kind::Secret {
        code.to_string()
    } else {
        status.summary()
    }
}

fn is_malformed(code: StatusCode, status: &Status) -> bool {
    match code {
        StatusCode::BAD_REQUEST => !status.is_from_webhook() && !status.is_about_dry_run(),
        StatusCode::INTERNAL_SERVER_ERROR => status.is_about_schema(),
        _ => false,
    }
}

/// The server accepts an update that no longer states `clusterIP: None`, and keeps the Service headless.
pub fn stays_headless(stored: &Value, sent: &Value, result: &Value) -> Option<Status> {
    let is_dropped = service::is_headless(stored) && !service::is_headless(sent);
    (is_dropped && service::is_headless(result)).then(|| Status {
        causes: vec![StatusCause::new("spec.clusterIP", "field is immutable")],
        ..Status::default()
    })
}
