//! Runs the extra renders, and as many more as it takes to trust what they show.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::thread;

use jiff::Timestamp;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::relay::Relay;
use crate::helm::{self, Extra, Session, Variation, chart, process, view};
use crate::k8s::{Object, config, manifest, marks};
use crate::parallel;
use crate::release::history;
use crate::volatile::{self, Clock, Experiment, Held, Past, Probe};
use crate::yaml::Tree;
use crate::yaml::path::{Path, items, leaves};

/// An experiment, and the session that can extend it.
pub struct Lab<'a> {
    pub session: &'a Session<'a>,
    pub experiment: Experiment,
    /// As the first extra render had them; `None` if it failed.
    pub hidden_hooks: Option<String>,
    /// Helm's description of that render.
    described: Value,
    pub warnings: Vec<Diagnostic>,
    was_shifted: bool,
}

impl<'a> Lab<'a> {
    /// Waits for the render of a running Helm; `None` if it ends without one.
    pub fn beside(session: &'a Session, run: &mut Relay) -> Result<Option<Self>> {
        Self::open(session, || {
            run.rendered()
                .map(|stream| session.post_render(stream))
                .transpose()
        })
    }

    /// A dry run stands in for the real render. Under `helm template` it includes the hooks.
    pub fn beside_dry_run(session: &'a Session) -> Result<Self> {
        let with_hooks = |real: Extra| {
            Some(
                real.stream
                    + if session.is_offline() {
                        &real.hidden_hooks
                    } else {
                        ""
                    },
            )
        };
        Self::open(session, || session.extra(None).map(with_hooks))?
            .ok_or_else(|| Diagnostic::new("Helm rendered nothing"))
    }

    /// Runs the first extra render beside the real one where it can.
    fn open(
        session: &'a Session,
        real: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<Self>> {
        // With no release to compare with, nothing would show later that a packed chart is worth unpacking.
        let (offset, shifted) = (
            helm::distant_offset(session.started),
            session.is_offline() || !session.is_packed(),
        );
        let first_extra = || {
            session.extra(Some(Variation {
                zone: Some(offset),
                shifted,
            }))
        };
        let renders: Result<_> = thread::scope(|scope| {
            let beside = (!session.writes_inputs()).then(|| scope.spawn(first_extra));
            Ok(real()?.map(|stream| (stream, beside.map_or_else(first_extra, parallel::join))))
        });
        let Some((stream, first)) = renders? else {
            return Ok(None);
        };
        let (objects, templates) = manifest::with_templates(&stream)?.into_iter().unzip();
        let during = session.started.as_second()..=Timestamp::now().as_second();
        let clock = Clock {
            during,
            offset: helm::local_offset(session.started),
        };
        let supplied = session.supplied().into();
        let mut lab = Self {
            session,
            experiment: Experiment {
                stream,
                objects,
                templates,
                sources: Vec::new(),
                probes: Vec::new(),
                clock,
                supplied,
            },
            hidden_hooks: None,
            described: Value::Null,
            warnings: Vec::new(),
            was_shifted: shifted,
        };
        // A chart may refuse another time or revision. Its passwords can be held all the same.
        let first = match lab.add(first, offset)? {
            None => lab.add(
                session.extra(Some(Variation::default())),
                lab.experiment.clock.offset,
            )?,
            first => first,
        };
        if first.is_none() {
            let cause = lab.warnings.drain(..).next_back().map(|warning| {
                warning.hint("only the filter's rules apply, so generated values are new")
            });
            lab.warnings.extend(cause);
        }
        if let Some(first) = first {
            lab.experiment.sources = sources(session, &first.release);
            lab.experiment.supplied =
                all_supplied(session, &first.release, &lab.experiment.sources);
            (lab.hidden_hooks, lab.described) = (Some(first.hidden_hooks), first.release);
        }
        Ok(Some(lab))
    }

    pub fn chart_version(&self) -> Option<&str> {
        self.described["chart"]["metadata"]["version"].as_str()
    }

    /// A function from a release and one of its revisions to the names of the values that the user now supplies
    /// differently.
    pub fn values_comparison(&self) -> impl Fn(&str, u64) -> Option<Vec<String>> + use<'a> {
        let (session, new) = (self.session, self.described["config"].clone());
        move |name, revision| {
            let old = history::values(session.helm, &session.line, name, revision).ok()?;
            let places = leaves(&old)
                .into_iter()
                .chain(leaves(&new))
                .map(|(path, _)| path);
            Some(
                places
                    .filter(|path| !path.0.is_empty() && path.get(&old) != path.get(&new))
                    .map(|path| path.to_string())
                    .collect(),
            )
        }
    }

    /// A failed extra render costs only what it would have shown.
    fn add(&mut self, extra: Result<Extra>, offset: i32) -> Result<Option<Extra>> {
        process::check_interrupt()?;
        let read = |extra: Extra| {
            Ok((
                Probe {
                    objects: manifest::objects(&extra.stream)?,
                    hidden_hooks: manifest::objects(&extra.hidden_hooks)?,
                    offset,
                },
                extra,
            ))
        };
        match extra.and_then(read) {
            Ok((mut probe, mut extra)) => {
                // A real render that shows its hooks is compared with theirs.
                if self.experiment.objects.iter().any(Object::is_hook) {
                    probe.objects.append(&mut probe.hidden_hooks);
                    extra.hidden_hooks.clear();
                }
                self.experiment.probes.push(probe);
                self.experiment.clock.during =
                    *self.experiment.clock.during.start()..=Timestamp::now().as_second();
                Ok(Some(extra))
            }
            Err(error) => {
                let warning =
                    Diagnostic::new("an extra render failed, so volatile values may be missed");
                self.warnings.push(warning.detail(error.to_string()));
                Ok(None)
            }
        }
    }

    /// Adds renders in the real one's zone, side by side.
    pub fn extend(&mut self, count: usize) -> Result<()> {
        let variations: Vec<Variation> = (0..count)
            .map(|index| Variation {
                zone: None,
                shifted: !self.session.is_packed() || index == 0 && !self.was_shifted,
            })
            .collect();
        self.was_shifted = true;
        for extra in parallel::map(&variations, count, |variation| {
            self.session.extra(Some(*variation))
        }) {
            self.add(extra, self.experiment.clock.offset)?;
        }
        Ok(())
    }

    /// `revision` is the number that the real render has.
    pub fn hold(&mut self, past: &Past, revision: u64) -> Result<Held> {
        loop {
            let held = volatile::hold(&self.experiment, past);
            let missing = held
                .probes_wanted
                .saturating_sub(self.experiment.probes.len());
            let missing = missing.max(usize::from(
                !self.was_shifted
                    && may_show_moment(&self.experiment, &held.objects, &past.objects, revision),
            ));
            if missing == 0 || !self.warnings.is_empty() {
                return Ok(held);
            }
            self.extend(missing.min(2))?;
        }
    }
}

/// Helm describes the chart's own templates. The files themselves are read where that takes no download, or where
/// there is no description.
fn sources(session: &Session, described: &Value) -> Vec<(String, String)> {
    if !session.is_packed() || described.is_null() {
        return chart::sources(session.helm, &session.line).unwrap_or_default();
    }
    let source = |file: &Value| {
        Some((
            file.text("name").to_owned(),
            config::decode_text(file.text("data"))?,
        ))
    };
    items(&described["chart"]["templates"])
        .filter_map(source)
        .collect()
}

/// What the user and the chart's defaults supply.
fn all_supplied(session: &Session, described: &Value, sources: &[(String, String)]) -> Value {
    let defaults = sources
        .iter()
        .filter(|(path, _)| path.ends_with("values.yaml"))
        .flat_map(|(_, text)| Tree::parse(text));
    let from_helm = [&described["config"], &described["chart"]["values"]].map(Value::clone);
    from_helm
        .into_iter()
        .chain(session.supplied())
        .chain(defaults.map(|tree| tree.value()))
        .collect()
}

/// Whether anything new in the render may come from the revision or the clock.
fn may_show_moment(
    experiment: &Experiment,
    objects: &[Value],
    past: &[Value],
    revision: u64,
) -> bool {
    let known: HashSet<&Value> = past
        .iter()
        .flat_map(leaves)
        .map(|(_, value)| value)
        .collect();
    let is_fresh = |(path, value): &(Path, &Value)| {
        !known.contains(value) && path.outward().next() != Some(marks::HELM_FILENAME)
    };
    let mut fresh = objects
        .iter()
        .filter(|object| !object.is_hook())
        .flat_map(leaves)
        .filter(is_fresh);
    let reads_clock = LazyCell::new(|| {
        experiment
            .sources
            .iter()
            .any(|(_, text)| view::later(text).is_some())
    });
    !past.is_empty()
        && fresh.any(|(_, value)| value.to_string().contains(&revision.to_string()) || *reads_clock)
}
