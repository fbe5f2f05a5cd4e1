//! One watch of the objects of a kind.

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use tokio::task::AbortHandle;

use super::failure::{Answer, Failure};
use super::transport::Transport;
use crate::k8s::Object;

pub enum WatchEvent {
    /// The object is there, and is like this now.
    Seen(Value),
    Deleted(Value),
    /// Nothing follows. A server ends every watch after a while, and that is no failure.
    Ended(Answer<()>),
}

/// It ends when it is dropped.
pub struct Watch(AbortHandle);

impl Watch {
    /// The server starts with the objects in its cache. For the very latest ones, it may wait for the next write.
    pub(super) fn start(
        transport: &Transport,
        path: &str,
        report: impl Fn(WatchEvent) + Send + Sync + 'static,
    ) -> Answer<Self> {
        tracing::debug!(path, "watching");
        let request = http::Request::get(format!("{path}?watch=true&resourceVersion=0"))
            .body(Body::empty())
            .map_err(Failure::unreachable)?;
        let task = transport.spawn(|client| async move {
            let end = follow(client, request, &report).await;
            report(WatchEvent::Ended(end));
        })?;
        Ok(Self(task))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The answer has one event on each line.
async fn follow(
    client: kube::Client,
    request: http::Request<Body>,
    report: &impl Fn(WatchEvent),
) -> Answer<()> {
    let response = client.send(request).await.map_err(Failure::unreachable)?;
    let (head, mut body) = response.into_parts();
    if !head.status.is_success() {
        let status = body.collect().await.map_err(Failure::unreachable)?;
        let status = serde_json::from_slice(&status.to_bytes()).unwrap_or_default();
        return Err(Failure::refused(head.status, &status));
    }
    let mut unread = Vec::new();
    while let Some(frame) = body.frame().await {
        if let Some(bytes) = frame.map_err(Failure::unreachable)?.data_ref() {
            unread.extend_from_slice(bytes);
        }
        while let Some(end) = memchr::memchr(b'\n', &unread) {
            let mut event: Value =
                serde_json::from_slice(&unread[..end]).map_err(Failure::unreachable)?;
            unread.drain(..=end);
            let object = event.get_mut("object").map(Value::take).unwrap_or_default();
            match event.text("type") {
                "ADDED" | "MODIFIED" => report(WatchEvent::Seen(object)),
                "DELETED" => report(WatchEvent::Deleted(object)),
                "ERROR" => return Err(Failure::Unreachable(object.text("message").into())),
                _ => {}
            }
        }
    }
    Ok(())
}
