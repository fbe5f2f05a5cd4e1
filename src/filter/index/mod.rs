//! What rules need to know about the whole stream before they edit one object of it.
//!
//! Documents are parsed when needed and dropped again, so memory stays near the size of the input.

mod batches;
mod catalogue;
mod command;
mod fingerprint;
pub mod mentions;
mod moving;
mod names;
mod peers;
mod usage;
mod verdict;

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;

pub use catalogue::{Catalogue, Member};
pub use names::{Obstacle, Version};

use crate::diagnostic::Result;
use crate::k8s::manifest::{self, Source};
use crate::k8s::selector::Selector;
use crate::parallel;
use crate::settings::Options;
use batches::{Gathered, gather};

/// Below this many bytes, starting threads costs more than they save.
const PARALLEL_FROM: usize = 64 << 10;

pub struct Survey<'a> {
    pub options: &'a Options,
    pub sources: Vec<Source<'a>>,
    /// How many of the sources are the stream's own. The rest are hooks that Helm keeps out of it.
    pub visible: usize,
    pub catalogue: Catalogue,
    /// By document: the content of each ConfigMap and Secret, with its member.
    configs: Vec<OnceLock<Vec<(usize, usage::Config)>>>,
    /// By member: whether it spells the name of a versioned object.
    mentioning: Vec<bool>,
    /// By member: the version of each object that can be named after its content.
    pub versions: HashMap<usize, Version>,
    /// By label: the selectors that use it. Few streams need this.
    selectors: OnceLock<HashMap<String, Vec<Selector>>>,
    threads: usize,
}

impl<'a> Survey<'a> {
    pub fn new(stream: &'a str, hidden_hooks: &'a str, options: &'a Options) -> Result<Self> {
        let mut sources = manifest::sources(stream)?;
        let visible = sources.len();
        sources.extend(manifest::sources(hidden_hooks)?);
        let threads = if stream.len() < PARALLEL_FROM {
            1
        } else {
            parallel::cores()
        };
        let catalogue = Catalogue::new(&sources, visible, options, threads)?;
        let configs = sources.iter().map(|_| OnceLock::new()).collect();
        let mentioning = vec![false; catalogue.members.len()];
        let (versions, selectors) = Default::default();
        let mut survey = Self {
            options,
            sources,
            visible,
            catalogue,
            configs,
            mentioning,
            versions,
            selectors,
            threads,
        };
        survey.name_versions()?;
        Ok(survey)
    }

    /// Runs `work` on each document, given its position, and yields in order what it finds.
    pub fn each_source<Found: IntoIterator<Item: Send>>(
        &self,
        work: impl Fn(usize, &Source<'a>) -> Result<Found> + Sync,
    ) -> Result<Gathered<Found::Item>> {
        gather(&self.sources, self.threads, work)
    }

    /// Runs `work` on each object of the documents that have a `wanted` member, and keeps what it returns.
    pub fn each_object<R: Send>(
        &self,
        wanted: impl Fn(&Member, &Source) -> bool + Sync,
        work: impl Fn(&Member, &mut Value) -> Option<R> + Sync,
    ) -> Result<Gathered<(usize, R)>> {
        self.each_source(|position, source| {
            let any_wanted = self
                .catalogue
                .in_document(position)
                .iter()
                .any(|member| wanted(member, source));
            if any_wanted {
                self.each_object_in(position, &work)
            } else {
                Ok(Vec::new())
            }
        })
    }

    fn each_object_in<R>(
        &self,
        document: usize,
        work: impl Fn(&Member, &mut Value) -> Option<R>,
    ) -> Result<Vec<(usize, R)>> {
        let mut root = self.sources[document].parse()?.value();
        let objects = self
            .catalogue
            .in_document(document)
            .iter()
            .zip(manifest::objects_in(&mut root));
        let mut found: Vec<_> = objects
            .filter_map(|(member, object)| Some((member.index, work(member, object)?)))
            .collect();
        found.shrink_to_fit();
        Ok(found)
    }

    /// False if no rule would touch the member, so that its document need not be parsed again.
    pub fn may_change(&self, member: &Member) -> bool {
        member.has_work || self.mentioning[member.index]
    }
}
