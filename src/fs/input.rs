//! Opens inputs: files, disks, pipes and commands.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::changes::{Change, ReadLog};
use super::direct::{DirectInput, DirectIo};
use super::identity::look_alike;
use super::removal::Removal;
use super::stamp::Preserved;
use crate::error::Error;
use crate::io::{Source, Storage, Stream};
use crate::report::failure::Failure;
use crate::sys::{self, Blocking, Metadata};

pub(crate) struct Input {
    pub file: File,
    /// The file as it was when it was opened. Windows has none for a console.
    metadata: Option<Metadata>,
    seekable: bool,
    direct: Option<DirectInput>,
    removal: Option<Removal>,
}

impl Input {
    /// Opens `path`, or stdin.
    pub fn open(path: Option<&Path>, will_be_removed: bool) -> Result<Self> {
        let file = path.map_or_else(sys::stdin, File::open)?;
        let metadata = sys::fresh_metadata(&file).ok();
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
        let removal = path.filter(|_| will_be_removed).map(|path| Removal::prepare(path, &file));
        Ok(Self { removal: removal.transpose()?, file, metadata, seekable, direct: None })
    }

    /// A regular file that is open already.
    pub fn of_regular(file: File) -> Result<Self> {
        let metadata = Some(sys::fresh_metadata(&file)?);
        Ok(Self { file, metadata, seekable: true, direct: None, removal: None })
    }

    /// Goes around the cache if `direct_io` applies to the `wanted` bytes. Returns the threads to read
    /// with, given the `cores` that this file may use.
    pub fn choose_reads(
        &mut self,
        direct_io: DirectIo,
        wanted: Option<u64>,
        cores: usize,
    ) -> usize {
        self.direct = self.storage().and_then(|file| DirectInput::open(file, direct_io, wanted));
        if self.is_direct() { DirectInput::threads(cores) } else { cores }
    }

    /// Frees the descriptors that only reading needs.
    pub fn end_reads(&mut self) {
        self.direct = None;
    }

    pub fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    pub fn source(&self) -> crate::error::Result<Source<'_>> {
        if let Some(direct) = &self.direct {
            Source::storage(direct)
        } else if self.seekable {
            Source::storage(&self.file)
        } else {
            Ok(Source::stream(Pipe::new(&self.file, self.metadata.as_ref())))
        }
    }

    /// The file, if it can be read at any offset.
    pub fn storage(&self) -> Option<&File> {
        self.seekable.then_some(&self.file)
    }

    /// Reads the file at offsets, by direct I/O if that was chosen. Reads from a pipe will fail.
    pub fn fastest_storage(&self) -> &(dyn Storage + Sync) {
        self.direct.as_ref().map_or(&self.file as _, |direct| direct as _)
    }

    /// A handle that outlives this input, or None for a pipe. Unlike [`Self::storage`], it is also
    /// given for an empty file, since one that a crash has left empty still has its parity.
    pub fn owned_storage(&self) -> Option<crate::error::Result<OwnedStorage>> {
        let is_empty = self.metadata.as_ref().is_some_and(|it| it.is_file() && it.len() == 0);
        let clone = || match &self.direct {
            Some(direct) => Ok(OwnedStorage(Box::new(direct.try_clone()?))),
            None => Ok(OwnedStorage(Box::new(self.file.try_clone()?))),
        };
        (self.seekable || is_empty).then(|| clone().map_err(Error::Read))
    }

    /// The time and the rights that the file had when it was opened.
    pub fn stamp(&self) -> Option<Preserved> {
        let metadata = self.metadata.as_ref()?;
        let preserved = Preserved::of(metadata)?.limited_to(|| sys::allowed_by_acl(&self.file));
        Some(preserved.with_real_mode(sys::keeps_modes(&self.file, metadata)))
    }

    /// Whether something wrote to the file after it was opened.
    pub fn has_changed(&self) -> Result<bool> {
        match &self.metadata {
            Some(before) if before.is_file() => {
                Ok(!look_alike(before, &sys::fresh_metadata(&self.file)?))
            }
            _ => Ok(false),
        }
    }

    /// Like [`Self::has_changed`], but it also compares the change time, which a writer cannot set
    /// back. A new mode or name moves that time too.
    pub fn was_touched(&self) -> Result<bool> {
        let Some(before) = self.metadata.as_ref().filter(|it| it.is_file()) else {
            return Ok(false);
        };
        let now = sys::fresh_metadata(&self.file)?;
        Ok(!look_alike(before, &now) || sys::change_time(before) != sys::change_time(&now))
    }

    /// Whether it is a regular file, as opposed to a pipe, a terminal or a device.
    pub fn is_file(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_file)
    }

    /// Whether a write could come that moves none of its times, as one through a mapping can. A file
    /// that takes only one read is not worth the question.
    pub fn has_writer(&self) -> bool {
        const ONE_READ: u64 = 64 << 10;
        self.metadata.as_ref().is_some_and(|it| it.is_file() && it.len() > ONE_READ)
            && sys::has_writer(&self.file)
    }

    /// What has happened to the file since it was opened. `log` has the reads, if they were logged,
    /// and `had_writer` is what [`Self::has_writer`] said before them.
    pub fn change(&self, log: Option<&ReadLog>, had_writer: bool) -> Result<Change> {
        let Some(before) = self.metadata.as_ref().filter(|it| it.is_file()) else {
            return Ok(Change::None);
        };
        if !had_writer && !self.was_touched()? {
            return Ok(Change::None);
        }
        let has_grown = sys::metadata_of(&self.file)?.len() > before.len();
        let is_intact = match log {
            Some(log) => log.matches(&self.file)?,
            // A file that was empty, or is stdin with a position, is read like a pipe.
            None => !self.seekable && (has_grown || !self.has_changed()?),
        };
        Ok(match (is_intact, has_grown) {
            (false, _) => Change::Rewritten,
            (true, true) => Change::Grew,
            (true, false) => Change::None,
        })
    }

    /// Takes the file as it is now for the one that was opened, in order to read it again. `--rm`
    /// still goes by what it was at first.
    pub fn start_over(&mut self) -> io::Result<()> {
        self.metadata = Some(sys::fresh_metadata(&self.file)?);
        Ok(())
    }

    /// Removes the file, unless it is no longer what was read. Says whether its data lives on
    /// under another name.
    pub fn remove(self) -> Result<bool> {
        self.removal.context("not removed, because it is no regular file")?.carry_out(self.file)
    }
}

/// An input that is read through the cache, or by direct I/O.
pub(crate) struct OwnedStorage(Box<dyn Storage + Send + Sync>);

impl Storage for OwnedStorage {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn is_direct(&self) -> bool {
        self.0.is_direct()
    }
}

pub(crate) fn is_a_folder() -> Failure {
    Failure::new("is a folder")
        .hint("--recursive takes each file in it, and `aegisx restore` reads a backup")
}

/// A descriptor that is read in order, even if its owner made it non-blocking.
struct Pipe<'a> {
    file: &'a File,
    /// Its size when opened, if it is a regular file.
    promised: u64,
    is_fifo: bool,
    /// What a read in `wait` met: a byte, the end or an error.
    peeked: Option<io::Result<Option<u8>>>,
}

impl<'a> Pipe<'a> {
    fn new(file: &'a File, metadata: Option<&Metadata>) -> Self {
        let promised = metadata.filter(|metadata| metadata.is_file()).map_or(0, Metadata::len);
        Self { file, promised, is_fifo: metadata.is_some_and(sys::is_pipe), peeked: None }
    }

    fn is_ready(&mut self, timeout: Duration) -> bool {
        if self.peeked.is_some() || sys::wait_readable(self.file, timeout) {
            return true;
        }
        // On macOS `poll` never reports the end of a named FIFO. Only a read does.
        if self.is_fifo {
            let mut byte = [0];
            match sys::read_now(self.file, &mut byte) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => self.peeked = Some(read.map(|count| (count > 0).then_some(byte[0]))),
            }
        }
        self.peeked.is_some()
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(first) = buffer.first_mut()
            && let Some(peeked) = self.peeked.take()
        {
            let Some(byte) = peeked? else { return Ok(0) };
            *first = byte;
            return Ok(1);
        }
        match Blocking(self.file).read(buffer)? {
            0 if self.promised > 0 && sys::metadata_of(self.file)?.len() < self.promised => {
                Err(Error::InputShrank.into())
            }
            count => Ok(count),
        }
    }
}

impl Stream for Pipe<'_> {
    fn wait(&mut self, timeout: Duration) -> bool {
        self.is_ready(timeout)
    }
}

/// The output of a command. It ends only if the command succeeds, and is an error otherwise.
pub(crate) struct Producer {
    child: Child,
    output: File,
    /// The exit codes besides 0 that count as success.
    pub ok_codes: Vec<u8>,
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
        Ok(Self { child, output, ok_codes: Vec::new(), failed: None })
    }

    /// Replaces an error of reading with the command's failure, if that was its cause.
    pub fn explain(&self, error: Error) -> anyhow::Error {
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
                status if self.ok_codes.iter().any(|&ok| status.code() == Some(ok.into())) => Ok(0),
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
