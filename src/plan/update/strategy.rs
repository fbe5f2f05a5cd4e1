//! A switch from `RollingUpdate` to `Recreate` or `OnDelete`.
//!
//! The server has filled in `rollingUpdate`, which Helm never set and so does not remove, and which the new strategy
//! does not allow. becalm makes the switch first. That restarts nothing.

use serde_json::Value;

use crate::k8s::kinds::STRATEGIES;
use crate::k8s::{Kind, Object};
use crate::plan::model::intent::Method;
use crate::yaml::path::Path;

/// The place of the strategy, if becalm has to switch it.
pub fn to_switch(wanted: &Value, live: &Value, method: Method) -> Option<Path> {
    let (_, field) = STRATEGIES
        .iter()
        .find(|(kind, _)| *kind == wanted.known_kind().name())?;
    let path = Path::keys(["spec", field]);
    let (new, old) = (path.get(wanted), path.get(live));
    let is_switch = !["", "RollingUpdate"].contains(&new.text("type"))
        && new["rollingUpdate"].is_null()
        && old["rollingUpdate"].is_object();
    let helm_can = match method {
        Method::Replace => true,
        Method::Patch => wanted.known_kind() == Kind::Deployment,
        Method::Apply { .. } => false,
    };
    (is_switch && !helm_can).then_some(path)
}
