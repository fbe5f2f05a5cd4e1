//! One Helm command line that can be rendered any number of times with the same inputs.

use std::io::Read;
use std::path::Path;
use std::process::{Output, Stdio};
use std::{fs, io};

use super::command_line::CommandLine;
use super::folder::PrivateFolder;
use super::post_renderer::PostRenderer;
use super::program::Helm;
use super::relay::{Relay, Streams};
use super::{process, source};
use crate::diagnostic::{Context, Result};

const FILE_FLAGS: [&str; 2] = ["values", "set-file"];

pub struct Session<'h> {
    pub helm: &'h Helm,
    /// The user's command, with a chart on this machine and without a post-renderer.
    pub line: CommandLine,
    /// What `-f -` reads.
    pub stdin: Option<Vec<u8>>,
    post_renderer: Option<PostRenderer>,
    /// Holds the downloaded chart and the copies of pipes.
    _folder: PrivateFolder,
}

impl<'h> Session<'h> {
    pub fn new(helm: &'h Helm, mut line: CommandLine) -> Result<Self> {
        let folder = process::private_folder()?;
        let stdin = copy_inputs(&mut line, &FILE_FLAGS, folder.path())?;
        source::localize(helm, &mut line, folder.path())?;
        let post_renderer = PostRenderer::take(&mut line, helm.major()?)?;
        Ok(Self {
            helm,
            line,
            stdin,
            post_renderer,
            _folder: folder,
        })
    }

    /// Whether two renders at once would trip over each other's files. The secrets plugin decrypts
    /// values beside the encrypted file.
    pub fn writes_inputs(&self) -> bool {
        self.line.is_wrapped()
    }

    /// Starts Helm with `line`, which is this session's or derived from it.
    pub fn start(&self, line: &CommandLine, streams: Streams) -> Result<Relay> {
        Relay::start(self.helm, line, streams, self.stdin.as_deref())
    }

    /// Runs `line` with no becalm in it, and gives what it printed.
    pub fn run_alone(&self, line: &CommandLine) -> Result<Output> {
        let mut command = self.helm.command(&line.arguments());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        process::spawn(
            &mut command,
            Some(self.stdin.as_deref().unwrap_or_default()),
        )?
        .wait()
    }

    /// A program as the post-renderer, also on Helm 4.
    pub fn post_render_with(&mut self, program: String, arguments: Vec<String>) {
        self.post_renderer = Some(PostRenderer::program(program, arguments));
    }

    pub fn has_post_renderer(&self) -> bool {
        self.post_renderer.is_some()
    }

    pub fn post_render(&self, stream: String) -> Result<String> {
        match &self.post_renderer {
            Some(renderer) => renderer.run(&stream),
            None => Ok(stream),
        }
    }
}

/// Lets several sessions be made of one command line: downloads its chart, and copies what can be read only once. The
/// folder holds both.
pub fn make_repeatable(helm: &Helm, line: &mut CommandLine) -> Result<PrivateFolder> {
    let folder = process::private_folder()?;
    if let Some(stdin) = copy_inputs(line, &FILE_FLAGS, folder.path())? {
        let copy = folder.path().join("stdin");
        fs::write(&copy, stdin).context("cannot keep the values from stdin")?;
        for flag in FILE_FLAGS {
            for list in line.values_mut(flag) {
                let entries =
                    list.split(',')
                        .map(|entry| match entry.trim_end().strip_suffix('-') {
                            Some(key) if key.trim().is_empty() || key.ends_with('=') => {
                                format!("{}{}", key.trim(), copy.display())
                            }
                            _ => entry.to_owned(),
                        });
                *list = Vec::from_iter(entries).join(",");
            }
        }
    }
    source::localize(helm, line, folder.path())?;
    Ok(folder)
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
