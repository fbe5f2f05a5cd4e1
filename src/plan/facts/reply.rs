//! Tells the server's verdict on an object from its having none.

use http::StatusCode;

use crate::cluster::{Answer, Failure};
use crate::k8s::Status;

/// These say that the server cannot answer now, and nothing about the object.
const NO_ANSWER: [StatusCode; 3] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::SERVICE_UNAVAILABLE,
];

/// The server's answer about an object.
pub(super) enum Reply<T> {
    Yes(T),
    No(StatusCode, Status),
}

/// A rejection is an answer about the object. A timeout or a busy server is none, and ends the preflight.
pub(super) fn reply<T>(answer: Answer<T>) -> Answer<Reply<T>> {
    match answer {
        Ok(result) => Ok(Reply::Yes(result)),
        Err(Failure::Status(code, status)) if !NO_ANSWER.contains(&code) => {
            Ok(Reply::No(code, status))
        }
        Err(failure) => Err(failure),
    }
}
