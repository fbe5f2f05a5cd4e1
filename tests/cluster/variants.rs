//! Baselines and canaries on one cluster.

use serde_json::json;

use crate::support::*;

on_one_helm!(
    Helm::V3;
    a_canary_has_its_own_config_and_the_releases_password,
    uninstall_cleans_both_variants
);

pub fn installed(helm: Helm) -> Release {
    let shop = Release::new(helm, "variants");
    shop.deploy(&[]);
    shop
}

/// `becalm variant WORDS`, which must leave the primary as it is.
#[track_caller]
pub fn variant(release: &Release, words: &str) -> Outcome {
    release
        .becalm(
            &["variant"]
                .into_iter()
                .chain(words.split(' '))
                .collect::<Vec<_>>(),
        )
        .changed_nothing()
}

/// The objects that were made for a variant, without those that controllers make for them.
pub fn pieces(release: &Release, variant: &str) -> Vec<String> {
    let all = ["ConfigMap", "Deployment", "Secret", "Service"].map(|kind| release.all(kind));
    all.iter()
        .flat_map(Objects::iter)
        .filter(|it| it.label("becalm/variant") == Some(variant))
        .map(Object::id)
        .collect()
}

fn a_canary_has_its_own_config_and_the_releases_password(helm: Helm) {
    let shop = installed(helm);
    shop.create(&json!({"kind": "Secret", "metadata": {"name": "outside"}}));
    shop.patch(
        "ConfigMap/shop-theme",
        &json!({"data": {"added": "by a Job"}}),
    );
    let up = variant(
        &shop,
        "up canary shop ./chart --set image=example.test/web:2,colour=red --service",
    )
    .succeeded();
    let expected = [
        "ConfigMap/shop-theme-canary",
        "Deployment/shop-web-canary",
        "Deployment/shop-worker-canary",
        "Secret/shop-db-canary",
        "Service/shop-web-canary",
        "Service/shop-worker-canary",
    ];
    assert_eq!(pieces(&shop, "canary"), expected);
    let [theme, web, _, db, service, worker_service] = expected.map(|id| &up.after[id]);
    assert_eq!(
        db.data("password"),
        up.after["Secret/shop-db"].data("password")
    );
    assert_eq!(
        [theme.data("colour"), theme.data("added")],
        ["red", "by a Job"]
    );
    assert_eq!(theme.label("example.test/discover"), None);

    let selector = json!({"app": "shop-web", "becalm/variant": "canary"});
    assert_eq!(
        (web.image(), &web["status"]["availableReplicas"]),
        ("example.test/web:2", &json!(1))
    );
    assert_eq!(
        (
            &web["spec"]["selector"]["matchLabels"],
            &service["spec"]["selector"]
        ),
        (&selector, &selector)
    );
    assert_eq!(web.annotation("example.test/team"), Some("shop"));
    assert_eq!(
        web.container()["env"][0]["valueFrom"]["secretKeyRef"]["name"],
        "shop-db-canary"
    );
    assert_eq!(
        web.container()["envFrom"][0]["secretRef"]["name"],
        "outside"
    );
    assert_eq!(
        web.pod_template()["spec"]["volumes"][0]["projected"]["sources"],
        json!([{"configMap": {"name": "shop-theme-canary"}}, {"secret": {"name": "shop-db-canary"}}])
    );
    assert_eq!(
        (
            service.text("/spec/type"),
            service.annotation("example.test/hostname")
        ),
        ("ClusterIP", None)
    );
    assert_eq!(worker_service["spec"]["ports"][0]["port"], 9090);
    assert!(expected.iter().all(|id| !up.after[id].is_released()));
    assert_eq!(shop.revisions(), ["deployed"]);

    // Neither a rollout of the primary nor a prune takes anything of the canary.
    shop.deploy(&["--set", "image=example.test/web:3", "--wait"]);
    let pruned = shop.becalm(&["prune", "shop"]).succeeded();
    assert!(
        expected
            .iter()
            .all(|id| pruned.after[id].uid() == up.after[id].uid())
    );
    shop.wait_for_pods("example.test/web:3", 3);
    assert_eq!(shop.unfinished_pods("example.test/web:2").len(), 1);
}

#[test]
fn up_again_updates_in_place_and_removes_what_is_no_longer_wanted() {
    let shop = installed(Helm::V4);
    let web = "Deployment/shop-web-canary";
    variant(&shop, "up canary shop ./chart --service").succeeded();
    let same = variant(&shop, "up canary shop ./chart --service").succeeded();
    assert_eq!(
        same.stdout
            .lines()
            .filter(|line| line.starts_with("unchanged "))
            .count(),
        6
    );

    let labels = &shop.get(web)["metadata"]["labels"];
    let mut own = json!({"kind": "ConfigMap", "metadata": {"name": "notes", "labels": labels}});
    own["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "someone".into();
    shop.create(&own);
    let changed = variant(
        &shop,
        "up canary shop ./chart --set colour=red --workload shop-web",
    )
    .succeeded();
    assert!(!changed.replaced(web));
    assert_ne!(
        changed.before[web].pod_template(),
        changed.after[web].pod_template()
    );
    assert_eq!(changed.after[web]["status"]["replicas"], 1);
    assert_eq!(
        pieces(&shop, "canary"),
        [
            "ConfigMap/notes",
            "ConfigMap/shop-theme-canary",
            web,
            "Secret/shop-db-canary"
        ]
    );
}

#[test]
fn a_canary_comes_up_although_the_primarys_update_would_be_refused() {
    let shop = installed(Helm::V3);
    shop.run_plan(&["--set", "tier=front"]).exited(1);
    variant(
        &shop,
        "up canary shop ./chart --workload shop-worker --set tier=front",
    )
    .succeeded();
    let again = variant(
        &shop,
        "up canary shop ./chart --workload shop-worker --set tier=side",
    )
    .succeeded();
    assert!(
        again
            .printed(&["recreated Deployment/shop-worker-canary"])
            .replaced("Deployment/shop-worker-canary")
    );
}

#[test]
fn a_variant_of_versioned_objects_keeps_its_names() {
    let shop = Release::new(Helm::V3, "versioned");
    shop.deploy(&["--set", "replicas=4"]);
    variant(
        &shop,
        "up canary shop ./chart --set colour=red --replicas 50%",
    )
    .succeeded();
    let again = variant(
        &shop,
        "up canary shop ./chart --set colour=green --replicas 50%",
    )
    .succeeded();
    assert_eq!(
        pieces(&shop, "canary"),
        ["ConfigMap/theme-canary", "Deployment/web-canary"]
    );
    assert!(!again.replaced("Deployment/web-canary"));
    let web = &again.after["Deployment/web-canary"];
    assert_eq!(web["spec"]["replicas"], 2);
    assert_eq!(
        web.container()["envFrom"][0]["configMapRef"]["name"],
        "theme-canary"
    );
    assert_eq!(
        again.after["ConfigMap/theme-canary"].data("colour"),
        "green"
    );
}

#[test]
fn a_share_counts_the_primarys_live_replicas() {
    let shop = installed(Helm::V4);
    shop.patch("Deployment/shop-web", &json!({"spec": {"replicas": 5}}));
    let up = variant(
        &shop,
        "up baseline shop --replicas 50% --workload Deployment/shop-web",
    )
    .succeeded();
    assert_eq!(
        up.after["Deployment/shop-web-baseline"]["status"]["availableReplicas"],
        3
    );
}

#[test]
fn a_dry_run_prints_manifests_without_secrets() {
    let shop = installed(Helm::V3);
    let db = shop.get("Secret/shop-db");
    let password = db.data("password");
    for words in [
        format!("up canary shop ./chart --set colour=x{password}"),
        "up baseline shop --output json".into(),
    ] {
        let dry = variant(&shop, &format!("{words} --dry-run"))
            .succeeded()
            .printed(&["shop-db-", "(hidden)"]);
        assert!(!dry.stdout.contains(&password) && !dry.stdout.contains(db.text("/data/password")));
    }
    assert_eq!(
        [pieces(&shop, "canary"), pieces(&shop, "baseline")].concat(),
        NONE
    );
}

#[test]
fn up_refuses_before_it_writes() {
    let shop = Release::new(Helm::V4, "variants");
    variant(&shop, "up baseline shop").refused(&["there is no release shop"]);
    variant(&shop, "up canary shop ./chart").refused(&["there is no release shop"]);
    shop.deploy(&["--set", "claim=data"]);
    variant(&shop, "up baseline shop").refused(&[
        "Deployment/shop-worker",
        "data",
        "--share-volumes",
    ]);
    variant(&shop, "up baseline shop --workload shop-wbe").refused(&["did you mean `shop-web`"]);
    variant(&shop, "up baseline shop --replicas half").refused(&["--replicas", "half"]);
    variant(&shop, "up baseline shop --set a=b").refused(&["unknown flag `--set`"]);
    variant(&shop, "clean baseline shop,a=b").refused(&["not the name of a release"]);
    shop.create(
        &json!({"kind": "Service", "metadata": {"name": "shop-web-baseline"}, "spec": {"ports": [{"port": 1}]}}),
    );
    let clash = variant(&shop, "up baseline shop --share-volumes --service")
        .refused(&["Service/shop-web-baseline"]);
    assert!(clash.kept("Service/shop-web-baseline"));
    assert_eq!(pieces(&shop, "baseline"), NONE);
    variant(&shop, "up baseline shop --share-volumes")
        .succeeded()
        .printed(&["Deployment/shop-worker-baseline"]);
}

#[test]
fn a_canary_that_does_not_start_fails_and_says_why() {
    let shop = installed(Helm::V3);
    let canary = "up canary shop ./chart --workload shop-web";
    variant(&shop, canary).succeeded();
    // The earlier pod goes on being available.
    variant(
        &shop,
        &format!("{canary} --set image=example.test/crash:2 --timeout 15s"),
    )
    .exited(1)
    .said(&[
        "waiting for Deployment/shop-web-canary",
        "did not become available",
        "CrashLoopBackOff",
    ]);
}

#[test]
fn clean_spares_the_other_variant_other_releases_and_data() {
    let shop = installed(Helm::V4);
    shop.named("blog").deploy(&[]);
    for words in [
        "up baseline shop",
        "up canary shop ./chart",
        "up canary blog ./chart",
    ] {
        variant(&shop, words).succeeded();
    }
    let labels = &shop.get("Secret/shop-db-canary")["metadata"]["labels"];
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let uid = shop.get("Secret/shop-db-canary").uid().to_owned();
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "shop-db-canary", "uid": uid});
    let metadata = json!({"name": "data", "labels": labels, "ownerReferences": [owner]});
    shop.create(&json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));
    let (baseline, mut canaries) = (pieces(&shop, "baseline"), pieces(&shop, "canary"));
    variant(&shop, "clean canary shop --dry-run")
        .succeeded()
        .printed(&["would delete Deployment/shop-web-canary"]);
    assert_eq!(pieces(&shop, "canary"), canaries);

    let cleaned = variant(&shop, "clean canary shop")
        .succeeded()
        .said(&["PersistentVolumeClaim/data stays"]);
    canaries.retain(|id| id.contains("/blog-"));
    assert_eq!((canaries.len(), baseline.len()), (4, 4));
    assert_eq!(
        (pieces(&shop, "canary"), pieces(&shop, "baseline")),
        (canaries, baseline)
    );
    let claim = &cleaned.after["PersistentVolumeClaim/data"];
    assert!(!claim.is_terminating() && claim.list("/metadata/ownerReferences").is_empty());
    variant(&shop, "clean canary shop")
        .succeeded()
        .printed(&["Nothing to clean."]);
}

#[test]
fn clean_goes_in_order_without_chart_release_or_helm_and_past_a_broken_api() {
    let shop = Release::on(ControlPlane::start("private"), Helm::V3, "variants");
    let api = &shop.plane.api;
    api.call(
        "POST",
        "/api/v1/namespaces",
        &json!({"metadata": {"name": "elsewhere"}}),
    );
    shop.deploy(&["--set", "workerNamespace=elsewhere"]);
    variant(&shop, "up baseline shop --service").succeeded();
    let metadata = json!({"name": "extra", "labels": shop.get("Secret/shop-db-baseline")["metadata"]["labels"]});
    shop.create(&json!({"kind": "Role", "metadata": metadata}));
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    api.call("POST", roles, &json!({"metadata": metadata}));
    shop.helm(&["uninstall", "shop"]).succeeded();
    std::fs::remove_dir_all(shop.folder.join("chart")).unwrap();
    // Its Service does not exist, so the API server has nothing to dial.
    let spec = json!({
        "group": "broken.example.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": "elsewhere", "name": "absent"},
    });
    let broken = json!({"metadata": {"name": "v1.broken.example.test"}, "spec": spec});
    api.call(
        "POST",
        "/apis/apiregistration.k8s.io/v1/apiservices",
        &broken,
    );
    let shop = shop.with_env("BECALM_HELM", "absent");
    wait_until("discovery to show the broken API", || {
        variant(&shop, "clean baseline shop --dry-run")
            .succeeded()
            .stderr
            .contains("broken.example.test/v1")
    });

    let (history, start) = (
        shop.history(),
        api.get(roles)["metadata"]["resourceVersion"].clone(),
    );
    variant(&shop, "clean baseline shop")
        .succeeded()
        .printed(&["Deployment/shop-worker-baseline"]);
    let mut events = history.events(&["Service", "Deployment", "ConfigMap", "Secret", "Role"]);
    events.retain(|event| event.deleted);
    let mut kinds: Vec<&str> = events.iter().map(|event| event.object.kind()).collect();
    kinds[2..].sort_unstable();
    assert_eq!(
        kinds,
        ["Service", "Deployment", "ConfigMap", "Role", "Secret"]
    );
    let query = format!(
        "resourceVersion={}&timeoutSeconds=2",
        start.as_str().unwrap()
    );
    let last = Object(
        api.watch(roles, &query)
            .find(|event| event["type"] == "DELETED")
            .unwrap()["object"]
            .take(),
    );
    let moment = |object: &Object| {
        object
            .text("/metadata/resourceVersion")
            .parse::<u64>()
            .unwrap()
    };
    assert!(
        last.name() == "extra"
            && events
                .iter()
                .all(|event| moment(&event.object) < moment(&last))
    );
    assert_eq!(api.get("/apis/apps/v1/deployments")["items"], json!([]));
}

#[test]
fn a_tenant_of_one_namespace_can_do_it_all() {
    let shop = installed(Helm::V4);
    let resources = ["configmaps", "secrets", "services", "deployments"];
    let tenant = shop
        .as_tenant(&json!([{"apiGroups": ["", "apps"], "resources": resources, "verbs": ["*"]}]));
    variant(&tenant, "up baseline shop --service").succeeded();
    variant(&tenant, "list shop")
        .succeeded()
        .printed(&["Deployment/shop-web-baseline"]);
    assert_eq!(
        variant(&tenant, "clean baseline shop").succeeded().stderr,
        ""
    );
    assert_eq!(pieces(&shop, "baseline"), NONE);
    tenant
        .run(&[
            "becalm", "variant", "clean", "baseline", "shop", "-n", "default",
        ])
        .refused(&["forbidden"]);
}

fn uninstall_cleans_both_variants(helm: Helm) {
    let shop = installed(helm);
    variant(&shop, "up baseline shop --service").succeeded();
    variant(&shop, "up canary shop ./chart").succeeded();
    shop.becalm(&["helm", "uninstall", "shop"])
        .succeeded()
        .said(&["shop-web-baseline", "shop-web-canary"]);
    shop.wait_until_empty();
}

#[test]
fn config_stays_while_its_deployment_cannot_be_deleted() {
    let shop = installed(Helm::V3);
    variant(&shop, "up baseline shop --workload shop-web").succeeded();
    let before = pieces(&shop, "baseline");
    let tenant = shop.as_tenant(&json!([
        {"apiGroups": [""], "resources": ["configmaps", "secrets", "services"], "verbs": ["*"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]},
    ]));
    variant(&tenant, "clean baseline shop")
        .exited(1)
        .said(&["cannot delete Deployment/shop-web-baseline"]);
    assert_eq!(
        (pieces(&shop, "baseline"), before.len()),
        (before.clone(), 3)
    );
}

#[test]
fn a_canary_that_would_wait_for_a_missing_job_is_refused() {
    let release = Release::new(Helm::V3, "migrations");
    release.deploy(&["--set=args={job/migrate}"]);
    let canary = |values: &str| {
        release.becalm(&[
            "variant",
            "up",
            "canary",
            "shop",
            "./chart",
            "--set=args={job/migrate}",
            values,
        ])
    };
    canary("--set=image=app:2,schema=migrate:2").refused(&["Deployment/web-canary", "Job/migrate"]);
    assert_eq!(release.versions("Deployment/web-canary"), []);
    let after = canary("--set=image=app:2").succeeded().after;
    let awaited = format!("job/{}", after["Job/migrate"].name());
    assert_eq!(
        after["Deployment/web-canary"].container()["args"][0],
        awaited
    );
}
