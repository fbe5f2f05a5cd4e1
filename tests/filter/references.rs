//! In these tables `@` stands for the name where it must follow the rename, and `migrate` where it must not.

use serde_json::Value;

use crate::support::*;

/// Fields of a container.
const FOLLOWED: &[&str] = &[
    "command: [sh, -c, 'kubectl wait --for=condition=complete job/@']",
    "command: [kubectl, wait, job.batch/@, --timeout=5m]",
    "command: [kubectl], args: [wait, jobs.batch/@]",
    "image: 'bitnami/kubectl:1', args: [wait, jobs/@]",
    "image: 'bitnami/kubectl:1', args: [get, job, @]",
    "args: [sh, -c, '$KUBECTL wait \"Job/@\" && migrate up']",
    "args: [sh, -c, 'kubectl logs job/@ -c migrate']",
    "args: [sh, -c, 'kubectl -n migrate wait job/@']",
    "args: [sh, -c, 'kubectl get job -n shop @']",
    "args: [sh, -c, 'kubectl get job --ignore-not-found @ -o name']",
    "args: [sh, -c, 'kubectl wait job --for condition=complete --timeout 5m seed @']",
    "args: [sh, -c, 'kubectl wait --for=condition=complete job \"@\"']",
    "args: [sh, -c, 'kubectl get jobs --field-selector metadata.name=@']",
    "args: [sh, -c, 'watch -n 5 oc describe jobs @']",
    r#"args: [sh, -c, "kubectl wait \\\n  job \\\n  @"]"#,
    r#"args: [sh, -c, "until [ -n \"$(kubectl get job @ -o name)\" ]; do\n\techo waiting for job migrate\ndone"]"#,
    "args: [sh, -c, 'kubectl logs -l job-name=@']",
    "args: [sh, -c, 'kubectl get pods --selector=batch.kubernetes.io/job-name=@,app=migrate']",
    "args: [curl, 'https://kubernetes.default/apis/batch/v1/namespaces/shop/jobs/@/status']",
    "args: [sh, -c, 'curl $API/apis/batch/v1/namespaces/$(cat /run/secrets/namespace)/jobs/@?pretty=1']",
    "args: [sh, -c, 'curl \"$BASE\"/jobs/@']",
    r#"args: [python, -c, 'get(api + "/namespaces/" + ns + "/jobs/@")']"#,
    "image: 'ghcr.io/groundnuty/k8s-wait-for:v2', args: [job, @]",
    "image: 'mirror.example/wait-for:v2', args: [job, @, -n, shop]",
    "image: 'mirror.example/tools:v2', args: [job-wr, @]",
    "image: 'groundnuty/k8s-wait-for:v2', args: [job-we, -ljob-name=@]",
    "command: [sh, -c, 'wait_for.sh job @']",
    "command: [sh, -c, --], args: ['wait_for.sh job @']",
    "env: [{name: JOB_NAME, value: @}]",
    "env: [{name: migration_job, value: @}]",
    "env: [{name: SERVICE_ACCOUNT_JOB, value: @}, {name: JOB_SECURITY, value: @}]",
    "env: [{name: DEPENDENCY_JOBS, value: 'seed,@,shop:@'}]",
    "env: [{name: WAIT_FOR_JOBS, value: 'migrate:seed @ shop/@'}]",
    r#"env: [{name: DEPENDENCY_JOBS_JSON, value: '[{"name": "@"}, {"labels": {"app": "migrate"}}]'}]"#,
    "args: [sh, -c, 'JOB=@; kubectl wait job/$JOB']",
    "args: [sh, -c, 'export JOBS=\"seed @\"']",
    "args: [sh, -c, 'JOB=${JOB:-@}']",
    "env: [{name: JOB_MODEL_INIT, value: @}, {name: JOB_DB_SYNC, value: @}, {name: CREATE_USER_JOB, value: @}]",
    "args: [sh, -c, 'curl $API_ROOT/jobs/@; wget -qO- $K8S/jobs/@']",
    "args: [curl, '$API/pods?labelSelector=job-name%3D@', '$API/pods?labelSelector=batch.kubernetes.io%2Fjob-name%3d@']",
];

const LOOK_ALIKES: &[&str] = &[
    "name: migrate, image: migrate, args: [queue, migrate, --migrate]",
    "command: [python, manage.py, migrate]",
    "command: [/opt/job/migrate, ./jobs/migrate, $APP_HOME/jobs/migrate]",
    "args: [curl, 'http://migrate/jobs', 'http://migrate:8080', 'http://gateway/metrics/job/migrate']",
    "image: 'groundnuty/k8s-wait-for:v2', args: [job, -lapp=migrate]",
    "command: [sh, -c, 'wait_for.sh service migrate; run-job --host=migrate --service-account migrate']",
    "args: [wait-for-it, 'migrate:5432', migrate.shop.svc]",
    "args: [sh, -c, 'kubectl wait job/migrate-old job/pre-migrate job/migrate2 job/migrate_db']",
    "args: [sh, -c, 'kubectl create job once --from=cronjob/migrate']",
    "args: [sh, -c, 'kubectl get service migrate; kubectl get cronjob migrate']",
    "args: [sh, -c, 'kubectl wait deployment/migrate']",
    "args: [sh, -c, 'kubectl get job seed --namespace=migrate']",
    "image: 'bitnami/kubectl:1', args: [sh, -c, 'echo the job migrate is done']",
    "env: [{name: DEPENDENCY_SERVICE, value: 'shop:migrate'}, {name: DB_HOST, value: migrate}]",
    "env: [{name: JOB_HOST, value: migrate}, {name: JOBSERVICE_NAME, value: migrate}]",
    "env: [{name: JOB_SERVICE_ACCOUNT, value: migrate}, {name: CRONJOB_NAME, value: migrate}]",
    "env: [{name: JOB_COMMAND, value: rake migrate}, {name: JOB_SCRIPT, value: /bin/migrate}]",
    "env: [{name: JOB_DB_PASSWORD, value: migrate}, {name: JOB_SCRIPT, value: python manage.py migrate}]",
    "env: [{name: JOBS_DATABASE, value: 'postgres://db/migrate'}]",
    "args: [sh, -c, 'aws s3 cp s3://bucket/jobs/migrate /tmp; curl -o $OUT_DIR/jobs/migrate x; $APP_ROOT/jobs/migrate']",
    "args: [sh, -c, 'echo waiting for job migrate >&2; echo waiting for job migrate >/dev/stderr']",
    "args: [ping, migrate-0.workers]",
    "env: [{name: JOB_TOKEN, valueFrom: {secretKeyRef: {name: migrate, key: migrate}}}]",
];

const DOUBTFUL: &[&str] = &[
    "args: [--job, migrate]",
    "args: [--wait-for=migrate]",
    "args: [sh, -c, 'for name in seed migrate; do kubectl wait job/$name; done']",
    "args: [sh, -c, 'kubectl create job migrate --image=shop']",
    "env: [{name: DEPENDS_ON, value: migrate}]",
    "env: [{name: JOB_DB_USER, value: migrate}]",
    "env: [{name: JOB_BUCKET_NAME, value: migrate}]",
    "env: [{name: JOB_SERVICE_INIT, value: migrate}]",
    "args: [sh, -c, 'node $APP/jobs/migrate']",
    "args: [./wait-for-it.sh, 'db:5432', --, ./app, job, migrate]",
    "env: [{name: TARGET, value: migrate}], image: k8s-wait-for, args: [job, $(TARGET)]",
    "env: [{name: TARGET, value: migrate}], args: [kubectl, wait, job/$(TARGET)]",
];

/// Checks what becomes of the object beside the Job `migrate`, and returns the warnings.
#[track_caller]
fn check_with(filter: &Filter, target: &Value, build: impl Fn(&str) -> Value) -> String {
    let run = filter.run(&[target.clone(), build("migrate")]);
    let [job, other] = &run.objects()[..] else {
        panic!("{}", run.stdout)
    };
    assert_ne!(job.name(), "migrate");
    assert_eq!(other.to_string(), build(job.name()).to_string());
    run.stderr
}

#[track_caller]
fn check(build: impl Fn(&str) -> Value) -> String {
    check_with(&Filter::default(), &job("migrate"), build)
}

fn container(fields: &str) -> impl Fn(&str) -> Value {
    move |name| deployment("web").with(CONTAINER, &fields.replace('@', name))
}

fn other(kind: &str, fields: &str) -> impl Fn(&str) -> Value {
    move |name| object("v1", kind, "migrate").with("", &fields.replace('@', name))
}

#[test]
fn references_in_containers_follow() {
    FOLLOWED
        .iter()
        .for_each(|fields| assert_eq!(check(container(fields)), "", "{fields}"));
}

#[test]
fn words_that_merely_share_the_name_stay() {
    LOOK_ALIKES
        .iter()
        .for_each(|fields| assert_eq!(check(container(fields)), "", "{fields}"));
}

#[test]
fn doubtful_mentions_stay_and_get_a_warning() {
    for fields in DOUBTFUL {
        assert!(
            check(container(fields)).contains("warning: Deployment/web may refer to Job/migrate"),
            "{fields}"
        );
    }
    assert!(check(other("Pipeline", "spec: {jobName: migrate}")).contains("at spec.jobName"));
}

#[test]
fn references_in_other_objects_follow() {
    let objects = [
        (
            "Role",
            "rules: [{apiGroups: [batch], resources: [jobs, jobs/status], resourceNames: [seed, @]}]",
        ),
        (
            "Role",
            "rules: [{apiGroups: [''], resources: [secrets], resourceNames: [migrate]}]",
        ),
        (
            "RoleBinding",
            "roleRef: {kind: Role, name: migrate}, subjects: [{kind: ServiceAccount, name: migrate}]",
        ),
        (
            "Service",
            "spec: {selector: {job-name: @, app: migrate}, ports: [{name: migrate}]}",
        ),
        (
            "NetworkPolicy",
            "spec: {podSelector: {matchLabels: {batch.kubernetes.io/job-name: @}}}",
        ),
        (
            "PodMonitor",
            "spec: {jobLabel: migrate, selector: {matchExpressions: [{key: job-name, values: [@]}]}}",
        ),
        (
            "CiliumNetworkPolicy",
            "spec: {ingress: [{fromEndpoints: [{matchLabels: {job-name: @}}]}]}",
        ),
        (
            "Ingress",
            "spec: {rules: [{host: migrate, http: {paths: [{path: /jobs/migrate}]}}]}",
        ),
        (
            "VerticalPodAutoscaler",
            "spec: {targetRef: {kind: Job, name: @}}",
        ),
        (
            "ConfigMap",
            r#"data: {wait.sh: "set -e\nkubectl wait job/@\nmigrate up\n", WAIT_FOR_JOB: @, task: migrate}"#,
        ),
    ];
    objects
        .iter()
        .for_each(|(kind, fields)| assert_eq!(check(other(kind, fields)), "", "{fields}"));
}

#[test]
fn the_host_names_of_an_indexed_jobs_pods_follow() {
    let indexed = job("migrate")
        .with("/spec", "completionMode: Indexed, completions: 2")
        .with(POD, "subdomain: workers");
    let hosts = "args: ['@-0.workers:29500,@-1.workers.shop.svc', 'ping @-${i}.workers @-$i.$DOMAIN @-$((i + 1)).workers', \
                 'job/@ tcp://@-$(INDEX).workers @-{rank}.workers', migrate-0.log, pre-migrate-0.workers, migrate.workers]";
    assert_eq!(
        check_with(&Filter::default(), &indexed, container(hosts)),
        ""
    );

    let peers = |name: &str| indexed.with(CONTAINER, &hosts.replace('@', name));
    let renamed = filter(&[peers("migrate")]).remove(0);
    assert_eq!(renamed.at(CONTAINER), peers(renamed.name()).at(CONTAINER));
}

#[test]
fn a_script_in_a_secret_follows() {
    use base64::prelude::*;
    let script = |name: &str| {
        format!(
            "wait.sh: {}",
            BASE64_STANDARD.encode(format!("kubectl wait job/{name}"))
        )
    };
    assert_eq!(
        check(|name| object("v1", "Secret", "scripts").with("/data", &script(name))),
        ""
    );
}

#[test]
fn a_role_for_several_kinds_keeps_the_old_name_too() {
    let role = other(
        "Role",
        "rules: [{apiGroups: ['*'], resources: [jobs, cronjobs], resourceNames: [@]}]",
    );
    let output = filter(&[
        job("migrate"),
        role("migrate").with(ANNOTATIONS, "rollme: x"),
    ]);
    assert_eq!(
        output[1].at("/rules/0/resourceNames"),
        &yaml(&format!("[migrate, {}]", output[0].name()))
    );
}

#[test]
fn a_hook_changes_only_in_its_references() {
    let waiter = |name: &str| {
        hook(&job("check"))
            .with(CONTAINER, &format!("args: [job/{name}]"))
            .with(POD_ANNOTATIONS, "rollme: x")
    };
    assert_eq!(check(waiter), "");
}

#[test]
fn namespaces_decide_which_job_is_meant() {
    let in_shop = job("migrate").with("/metadata", "namespace: shop");
    let cases = [
        ("shop", "args: [kubectl, wait, job/@]"),
        ("shop", "args: [kubectl, wait, job/migrate, -n, other]"),
        ("other", "args: [kubectl, wait, job/migrate]"),
        ("other", "args: [kubectl, --namespace=shop, wait, job/@]"),
        ("other", "args: [kubectl, -n, $(NAMESPACE), wait, job/@]"),
        (
            "other",
            "args: ['https://api/namespaces/shop/jobs/@', 'https://api/namespaces/other/jobs/migrate']",
        ),
        (
            "other",
            "env: [{name: JOBS, value: 'shop:@,other:migrate,migrate'}]",
        ),
        ("null", "env: [{name: JOBS, value: '@,other:migrate'}]"),
    ];
    for (namespace, fields) in cases {
        let waiter = |name: &str| {
            container(fields)(name).with("/metadata", &format!("namespace: {namespace}"))
        };
        assert_eq!(
            check_with(&Filter::default(), &in_shop, waiter),
            "",
            "{fields}"
        );
    }
}

#[test]
fn namesakes_in_two_namespaces_are_told_apart() {
    let within =
        |object: Value, namespace| object.with("/metadata", &format!("namespace: {namespace}"));
    let waiter = container("args: [kubectl, -n, $NS, wait, job/@]");
    let newer = job("migrate").with(CONTAINER, "image: 'shop:2'");
    let input = [
        within(job("migrate"), "a"),
        within(newer, "b"),
        within(waiter("migrate"), "b"),
        waiter("migrate"),
    ];
    let run = Filter::default().run(&input);
    let output = run.objects();
    assert_eq!(output[2], within(waiter(output[1].name()), "b"));
    assert_eq!(output[3], input[3]);
    assert!(run.stderr.contains("may refer to Job/migrate"));
}

#[test]
fn a_job_runs_again_with_the_job_that_it_waits_for() {
    let waiting =
        |name, target| job(name).with(CONTAINER, &format!("args: [kubectl, wait, job/{target}]"));
    let names = |image: &str, first_waits_for| {
        let first = waiting("first", first_waits_for).with(CONTAINER, &format!("image: {image}"));
        let output = filter(&[
            waiting("third", "second"),
            waiting("second", "first"),
            first,
        ]);
        assert_eq!(
            output[0].at(CONTAINER)["args"][2],
            format!("job/{}", output[1].name())
        );
        assert_eq!(
            output[1].at(CONTAINER)["args"][2],
            format!("job/{}", output[2].name())
        );
        output
            .iter()
            .map(|job| job.name().to_owned())
            .collect::<Vec<_>>()
    };
    for first_waits_for in ["nothing", "first", "third"] {
        assert!(
            names("old", first_waits_for)
                .iter()
                .zip(names("new", first_waits_for))
                .all(|(old, new)| *old != new)
        );
    }
}

#[test]
fn the_settings_file_settles_a_mention() {
    let cases = [
        (
            "{to: Job/migrate}",
            "args: [--job, @], command: [sh, -c, 'true; migrate;']",
        ),
        (
            "{to: job/migrate, in: {kind: Deployment, name: 'w*'}, follow: false}",
            "args: [--job, migrate, job/migrate]",
        ),
        (
            "{to: Job/migrate, path: 'spec.template.spec.containers[*].args'}",
            "args: [@, --migrate], command: [migrate]",
        ),
    ];
    for (reference, fields) in cases {
        let filter = Filter::settings(&format!("references: [{reference}]"));
        assert_eq!(
            check_with(&filter, &job("migrate"), container(fields)),
            "",
            "{reference}"
        );
    }
}

#[test]
fn a_job_that_an_ignored_object_names_keeps_its_name() {
    let ignored = container("args: [job/@]")("migrate").with(ANNOTATIONS, "becalm/ignore: 'true'");
    let run = Filter::default().run(&[job("migrate"), ignored.clone()]);
    assert_eq!(
        (run.objects()[0].name(), &run.objects()[1]),
        ("migrate", &ignored)
    );
    assert!(
        run.stderr
            .contains("Job/migrate keeps its name: Deployment/web names it and is ignored")
    );
}
