//! A Helm and a cluster for unit tests. A chart is a function that draws through a [`Template`], and gives its objects.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::cluster::Answer;
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::helm::supplied::Supplied;
use crate::helm::{CommandLine, Version, chart};
use crate::k8s::{Id, Object, config, manifest};
use crate::release::{self, Baseline, History, LiveObjects, Lookups, Revision, RevisionStatus};
use crate::replay::context::{Context, Occasion};
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{ChartCopy, Reporting, Setup};
use crate::replay::record::{self, Record, Successors};
use crate::replay::render::{Experiment, NoRender, Purpose, Render, Renderer};
use crate::replay::{Reason, Rendered, Request, by_rollback, run};
use crate::settings::{Options, Requests};

pub type Chart = fn(&mut Template) -> Vec<Value>;

const NAMESPACE: &str = "shop";
/// When each release is installed: 2027-01-01T00:00:00Z.
pub const NEW_YEAR: i64 = 1_798_761_600;

pub fn hash(text: &str) -> String {
    hex::encode(Digest::of_bytes(text.as_bytes()).as_bytes())
}

pub fn secret(name: &str, content: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": content})
}

pub fn workload(kind: &str, name: &str, container: Value) -> Value {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": {"template": {"spec": {"containers": [container]}}}})
}

/// One render. It does what `runtime.tpl` does.
pub struct Template<'a> {
    release: &'a Release,
    record: &'a Record,
    setup: &'a Setup,
    values: &'a Value,
    elements: Vec<String>,
    draws: Map<String, Value>,
    lookups: Map<String, Value>,
}

impl Template<'_> {
    pub fn value(&self, key: &str) -> String {
        self.values.text(key).into()
    }

    /// `randAlphaNum`. Calls with one `site` stand on lines that are alike.
    pub fn random(&mut self, site: &str, length: usize) -> String {
        let calls = &self.release.random_calls;
        calls.set(calls.get() + 1);
        let mut fresh = hash(&calls.get().to_string())
            .replace('0', "Z")
            .replace('1', "k");
        fresh.replace_range(..1, "r");
        self.draw(
            site,
            "randAlphaNum",
            json!([length]),
            fresh[..length].into(),
        )
    }

    pub fn revision(&mut self, site: &str) -> String {
        self.draw(
            site,
            ".Release.Revision",
            json!([]),
            self.release.next_number().to_string(),
        )
    }

    /// `now | unixEpoch`, by the release's own clock.
    pub fn seconds(&mut self, site: &str) -> i64 {
        self.now(site).as_second()
    }

    /// `now | dateModify | date`. Both layouts mean the same, one in Go's spelling and one in C's.
    pub fn date(&mut self, site: &str, hours_later: i64, layouts: [&str; 2]) -> String {
        let time = self.now(site) + SignedDuration::from_hours(hours_later);
        let given = json!([layouts[0], time.to_string()]);
        self.draw(site, "date", given, time.strftime(layouts[1]).to_string())
    }

    fn now(&mut self, site: &str) -> Timestamp {
        let clock = Timestamp::from_second(NEW_YEAR + self.release.seconds_passed).unwrap();
        self.draw(site, "now", json!([]), clock.to_string())
            .parse()
            .unwrap()
    }

    /// `range`, over names or over a counter.
    pub fn each<T>(
        &mut self,
        elements: &Value,
        mut body: impl FnMut(&mut Self, &str) -> T,
    ) -> Vec<T> {
        let mut results = Vec::new();
        for element in elements.as_array().into_iter().flatten() {
            let counter = if element.is_number() { "#" } else { "" };
            self.elements.push(format!("{counter}{element}"));
            results.push(body(self, element.to_string().trim_matches('"')));
            self.elements.pop();
        }
        results
    }

    pub fn list(&self, key: &str) -> Value {
        self.values[key].clone()
    }

    pub fn lookup(&mut self, name: &str, key: &str) -> Option<String> {
        let asked = format!("Secret/{NAMESPACE}/{name}");
        let live = self
            .release
            .live
            .get(&id_of(&secret(name, Value::Null)))
            .filter(|_| !self.setup.missing.contains(&asked));
        self.lookups.insert(asked, live.is_some().into());
        Some(config::as_text(&config::content_at(live?, key)?))
    }

    fn draw(&mut self, site: &str, call: &str, given: Value, fresh: String) -> String {
        let keys = (0..).map(|count| hash(&json!([site, self.elements, call, count]).to_string()));
        let key = keys
            .into_iter()
            .find(|key| !self.draws.contains_key(key))
            .unwrap();
        let arguments = given.to_string();
        let recorded = self
            .record
            .draws
            .get(&key)
            .filter(|it| it.arguments.is_empty() || it.arguments == arguments);
        let value = recorded.map_or(fresh, |entry| entry.value.clone());
        let draw = json!({
            "call": call, "given": given, "arguments": arguments, "value": value, "private_key": "", "is_fresh": recorded.is_none(),
            "scope": "all.yaml", "sites": [site], "elements": self.elements, "files": {}, "position": self.draws.len(),
        });
        self.draws.insert(key, draw);
        value
    }
}

fn id_of(object: &Value) -> Id {
    object.id().or_in(NAMESPACE)
}

struct FakeHelm<'a> {
    release: &'a Release,
    chart: Chart,
    /// The record of the last candidate, which Helm would store.
    stored: RefCell<Record>,
    renders: RefCell<Vec<Purpose>>,
}

impl FakeHelm<'_> {
    fn render(
        &self,
        purpose: Purpose,
        record: &Record,
        setup: &Setup,
        values: &Value,
    ) -> Result<Render> {
        self.renders.borrow_mut().push(purpose);
        let release = self.release;
        let mut template = Template {
            release,
            record,
            setup,
            values,
            elements: Vec::new(),
            draws: Map::new(),
            lookups: Map::new(),
        };
        let objects = (self.chart)(&mut template);
        let log = json!({
            "draws": template.draws, "lookups": template.lookups, "texts": {}, "files": {}, "is_verbatim": false, "crds": {},
            "release": "shop", "upgrade": release.next_number() > 1,
        });
        let version = Version { numbers: [4, 2, 0] };
        Render::new(
            manifest::stream_of(&objects),
            serde_json::from_value(log).unwrap(),
            BTreeSet::new(),
            version,
            NAMESPACE,
        )
    }
}

impl Renderer for FakeHelm<'_> {
    fn candidate(
        &self,
        _: &ChartCopy,
        record: &Record,
        setup: &Setup,
    ) -> Result<ControlFlow<NoRender, Render>> {
        self.stored.replace(record.clone());
        self.render(Purpose::Candidate, record, setup, &self.release.values)
            .map(Continue)
    }

    fn experiment(&self, experiment: &Experiment) -> Result<Arc<Render>> {
        let values = experiment.values.unwrap_or(&self.release.values);
        self.render(
            experiment.purpose,
            &experiment.record,
            &experiment.setup,
            values,
        )
        .map(Arc::new)
    }
}

/// A release, and the cluster that it is in. No guard stops a deploy here.
#[derive(Default)]
pub struct Release {
    /// For the next deploy, and those after it.
    pub values: Value,
    /// For the next deploy alone.
    pub requests: Requests,
    /// Of the last deploy.
    pub rendered: Rendered,
    pub renders: Vec<Purpose>,
    revisions: Vec<Revision>,
    live: HashMap<Id, Value>,
    random_calls: Cell<u64>,
    seconds_passed: i64,
}

impl LiveObjects for Release {
    fn get(&self, object: &Value) -> Answer<Option<Value>> {
        Ok(self.live.get(&id_of(object)).cloned())
    }
}

impl Release {
    pub fn with(values: Value) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }

    fn next_number(&self) -> u64 {
        self.revisions.len() as u64 + 1
    }

    fn baseline(&self) -> Baseline {
        let deployed = self
            .revisions
            .iter()
            .rposition(|it| it.status == RevisionStatus::Deployed);
        let history = History(self.revisions[deployed.unwrap_or(0)..].to_vec());
        let release = release::Release {
            name: "shop".into(),
            namespace: NAMESPACE.into(),
        };
        Baseline::of_release(release, history, self.live.clone())
    }

    fn helm(&self, chart: Chart) -> FakeHelm<'_> {
        FakeHelm {
            release: self,
            chart,
            stored: RefCell::default(),
            renders: RefCell::default(),
        }
    }

    /// Gives the files of the chart that Helm would store.
    fn replay(&mut self, chart: Chart) -> Result<Value> {
        let (requests, options) = (std::mem::take(&mut self.requests), Options::default());
        let (helm, baseline) = (self.helm(chart), self.baseline());
        let lookups = Lookups::through(NAMESPACE, self);
        let request = Request {
            options: &options,
            requests: &requests,
            lookups: Some(&lookups),
        };
        let deploy = Deploy::new(request, &baseline, &CommandLine::default());
        let supplied = Supplied {
            texts: vec![self.values.to_string().into_bytes()],
            is_complete: true,
            ..Supplied::default()
        };
        let mut files = chart::Chart::default();
        files
            .files
            .insert(chart::METADATA.into(), b"name: shop".into());
        files.files.insert(
            "templates/all.yaml".into(),
            b"{{ uuidv4 }}{{ lookup 1 2 3 4 }}".into(),
        );
        let copy = ChartCopy::new(files, &supplied, Reporting::Nothing)?;
        let occasion = Occasion {
            stores_revision: true,
            ..Occasion::default()
        };
        let context = Context {
            renderer: &helm,
            copy: &copy,
            deploy: &deploy,
            occasion,
        };
        let replayed = run::with_the_copy(context, &supplied)?
            .continue_value()
            .unwrap();
        let (record, renders) = (helm.stored.take(), helm.renders.take());
        (self.rendered, self.renders) = (replayed.rendered, renders);
        Ok(json!([{"name": record::FILE, "data": config::encode(&record.to_template())}]))
    }

    fn store(&mut self, objects: Vec<Value>, templates: Value, status: RevisionStatus) {
        let values = if self.values.is_null() {
            json!({})
        } else {
            self.values.clone()
        };
        let chart = json!({"templates": templates});
        self.revisions.push(Revision {
            number: self.next_number(),
            status,
            objects,
            chart,
            values,
            ..Revision::default()
        });
    }

    fn apply(&mut self, objects: &[Value]) {
        self.live = objects
            .iter()
            .map(|object| (id_of(object), object.clone()))
            .collect();
    }

    pub fn try_deploy(&mut self, chart: Chart) -> Result<()> {
        let templates = self.replay(chart)?;
        let objects = self.rendered.objects.clone();
        self.apply(&objects);
        self.store(objects, templates, RevisionStatus::Deployed);
        Ok(())
    }

    pub fn deploy(&mut self, chart: Chart) -> &mut Self {
        self.try_deploy(chart).unwrap();
        self
    }

    /// An upgrade that fails, after or before it has applied its objects.
    pub fn fail(&mut self, chart: Chart, has_applied: bool) -> &mut Self {
        let templates = self.replay(chart).unwrap();
        let objects = self.rendered.objects.clone();
        if has_applied {
            self.apply(&objects);
        }
        self.store(objects, templates, RevisionStatus::Failed);
        self
    }

    pub fn deploy_with_plain_helm(&mut self, chart: Chart) -> &mut Self {
        let render = self.helm(chart).render(
            Purpose::Plain,
            &Record::default(),
            &Setup::default(),
            &self.values,
        );
        let objects = render.unwrap().objects;
        self.apply(&objects);
        self.store(objects, json!([]), RevisionStatus::Deployed);
        self
    }

    /// Gives the warnings.
    pub fn roll_back(&mut self, number: usize) -> Vec<String> {
        let target = self.revisions[number - 1].clone();
        let revival = by_rollback(&self.baseline(), &target);
        let mut templates = target.chart["templates"].as_array().unwrap().clone();
        if let Some(text) = revival.successors.to_template(self.next_number()) {
            templates.insert(
                0,
                json!({"name": Successors::FILE, "data": config::encode(&text)}),
            );
        }
        self.apply(&target.objects);
        self.store(target.objects, templates.into(), RevisionStatus::Deployed);
        revival.warnings.iter().map(ToString::to_string).collect()
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.values[key] = value.into();
        self
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.seconds_passed += seconds;
        self
    }

    /// As a post-renderer would have edited the last deploy.
    pub fn edit_deployed(&mut self, edit: impl Fn(&mut Value)) -> &mut Self {
        let stored = &mut self.revisions.last_mut().unwrap().objects;
        stored
            .iter_mut()
            .chain(self.live.values_mut())
            .for_each(edit);
        self
    }

    /// As if the last deploy had left every object out of its manifest.
    pub fn drop_deployed(&mut self) -> &mut Self {
        self.revisions.last_mut().unwrap().objects.clear();
        self.live.clear();
        self
    }

    pub fn rotating(&mut self, field: &str) -> &mut Self {
        self.requests.rotate.push(field.into());
        self
    }

    pub fn keeping(&mut self, field: &str) -> &mut Self {
        self.requests.keep_value.push(field.into());
        self
    }

    /// Sets a key of a live Secret, or with `None` takes it out.
    pub fn edit(&mut self, name: &str, key: &str, text: Option<&str>) -> &mut Self {
        let blank = secret(name, json!({}));
        let content = self.live.entry(id_of(&blank)).or_insert(blank)["stringData"]
            .as_object_mut()
            .unwrap();
        match text {
            Some(text) => content.insert(key.into(), text.into()),
            None => content.remove(key),
        };
        self
    }

    /// A key of a live Secret.
    #[track_caller]
    pub fn read(&self, name: &str, key: &str) -> String {
        config::as_text(
            &config::content_at(&self.live[&id_of(&secret(name, Value::Null))], key).unwrap(),
        )
    }

    /// The live objects by their names.
    pub fn objects(&self) -> HashMap<&str, &Value> {
        self.live
            .values()
            .map(|object| (object.name(), object))
            .collect()
    }

    pub fn reasons(&self) -> Vec<Reason> {
        self.rendered.generated.iter().map(|it| it.reason).collect()
    }
}

/// The chart that most tests start from.
pub fn database(chart: &mut Template) -> Vec<Value> {
    let length = chart.value("length").parse().unwrap_or(16);
    let password = chart.random("password", length);
    let url = format!("db://app:{password}@{}/app", chart.value("host"));
    vec![
        secret("db", json!({"password": password})),
        secret("client", json!({"url": url})),
    ]
}

/// Its draw cannot be seen, or read back.
pub fn hashed_token(chart: &mut Template) -> Vec<Value> {
    let length = chart.value("length").parse().unwrap_or(16);
    vec![secret(
        "db",
        json!({"token": hash(&chart.random("token", length))}),
    )]
}
