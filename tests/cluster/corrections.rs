//! Updates after which plain Helm exits with 0, or fails half way, and the cluster is not what the chart says.

use serde_json::{Value, json};

use crate::definitions::pool;
use crate::support::*;

on_both_helms!(
    a_port_is_added_and_removed_beside_its_twin,
    a_key_that_leaves_string_data_leaves_the_secret,
    a_null_label_restarts_and_reruns_nothing,
    what_a_failed_upgrade_left_goes_while_helm_waits,
    a_strategy_is_switched_and_back,
    the_old_values_repair_a_failed_upgrade,
    a_null_in_string_data_empties_the_key,
    a_secret_printed_whole_from_lookup_goes_through,
);

/// A workload called `web`. The two texts are further lines of its spec and of its container.
pub fn workload(kind: &str, spec: &str, container: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: {kind}
metadata: {{name: web}}
spec:
  {spec}
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      containers:
        - name: main
          image: '{{{{ .Values.image | default \"web:1\" }}}}'
          {container}
"
    )
}

pub fn service(name: &str, spec: &str) -> String {
    format!("---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it[key].clone())
        .collect()
}

fn a_port_is_added_and_removed_beside_its_twin(helm: Helm) {
    let release = Release::new(helm, "objects");
    let (tcp, udp) = (
        "{name: tcp, port: 53},",
        "{name: udp, port: 53, protocol: UDP},",
    );
    let (mut node_port, mut udp_node_ports) = (Value::Null, Vec::new());
    for (ports, expected) in [
        (tcp.to_owned(), json!(["TCP", "TCP"])),
        ([tcp, udp].concat(), json!(["TCP", "UDP", "TCP"])),
        (udp.to_owned(), json!(["UDP", "TCP"])),
    ] {
        let spec = format!("{{type: NodePort, ports: [{ports} {{name: metrics, port: 9100}}]}}");
        release.template(&service("dns", &spec));
        release.deploy(&[]);
        let live = release.get("Service/dns")["spec"]["ports"].clone();
        assert_eq!(each(&live, "protocol"), expected);
        let now = live.as_array().unwrap().last().unwrap()["nodePort"].clone();
        assert!(node_port.is_null() || node_port == now);
        node_port = now;
        let udp_port = live
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "udp");
        udp_node_ports.extend(udp_port.map(|it| it["nodePort"].clone()));
    }
    assert_eq!(udp_node_ports[0], udp_node_ports[1]);
}

/// Server-side apply refuses such a list outright.
#[test]
fn variables_with_one_name_end_up_as_the_chart_has_them() {
    let release = Release::new(Helm::V3, "objects");
    let choose = |variables: &[(&str, &str)]| {
        let env: Value = variables
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        release.template(&workload("Deployment", "", &format!("env: {env}")));
        env
    };
    let live = || release.get("Deployment/web").container()["env"].clone();
    for variables in [
        &[("A", "1"), ("B", "1"), ("A", "2")][..],
        &[("A", "1"), ("B", "1"), ("A", "3")],
        &[("A", "1"), ("B", "1")],
        &[("A", "1"), ("B", "1"), ("A", "2")],
    ] {
        let env = choose(variables);
        release.deploy(&[]);
        assert_eq!(live(), env);
    }
    release.deploy(&[]).caused(&[], &[]);

    choose(&[("A", "4"), ("B", "4"), ("A", "5")]);
    release
        .upgrade(&[])
        .refused(&["Helm cannot patch", "name \"A\""]);
    release
        .via(Via::PlainHelm)
        .upgrade(&[])
        .failed()
        .said(&["$setElementOrder"]);
}

fn a_key_that_leaves_string_data_leaves_the_secret(helm: Helm) {
    let release = Release::new(helm, "objects");
    let choose = |keys: &str| {
        release.template(&format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: env}}\nstringData: {keys}"
        ));
    };
    choose("{USER: shop, PROXY: relay}");
    release.deploy(&[]);
    release.patch("Secret/env", &json!({"stringData": {"OTHERS": "x"}}));
    choose("{USER: shop}");
    assert_eq!(release.plan(&[]).steps(), ["after correct Secret/env"]);
    release.deploy(&[]);
    assert_eq!(
        release.get("Secret/env")["data"],
        json!({"USER": "c2hvcA==", "OTHERS": "eA=="})
    );
}

fn a_null_label_restarts_and_reruns_nothing(helm: Helm) {
    let release = Release::new(helm, "objects");
    let web = workload(
        "Deployment",
        "",
        "envFrom: [{configMapRef: {name: settings}}]",
    );
    let rest = "---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: {role: null}}
data: {EMPTY: null}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    metadata: {labels: {team: null}}
    spec: {restartPolicy: Never, containers: [{name: main, image: 'migrate:1'}]}
";
    release.template(
        &(web.replace("{labels: {app: web}}", "{labels: {app: web, team: null}}") + rest),
    );
    release.deploy(&[]);
    for _ in 0..2 {
        release.deploy(&[]).caused(&[], &[]);
    }
    assert_eq!(
        release.get("ConfigMap/settings")["data"],
        json!({"EMPTY": ""})
    );
}

fn what_a_failed_upgrade_left_goes_while_helm_waits(helm: Helm) {
    let release = Release::new(helm, "objects");
    let good = workload("Deployment", "", "env: [{name: A, value: a}]");
    release.template(&good);
    release.deploy(&[]);
    let added = "env: [{name: A, value: a}, {name: B, value: b}]
          livenessProbe: {exec: {command: [check]}}
          resources: {limits: {cpu: 0.5}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: beta}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: beta}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let container = release.get("Deployment/web").container().clone();
    release.template(&workload("Deployment", "", added));
    release.upgrade(&["--wait", "--timeout=2s"]).failed();
    assert_ne!(*release.get("Deployment/web").container(), container);

    release.template(&good);
    release.add_gates();
    let mut deploy = release.start_upgrade(&["--set=gates.post=gate:slow"]);
    deploy.until("the correction", || {
        (*release.get("Deployment/web").container() == container).then_some(())
    });
    release.move_pods("gate:slow", PodState::Succeeded);
    let outcome = deploy.finish().succeeded();
    assert!(outcome.after.get("ConfigMap/beta").is_none());
    assert!(outcome.kept("PersistentVolumeClaim/beta"));
    outcome.said(&["PersistentVolumeClaim/beta is left from a failed upgrade"]);
}

fn a_strategy_is_switched_and_back(helm: Helm) {
    for (kind, field, other) in [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
    ] {
        let release = Release::new(helm, "objects");
        for (spec, expected) in [
            (String::new(), "RollingUpdate"),
            (format!("{field}: {{type: {other}}}"), other),
            (String::new(), "RollingUpdate"),
        ] {
            release.template(&workload(kind, &spec, ""));
            release.deploy(&[]).caused(&[], &[]);
            assert_eq!(
                release.get(&format!("{kind}/web"))["spec"][field]["type"],
                expected
            );
        }
    }
}

fn a_secret_printed_whole_from_lookup_goes_through(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(
        r#"{{- with lookup "v1" "Secret" .Release.Namespace "db" }}
{{ toYaml . }}
{{- else }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ randAlphaNum 16 | quote }}}
{{- end }}"#,
    );
    release.deploy(&[]);
    for _ in 0..2 {
        release.deploy(&[]).changed_nothing();
    }
}

fn the_old_values_repair_a_failed_upgrade(helm: Helm) {
    let release = Release::new(helm, "objects");
    let group = format!("{}.test", release.namespace);
    let properties = json!({"size": {"type": "integer"}, "backup": {"type": "string"}});
    release.write(
        "chart/crds/pool.json",
        &pool(&group, "v1", &properties).to_string(),
    );
    let custom = "apiVersion: {{ .Release.Namespace }}.test/v1
kind: Pool
metadata: {name: main}
spec: {size: 1, {{ if not .Values.bad }}backup: daily{{ end }} }
{{ if .Values.bad }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: smoke, annotations: {helm.sh/hook: post-upgrade}}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: fail}]}}}
{{ end }}
";
    let ports = "{ports: [{name: http, port: {{ if .Values.bad }}8080{{ else }}80{{ end }} }]}";
    release.template(&[custom, &service("web", ports)].concat());
    release.deploy(&[]);
    release.upgrade(&["--set=bad=true"]).exited(1);

    assert!(!release.deploy(&["--set=bad=false"]).replaced("Service/web"));
    assert_eq!(
        each(&release.get("Service/web")["spec"]["ports"], "port"),
        json!([80])
    );
    let backup = [
        "get",
        &format!("pools.{group}"),
        "main",
        "-o=jsonpath={.spec.backup}",
    ];
    assert_eq!(release.kubectl(&backup).stdout, "daily");
}

fn a_null_in_string_data_empties_the_key(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template("apiVersion: v1\nkind: Secret\nmetadata: {name: api}\nstringData:\n  token: {{ .Values.token }}\n");
    release.deploy(&["--set=token=first"]);
    release.deploy(&["--reset-values"]);
    assert_eq!(release.get("Secret/api")["data"]["token"], "");
}
