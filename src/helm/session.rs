//! One Helm command line that can be rendered any number of times with the same inputs.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::post_renderer::PostRenderer;
use super::relay::{Relay, Streams};
use super::{CommandLine, Helm, chart, process, view, zone};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::filter::NOTHING;
use crate::k8s::Object;
use crate::yaml::path::items;

/// Set for the user's post-renderer. A becalm that runs there leaves the work to the helper.
pub const UNDER_HELPER: &str = "BECALM_UNDER_HELPER";

/// Flags that only shape the output or have side effects, and so have no place in an extra render.
const NOT_FOR_EXTRAS: [&str; 8] = [
    "output",
    "debug",
    "hide-secret",
    "dependency-update",
    "output-dir",
    "show-only",
    "no-hooks",
    "skip-tests",
];

pub struct Session<'h> {
    pub helm: &'h Helm,
    pub line: CommandLine,
    /// Before any render.
    pub started: Timestamp,
    post_renderer: Option<PostRenderer>,
    /// What `-f -` reads.
    stdin: Option<Vec<u8>>,
    _copies: TempDir,
}

/// How an extra render differs from the real one.
#[derive(Clone, Copy, Default)]
pub struct Variation {
    /// A time zone, in seconds east of UTC.
    pub zone: Option<i32>,
    /// Shift the revision and the time. For a packed chart that means fetching and unpacking it.
    pub shifted: bool,
}

/// The result of a render that Helm was not allowed to apply.
pub struct Extra {
    /// After the user's post-renderer.
    pub stream: String,
    /// The hooks that Helm 3 kept out of the stream.
    pub hidden_hooks: String,
    /// Helm's description of the release, with `config` and `chart`. Null for `helm template`.
    pub release: Value,
}

impl<'h> Session<'h> {
    pub fn new(helm: &'h Helm, mut line: CommandLine) -> Result<Self> {
        let post_renderer = PostRenderer::take(&mut line, helm.major()?)?;
        let copies = process::private_folder()?;
        let stdin = copy_inputs(&mut line, &["values", "set-file"], copies.path())?;
        Ok(Self {
            helm,
            line,
            started: Timestamp::now(),
            post_renderer,
            stdin,
            _copies: copies,
        })
    }

    /// Whether the command renders with no release.
    pub fn is_offline(&self) -> bool {
        self.line.subcommand() == "template"
    }

    /// Whether a render writes files that another would trip over, so that extra ones must start after the first.
    pub fn writes_inputs(&self) -> bool {
        self.line.is_wrapped() || self.line.is_on("dependency-update")
    }

    /// Whether the chart comes from an archive, a repository or a registry.
    pub fn is_packed(&self) -> bool {
        !chart::is_folder(&self.line)
    }

    /// The values that the command line supplies, as far as they can be read without Helm.
    pub fn supplied(&self) -> Vec<Value> {
        let lists = ["set", "set-string", "set-literal", "set-json"]
            .iter()
            .flat_map(|flag| self.line.values(flag));
        let pairs = lists
            .flat_map(|list| list.split(','))
            .filter_map(|pair| pair.split_once('='));
        let files = self
            .line
            .values("values")
            .flat_map(|list| list.split(','))
            .flat_map(fs::read)
            .chain(self.stdin.clone());
        pairs
            .map(|pair| Value::from_iter([pair]))
            .chain(files.flat_map(|bytes| serde_yaml::from_slice(&bytes)))
            .collect()
    }

    pub fn start(&self, streams: Streams) -> Result<Relay> {
        Relay::start(self.helm, &self.line, streams, None, self.stdin.as_deref())
    }

    pub fn post_render(&self, stream: String) -> Result<String> {
        self.post_renderer
            .as_ref()
            .map(|renderer| renderer.run(&stream))
            .unwrap_or(Ok(stream))
    }

    /// Renders as the real command would, and applies nothing. Without a variation, it stands in for that command.
    pub fn extra(&self, variation: Option<Variation>) -> Result<Extra> {
        let folder = process::private_folder()?;
        let mut line = self.line.clone();
        line.remove(if variation.is_some() {
            &NOT_FOR_EXTRAS
        } else {
            &NOT_FOR_EXTRAS[..3]
        });
        let offline = self.is_offline();
        if !offline {
            if !line.is_on("dry-run") {
                line.add("dry-run", "server");
            }
            line.add("output", "json");
            line.add("disable-openapi-validation", "true");
        }
        if variation.is_some_and(|variation| variation.shifted) {
            let view = view::build(self.helm, &self.line, folder.path(), !offline)?;
            line.set_chart(&view.display().to_string());
            line.remove(&chart::SOURCE_FLAGS);
        }
        let zone_file = folder.path().join("zone");
        let zone = variation.and_then(|variation| variation.zone);
        zone.map(|offset| fs::write(&zone_file, zone::file(offset)))
            .transpose()
            .context("cannot write a zone file")?;
        let mut run = Relay::start(
            self.helm,
            &line,
            Streams::Captured,
            zone.map(|_| &*zone_file),
            self.stdin.as_deref(),
        )?;
        let name = format!("`helm {}`", line.subcommand());
        let Some(stream) = run.rendered() else {
            process::stdout_of(&name, run.finish()?)?;
            return Err(Diagnostic::new(format!("{name} rendered nothing")));
        };
        // With nothing to apply, Helm has nothing to look up or validate, and prints little but the hooks.
        let printed = process::stdout_of(&name, run.resume(NOTHING)?)?;
        let stream = self.post_render(stream)?;
        if offline {
            let hooks = printed.find("---\n").map_or("", |start| &printed[start..]);
            return Ok(Extra {
                stream,
                hidden_hooks: hooks.into(),
                release: Value::Null,
            });
        }
        let json = printed
            .lines()
            .rfind(|line| line.starts_with('{'))
            .unwrap_or_default();
        let release: Value =
            serde_json::from_str(json).context(format!("cannot read what {name} printed"))?;
        let hidden_hooks = items(&release["hooks"])
            .flat_map(|hook| ["---\n", hook.text("manifest"), "\n"])
            .collect();
        Ok(Extra {
            stream,
            hidden_hooks,
            release,
        })
    }
}

/// Points these flags at copies of the files that can be read only once. Gives stdin, if one of them reads it.
pub fn copy_inputs(
    line: &mut CommandLine,
    flags: &[&str],
    copies: &Path,
) -> Result<Option<Vec<u8>>> {
    let (mut stdin, mut count) = (None, 0);
    for flag in flags.iter().copied() {
        for list in line.values_mut(flag) {
            let mut entries: Vec<String> = list.split(',').map(String::from).collect();
            for entry in &mut entries {
                let start = entry
                    .find('=')
                    .filter(|_| flag == "set-file")
                    .map_or(0, |equals| equals + 1);
                let file = &entry[start..];
                if file.trim() == "-" {
                    io::stdin()
                        .read_to_end(stdin.get_or_insert_default())
                        .context("cannot read values from stdin")?;
                } else if is_read_once(Path::new(file)) {
                    count += 1;
                    let copy = copies.join(count.to_string());
                    fs::read(file)
                        .and_then(|bytes| fs::write(&copy, bytes))
                        .context(format!("cannot read {file}"))?;
                    entry.replace_range(start.., &copy.display().to_string());
                }
            }
            *list = entries.join(",");
        }
    }
    Ok(stdin)
}

/// A pipe, as from `<(...)`, or an open descriptor.
fn is_read_once(file: &Path) -> bool {
    file.starts_with("/dev")
        || fs::metadata(file).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
