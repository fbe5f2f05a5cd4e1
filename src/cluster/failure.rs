//! Why a request did not succeed.

use std::error::Error;
use std::fmt::{self, Display};
use std::io;

use http::StatusCode;
use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::{Object, Status, StatusCause};
use crate::yaml::path::items;

pub type Answer<T> = Result<T, Failure>;

pub(super) const WITHOUT_CONNECTION: &str = "if Helm itself can connect, deploy with plain `helm` and \
    `--post-renderer becalm` (on Helm 4, after `becalm setup`); generated values then rotate";

#[derive(Clone, Debug)]
pub enum Failure {
    /// There was no answer.
    Unreachable(String),
    /// What came back is not what an API server answers.
    Unreadable(String),
    /// becalm could not put the request together, so nothing was sent.
    NotSent(String),
    /// After a signal, becalm stopped waiting for the answer.
    Interrupted,
    Status(StatusCode, Status),
}

/// The innermost cause. The client's own word on a credential plugin quotes its environment and its output.
pub(super) fn cause_of(error: &(dyn Error + 'static)) -> String {
    let causes = || std::iter::successors(Some(error), |error| (*error).source());
    if causes().any(|cause| cause.is::<kube::client::AuthError>()) {
        return "the kubeconfig's credentials or its credential plugin cannot be used".into();
    }
    causes().last().map(ToString::to_string).unwrap_or_default()
}

/// Whether a connection was there, and broke off.
pub(super) fn is_dropped(error: &(dyn Error + 'static)) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    std::iter::successors(Some(error), |error| (*error).source()).any(|cause| {
        if let Some(error) = cause.downcast_ref::<hyper::Error>() {
            return error.is_incomplete_message() || error.is_canceled();
        }
        let mut error = cause.downcast_ref::<io::Error>();
        // A failed TLS handshake comes wrapped in a second I/O error, which `source` passes over.
        if let Some(inner) = error.and_then(|outer| outer.get_ref()?.downcast_ref()) {
            error = Some(inner);
        }
        error.is_some_and(|it| {
            [
                BrokenPipe,
                ConnectionAborted,
                ConnectionReset,
                UnexpectedEof,
            ]
            .contains(&it.kind())
        })
    })
}

impl Failure {
    pub(super) fn not_sent(error: impl Display) -> Self {
        Self::NotSent(error.to_string())
    }

    pub(super) fn refused(code: StatusCode, status: &Value) -> Self {
        let causes = items(&status["details"]["causes"])
            .map(|cause| StatusCause::new(cause.text("field"), cause.text("message")));
        let message = status["message"]
            .as_str()
            .map_or_else(|| code.to_string(), String::from);
        Self::Status(
            code,
            Status {
                message,
                causes: causes.collect(),
                conflict: code == StatusCode::CONFLICT,
            },
        )
    }

    pub fn code(&self) -> Option<StatusCode> {
        if let Self::Status(code, _) = self {
            Some(*code)
        } else {
            None
        }
    }

    /// The object, its namespace or its kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(StatusCode::NOT_FOUND)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(StatusCode::CONFLICT)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(StatusCode::FORBIDDEN)
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(out, "the cluster is unreachable: {cause}"),
            Self::Unreadable(cause) => write!(out, "cannot read the cluster's answer: {cause}"),
            Self::NotSent(cause) => write!(out, "cannot make a request to the cluster: {cause}"),
            Self::Interrupted => out.write_str("interrupted while the cluster did not answer"),
            Self::Status(_, status) => out.write_str(&status.message),
        }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::refused(
                StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                &serde_json::json!(status),
            ),
            // The parser's message may quote a Secret.
            kube::Error::SerdeError(_) => Self::Unreadable("it is no event of a watch".into()),
            other => Self::Unreachable(cause_of(&other)),
        }
    }
}

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Self {
        let error = Self::new(failure.to_string());
        match failure {
            Failure::Unreachable(_) | Failure::Unreadable(_) => error.hint(WITHOUT_CONNECTION),
            Failure::NotSent(_) | Failure::Interrupted | Failure::Status(..) => error,
        }
    }
}
