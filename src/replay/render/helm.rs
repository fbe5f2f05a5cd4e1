//! Runs Helm on the chart's copy: all the I/O of replay.
//!
//! Helm renders before it stores or applies anything, and then waits in its post-renderer. So every
//! render here is the user's own command, and all but the last are simply never let go on. One that is sure not to be
//! deployed reads the cluster through the [`Mirror`].

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::process::Output;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::json;

use super::output::Render;
use super::paused::Paused;
use super::renderer::{Experiment, NoRender, Purpose, Renderer};
use crate::cluster::Mirror;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::digest::Digest;
use crate::helm::relay::{Relay, Streams};
use crate::helm::{CommandLine, Major, PrivateFolder, Session, documents, process, supplied};
use crate::k8s::{config, manifest};
use crate::replay::instrument::{ChartCopy, Log, Setup};
use crate::replay::record::Record;
use crate::{parallel, screen};

/// A text for `tpl` can only be rewritten once a render has shown it, and may hold another.
const MAX_TEXT_DEPTH: usize = 5;

/// Who sees what Helm prints.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    User,
    Becalm,
}

pub struct HelmRenderer<'a> {
    pub session: &'a Session<'a>,
    pub audience: Audience,
    pub mirror: Option<&'a Mirror<'a>>,
    namespace: String,
    /// A name that Helm made up for the release, which later renders must keep.
    generated_name: OnceLock<String>,
    /// The experiments so far, by their inputs.
    done: Mutex<HashMap<Digest, Arc<Render>>>,
    /// The Helm that waits with the last candidate.
    candidate: Mutex<Option<Relay>>,
    /// One that was started ahead of the first candidate, and its record.
    early: Mutex<Option<(Record, Rendering)>>,
}

/// A Helm that has been started on the copy.
struct Rendering {
    helm: Relay,
    is_mirrored: bool,
    /// Holds the copy, which has the record in it. It goes as soon as Helm has rendered.
    _folder: PrivateFolder,
}

/// A Helm that has rendered, and waits.
pub struct Waiting {
    pub render: Render,
    pub helm: Relay,
}

pub enum Attempt {
    Waiting(Box<Waiting>),
    /// Helm has ended without a render. The user has not been told why.
    Ended(Relay),
}

impl Renderer for HelmRenderer<'_> {
    fn candidate(
        &self,
        copy: &ChartCopy,
        record: &Record,
        setup: &Setup,
    ) -> Result<ControlFlow<NoRender, Render>> {
        drop(self.take_candidate());
        Ok(self
            .start_candidate(copy, record, setup)?
            .map_continue(|Waiting { render, helm }| {
                *self
                    .candidate
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner) = Some(helm);
                render
            }))
    }

    fn experiment(&self, experiment: &Experiment) -> Result<Arc<Render>> {
        let Experiment {
            purpose,
            copy,
            record,
            setup,
            values,
            unlike,
        } = experiment;
        let chart = std::ptr::from_ref(*copy).addr();
        let inputs = Digest::of_bytes(
            json!([chart, record, setup, values, unlike])
                .to_string()
                .as_bytes(),
        );
        let done = || self.done.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(render) = done().get(&inputs) {
            return Ok(render.clone());
        }
        let (mut line, folder) = (self.line(), process::private_folder()?);
        if let Some(values) = values {
            let file = folder.path().join("values.json");
            fs::write(&file, values.to_string()).context("cannot write the stored values")?;
            supplied::replace(&mut line, values, &file);
        }
        let Attempt::Waiting(waiting) = self.run(*purpose, copy, record.clone(), setup, &line)?
        else {
            process::check_interrupt()?;
            // Helm's own words would be about the copy, and could quote a generated value.
            return Err(Diagnostic::new("a further render of the chart failed"));
        };
        let render = Arc::new(waiting.render);
        done().insert(inputs, render.clone());
        Ok(render)
    }

    fn experiments(&self, experiments: &[Experiment]) -> Result<Vec<Arc<Render>>> {
        let threads = if self.session.writes_inputs() {
            1
        } else {
            parallel::cores()
        };
        parallel::map(experiments, threads, |it| self.experiment(it))
            .into_iter()
            .collect()
    }
}

impl<'a> HelmRenderer<'a> {
    pub fn new(session: &'a Session<'a>, audience: Audience, namespace: &str) -> Self {
        Self {
            session,
            audience,
            mirror: None,
            namespace: namespace.into(),
            generated_name: OnceLock::new(),
            done: Mutex::default(),
            candidate: Mutex::default(),
            early: Mutex::default(),
        }
    }

    /// Whether Helm 3 would hide Secrets from its post-renderer. becalm then hides them itself.
    fn hides_secrets(&self) -> bool {
        let line = &self.session.line;
        line.is_on("hide-secret")
            && line.is_on("dry-run")
            && self.session.helm.major() == Ok(Major::Three)
    }

    fn line(&self) -> CommandLine {
        let mut line = self.session.line.clone();
        if self.hides_secrets() {
            line.remove(&["hide-secret"]);
        }
        line
    }

    /// Starts the Helm for the first candidate, in case that has this record.
    pub fn start_early(&self, copy: &ChartCopy, record: Record) -> Result<()> {
        if copy.is_needed_for(&record) {
            let (setup, line) = (Setup::default(), self.line());
            let started = self.start(
                Purpose::Candidate,
                copy,
                &record,
                &setup,
                &line,
                self.mirror,
            )?;
            *self.early.lock().unwrap_or_else(PoisonError::into_inner) = Some((record, started));
        }
        Ok(())
    }

    /// The Helm that waits with the last candidate.
    pub fn take_candidate(&self) -> Result<Relay> {
        let helm = self
            .candidate
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        helm.ok_or_else(|| Diagnostic::new("Helm rendered nothing"))
    }

    fn start_candidate(
        &self,
        copy: &ChartCopy,
        record: &Record,
        setup: &Setup,
    ) -> Result<ControlFlow<NoRender, Waiting>> {
        let needs_copy = copy.is_needed_for(record);
        if needs_copy && let Attempt::Waiting(waiting) = self.replay(copy, record, setup)? {
            return Ok(Continue(*waiting));
        }
        process::check_interrupt()?;
        // Only the chart itself gives an error with the user's own file, line and text.
        match self.plain()? {
            Attempt::Ended(helm) => return Ok(Break(NoRender::Ended(self.explain_end(helm)?))),
            Attempt::Waiting(waiting) if !needs_copy => return Ok(Continue(*waiting)),
            Attempt::Waiting(_) => {}
        }
        // A passing fault, as of the network, must not pass for a fault of the copy.
        Ok(match self.replay(copy, record, setup)? {
            Attempt::Waiting(waiting) => Continue(*waiting),
            Attempt::Ended(_) => Break(NoRender::CopyFailed),
        })
    }

    pub fn pause(&self, helm: Relay, render: &Render) -> Paused {
        Paused {
            helm,
            is_verbatim: render.log.is_verbatim,
            hides_secrets: self.hides_secrets(),
            skipped_hooks: BTreeSet::new(),
        }
    }

    /// The user's command on the chart itself.
    pub fn plain(&self) -> Result<Attempt> {
        self.wait_for(
            Purpose::Plain,
            self.session.start(&self.line(), self.streams(&[]))?,
            None,
        )
    }

    /// The same, only to be looked at.
    pub fn plain_render(&self) -> Result<Render> {
        match self.plain()? {
            Attempt::Waiting(waiting) => Ok(waiting.render),
            Attempt::Ended(helm) => {
                self.explain_end(helm)?;
                Err(Diagnostic::new("Helm rendered nothing"))
            }
        }
    }

    /// The user's command on the copy.
    fn replay(&self, copy: &ChartCopy, record: &Record, setup: &Setup) -> Result<Attempt> {
        let mut line = self.line();
        if setup.record_in_subchart {
            // The added subchart shows among the values. An earlier render has validated them.
            line.add("skip-schema-validation", "true");
        }
        self.run(Purpose::Candidate, copy, record.clone(), setup, &line)
    }

    /// Shows why a Helm has ended. Where becalm is the audience, that is an error.
    pub fn explain_end(&self, helm: Relay) -> Result<Output> {
        if let Some(printed) = self.invalid_yaml()? {
            screen::whole(&printed).context("cannot write to stdout")?;
            return helm.resume_unheard("");
        }
        let output = helm.resume("")?;
        if self.audience == Audience::User {
            return Ok(output);
        }
        let name = format!("`helm {}`", self.session.line.subcommand());
        process::stdout_of(&name, output)?;
        Err(Diagnostic::new(format!("{name} rendered nothing")))
    }

    /// What `helm template --debug` prints of a chart that is not valid YAML. With a post-renderer,
    /// Helm 4 prints none of it.
    fn invalid_yaml(&self) -> Result<Option<Vec<u8>>> {
        let mut line = self.line();
        if self.audience != Audience::User
            || line.subcommand() != "template"
            || !line.is_on("debug")
        {
            return Ok(None);
        }
        line.remove(&["output-dir"]);
        let output = self.session.run_alone(&line)?;
        Ok((!output.status.success()).then_some(output.stdout))
    }

    /// `secret_files` are those that becalm has added to the chart, and that Helm is not to print.
    fn streams(&self, secret_files: &[String]) -> Streams {
        if self.audience == Audience::Becalm {
            return Streams::Captured;
        }
        // As JSON or YAML, Helm prints the chart that it stores.
        let prints_chart = self
            .session
            .line
            .value("output")
            .is_some_and(|format| format != "table");
        let printed = secret_files.iter().filter(|_| prints_chart);
        Streams::Held {
            secrets: printed.map(|text| config::encode(text)).collect(),
        }
    }

    /// Renders until every text that draws has been rewritten.
    fn run(
        &self,
        purpose: Purpose,
        copy: &ChartCopy,
        mut record: Record,
        setup: &Setup,
        line: &CommandLine,
    ) -> Result<Attempt> {
        let (mut depth, mut mirror) = (0, self.mirror);
        let mut early = None;
        if purpose == Purpose::Candidate {
            early = self
                .early
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take();
        }
        loop {
            let started = match early.take().filter(|(its_record, _)| *its_record == record) {
                Some((_, started)) => started,
                None => self.start(purpose, copy, &record, setup, line, mirror)?,
            };
            let attempt = self.wait_for(purpose, started.helm, Some(copy))?;
            depth += 1;
            match &attempt {
                // Whether a chart fails must not depend on the mirror.
                Attempt::Ended(_) if started.is_mirrored => mirror = None,
                Attempt::Waiting(it)
                    if !it.render.texts.is_subset(&record.texts) && depth < MAX_TEXT_DEPTH =>
                {
                    record.texts.extend(it.render.texts.clone());
                }
                _ => return Ok(attempt),
            }
        }
    }

    fn start(
        &self,
        purpose: Purpose,
        copy: &ChartCopy,
        record: &Record,
        setup: &Setup,
        line: &CommandLine,
        mirror: Option<&Mirror>,
    ) -> Result<Rendering> {
        let folder = process::private_folder()?;
        let line = self.on_archive(line, &copy.pack(record, setup)?, folder.path())?;
        let may_be_deployed = purpose == Purpose::Candidate && self.audience == Audience::User;
        let mut is_mirrored = false;
        let helm = if may_be_deployed {
            let mut files = vec![record.to_template()];
            files.extend(copy.key_template.clone());
            self.session.start(&line, self.streams(&files))?
        } else if let Some((helm, line)) =
            mirror.and_then(|it| it.redirect(self.session.helm, &line))
        {
            is_mirrored = true;
            Relay::start(
                &helm,
                &line,
                Streams::Captured,
                self.session.stdin.as_deref(),
            )?
        } else {
            self.session.start(&line, Streams::Captured)?
        };
        Ok(Rendering {
            helm,
            is_mirrored,
            _folder: folder,
        })
    }

    fn on_archive(&self, line: &CommandLine, archive: &[u8], folder: &Path) -> Result<CommandLine> {
        // `--generate-name` starts from the file's name.
        let name = Path::new(line.chart().unwrap_or_default()).file_name();
        let file = folder.join(name.unwrap_or("chart".as_ref()));
        fs::write(&file, archive).context("cannot write a copy of the chart")?;
        let mut line = line.clone();
        line.set_chart(&file.display().to_string());
        line.remove(&["dependency-update"]);
        if let Some(name) = self.generated_name.get() {
            line.remove(&["generate-name", "name-template"]);
            line.add("name-template", name);
        }
        Ok(line)
    }

    fn wait_for(
        &self,
        purpose: Purpose,
        mut helm: Relay,
        copy: Option<&ChartCopy>,
    ) -> Result<Attempt> {
        let Some(stream) = helm.rendered() else {
            return Ok(Attempt::Ended(helm));
        };
        let (mut stream, log) = Log::take_from(stream)?;
        let version = self.session.helm.version()?;
        if log.is_verbatim {
            // What is left in Helm's own stream is from a file that ran without the runtime, and the log lacks it.
            if !manifest::objects(&stream)?.is_empty() {
                return Ok(Attempt::Ended(helm));
            }
            stream = documents::stream_of(&log.files, version);
        }
        if self.session.line.release().is_none() && !log.release.is_empty() {
            self.generated_name.get_or_init(|| log.release.clone());
        }
        let mut texts = BTreeSet::new();
        if let Some(copy) = copy {
            texts.extend(
                log.texts
                    .values()
                    .filter(|text| copy.draws_in(text))
                    .cloned(),
            );
        }
        let is_verbatim = log.is_verbatim;
        let render = match Render::new(
            self.session.post_render(stream)?,
            log,
            texts,
            version,
            &self.namespace,
        ) {
            Ok(render) => render,
            // Helm has not parsed these files. Given the chart itself, it says what is wrong.
            Err(_) if is_verbatim => return Ok(Attempt::Ended(helm)),
            Err(error) => return Err(error),
        };
        tracing::debug!(
            ?purpose,
            draws = render.draws().len(),
            objects = render.objects.len(),
            "Helm has rendered"
        );
        Ok(Attempt::Waiting(Box::new(Waiting { render, helm })))
    }
}
