//! Opens inputs: files, disks, pipes and commands.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use aegisx::{Source, Stream};
use anyhow::{Context, Result};

use crate::cli::failure::Failure;
use crate::cli::sys::{self, FileId};

pub(crate) struct Input {
    pub file: File,
    path: Option<PathBuf>,
    /// As it was when opened. Windows has none for a console.
    metadata: Option<Metadata>,
    seekable: bool,
}

impl Input {
    /// Opens `path`, or stdin.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let file = path.map_or_else(sys::stdin, File::open)?;
        let metadata = file.metadata().ok();
        if metadata.as_ref().is_some_and(Metadata::is_dir) {
            return Err(is_a_folder().into());
        }
        // Files in /proc claim to be empty, and some cannot be read at an offset.
        let sized = metadata.as_ref().is_some_and(|metadata| {
            sys::is_disk(metadata) || metadata.is_file() && metadata.len() > 0
        });
        let seekable = sized && (&file).stream_position().is_ok_and(|position| position == 0);
        if !seekable {
            sys::grow_pipe(&file);
        } else if path.is_none() {
            // Reads at offsets leave the position alone, but the shell expects stdin to be used up.
            let _ = (&file).seek(SeekFrom::End(0));
        }
        Ok(Self { file, path: path.map(Path::to_owned), metadata, seekable })
    }

    pub fn source(&self) -> aegisx::Result<Source<'_>> {
        if self.seekable {
            Source::storage(&self.file)
        } else {
            Ok(Source::stream(Pipe {
                file: &self.file,
                promised: self
                    .metadata
                    .as_ref()
                    .filter(|metadata| metadata.is_file())
                    .map_or(0, Metadata::len),
            }))
        }
    }

    /// The file, if it can be read at any offset.
    pub fn storage(&self) -> Option<&File> {
        self.seekable.then_some(&self.file)
    }

    /// Whether something wrote to the file after it was opened.
    pub fn has_changed(&self) -> Result<bool> {
        match &self.metadata {
            Some(before) if before.is_file() => {
                let now = self.file.metadata()?;
                Ok(now.len() != before.len() || now.modified().ok() != before.modified().ok())
            }
            _ => Ok(false),
        }
    }

    /// Removes the file, unless it is no longer what was read. Says whether its data lives on
    /// under another name.
    pub fn remove(self) -> Result<bool> {
        let (Some(path), Some(before)) = (&self.path, &self.metadata) else {
            return Err(Failure::new("not removed, because it is no regular file").into());
        };
        let now = fs::metadata(path).context("not removed")?;
        let replaced = FileId::of(&now, Some(path)) != FileId::of(before, Some(path));
        // Removing a second name, perhaps in this very run, also moves the change time.
        let touched =
            sys::link_count(before) == 1 && sys::change_time(&now) != sys::change_time(before);
        if replaced || touched || self.has_changed()? {
            return Err(Failure::new("not removed, because it changed while it was being read")
                .hint("the output may lack that change; run again with -f")
                .into());
        }
        let has_other_name = path.is_symlink() || sys::link_count(&now) > 1;
        drop(self.file);
        fs::remove_file(path).context("not removed")?;
        Ok(has_other_name)
    }
}

pub(crate) fn is_a_folder() -> Failure {
    Failure::new("is a folder")
        .hint("use --recursive for each file in it, or pipe it through tar for one archive")
}

/// A descriptor that is read in order, even if its owner made it non-blocking.
struct Pipe<'a> {
    file: &'a File,
    /// Its size when opened, if it is a regular file.
    promised: u64,
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.file.read(buffer) {
                Ok(0) if self.promised > 0 && self.file.metadata()?.len() < self.promised => {
                    return Err(aegisx::Error::InputShrank.into());
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    _ = self.wait(Duration::from_secs(1))
                }
                result => return result,
            }
        }
    }
}

impl Stream for Pipe<'_> {
    fn wait(&mut self, timeout: Duration) -> bool {
        sys::wait_readable(self.file, timeout)
    }
}

/// The output of a command. It ends only if the command succeeds, and is an error otherwise.
pub(crate) struct Producer {
    child: Child,
    output: File,
    /// How it ended, if that was not in success.
    failed: Option<ExitStatus>,
}

impl Producer {
    pub fn spawn<'a>(
        words: &[OsString],
        hidden_variables: impl Iterator<Item = &'a OsStr>,
    ) -> Result<Self> {
        let (program, arguments) = words.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        for variable in hidden_variables {
            command.env_remove(variable);
        }
        let mut child =
            command.args(arguments).stdout(Stdio::piped()).spawn().context("cannot be run")?;
        let output = sys::child_output(child.stdout.take().context("the command has no output")?);
        sys::grow_pipe(&output);
        Ok(Self { child, output, failed: None })
    }

    /// What lies behind an error of reading from it.
    pub fn explain(&self, error: aegisx::Error) -> anyhow::Error {
        self.failed.map_or(error.into(), |status| {
            anyhow::anyhow!("the command failed ({status}), so its output was not finished")
        })
    }
}

impl Read for Producer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.output.read(buffer)? {
            0 => match self.child.wait()? {
                status if status.success() => Ok(0),
                status => {
                    self.failed = Some(status);
                    Err(io::ErrorKind::UnexpectedEof.into())
                }
            },
            count => Ok(count),
        }
    }
}

impl Stream for &mut Producer {
    fn wait(&mut self, timeout: Duration) -> bool {
        sys::wait_readable(&self.output, timeout)
    }
}

impl Drop for Producer {
    /// If the output failed first, the command's work is wasted from here on.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
