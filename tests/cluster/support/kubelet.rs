//! The part of the simulated node from which the API server fetches logs.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use super::{ControlPlane, webhook};

/// Registers a node on loopback on which every container has this log, and gives the node's name.
pub fn with_log(plane: &ControlPlane, log: String) -> String {
    let address = webhook::serve(plane, move |stream| {
        let mut stream = BufReader::new(stream);
        (&mut stream)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        let answer = format!(
            "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{log}",
            log.len()
        );
        stream.get_mut().write_all(answer.as_bytes())?;
        stream.get_mut().flush()
    });
    let name = format!("logs-{}", address.port());
    // The taint keeps other tests' DaemonSets off it.
    let node = json!({
        "metadata": {"name": name},
        "spec": {"taints": [{"key": "logs", "effect": "NoSchedule"}]},
        "status": {
            "addresses": [{"type": "InternalIP", "address": address.ip()}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": address.port()}},
        },
    });
    plane.api.call("POST", "/api/v1/nodes", &node);
    name
}
