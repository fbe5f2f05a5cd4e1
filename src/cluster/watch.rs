//! One watch of the objects of a kind.

use std::pin::pin;

use futures_util::StreamExt;
use kube::api::{WatchEvent as Event, WatchParams};
use kube::core::Request;
use serde_json::Value;
use tokio::task::AbortHandle;

use super::failure::{Answer, Failure};
use super::transport::Transport;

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
        path: String,
        labels: &str,
        report: impl Fn(WatchEvent) + Send + Sync + 'static,
    ) -> Answer<Self> {
        tracing::debug!(path, "watching");
        let mut params = WatchParams::default().disable_bookmarks();
        params.label_selector = Some(labels.to_owned()).filter(|it| !it.is_empty());
        let request = Request::new(path)
            .watch(&params, "0")
            .map_err(Failure::not_sent)?;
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

async fn follow(
    client: kube::Client,
    request: http::Request<Vec<u8>>,
    report: &impl Fn(WatchEvent),
) -> Answer<()> {
    let mut events = pin!(client.request_events(request).await?);
    while let Some(event) = events.next().await {
        match event? {
            Event::Added(object) | Event::Modified(object) => report(WatchEvent::Seen(object)),
            Event::Deleted(object) => report(WatchEvent::Deleted(object)),
            Event::Error(status) => return Err(kube::Error::Api(status).into()),
            Event::Bookmark(_) => {}
        }
    }
    Ok(())
}
