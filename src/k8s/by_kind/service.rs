//! The node ports and addresses of Services, which only one of them can hold at a time.

use serde_json::Value;

use crate::k8s::Object;
use crate::yaml::path::items;

const TYPES_WITH_NODE_PORTS: [&str; 2] = ["NodePort", "LoadBalancer"];

fn is_service(object: &Value) -> bool {
    object.kind() == "Service" && object.group().is_empty()
}

pub fn is_headless(object: &Value) -> bool {
    is_service(object) && object["spec"]["clusterIP"] == "None"
}

/// The node ports and the address that a Service states, or has.
pub fn allocations(service: &Value) -> Vec<&Value> {
    let spec = &service["spec"];
    let mut all: Vec<&Value> = items(&spec["ports"])
        .map(|port| &port["nodePort"])
        .collect();
    all.extend([&spec["healthCheckNodePort"], &spec["clusterIP"]]);
    all.retain(|it| {
        is_service(service) && !it.is_null() && **it != 0 && **it != "" && **it != "None"
    });
    all
}

/// Takes out of a dry run's result the node ports and the address that the server only made up for it.
pub fn forget_made_up(result: &mut Value, sent: &Value, live: &Value) {
    let real = [allocations(sent), allocations(live)].concat();
    let made_up: Vec<Value> = (allocations(result).into_iter())
        .filter(|it| !real.contains(it))
        .cloned()
        .collect();
    let Some(Value::Object(spec)) = result.get_mut("spec").filter(|_| !made_up.is_empty()) else {
        return;
    };
    if spec.get("clusterIP").is_some_and(|it| made_up.contains(it)) {
        spec.remove("clusterIP");
        spec.remove("clusterIPs");
    }
    spec.retain(|key, value| key != "healthCheckNodePort" || !made_up.contains(value));
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut);
    for port in ports.into_iter().flatten().filter_map(Value::as_object_mut) {
        port.retain(|key, value| key != "nodePort" || !made_up.contains(value));
    }
}

/// Whether updating the live Service to `wanted` gives up one of its allocations. One that is merely no longer stated
/// stays.
pub fn gives_up(live: &Value, wanted: &Value, allocation: &Value) -> bool {
    let spec = &wanted["spec"];
    if allocations(wanted).contains(&allocation) {
        return false;
    }
    if allocation.is_string() {
        return spec["type"] == "ExternalName";
    }
    if !TYPES_WITH_NODE_PORTS.contains(&spec.text("type")) {
        return true;
    }
    let Some(holder) = items(&live["spec"]["ports"]).find(|it| it["nodePort"] == *allocation)
    else {
        return spec["externalTrafficPolicy"] != "Local";
    };
    let successor = items(&spec["ports"]).find(|port| port["name"] == holder["name"]);
    successor.is_none_or(|port| port["nodePort"].as_u64().is_some_and(|number| number > 0))
}
