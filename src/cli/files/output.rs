//! Decides whether and how an output may be written.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, IoSlice, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use aegisx::{Error, Sink};
use anyhow::Result;

use super::staged::{Staged, folder_of};
use crate::cli::failure::Failure;
use crate::cli::sys::{self, Access, FileId};
use crate::cli::terminal::names::show;

const MAX_SYMLINKS: usize = 40;

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// With whether `-o -` asked for it.
    Stdout { asked: bool },
    /// Named by `-o`. A symlink is followed, as a shell would.
    Named(PathBuf),
    /// Made from the input's name. A symlink that sits there is what gets replaced.
    Derived(PathBuf),
}

impl Target {
    pub fn from_flag(path: &Path) -> Self {
        if path == Path::new("-") {
            Self::Stdout { asked: true }
        } else {
            Self::Named(path.to_owned())
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Stdout { .. } => "stdout".into(),
            Self::Named(path) | Self::Derived(path) => show(path),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Ciphertext,
    /// Armor or a public key.
    Text,
    /// Plaintext or a secret key.
    Secret,
}

/// The rules for all the outputs of one run.
#[derive(Default)]
pub(crate) struct Outputs {
    pub force: bool,
    pub sync: bool,
    pub removes_inputs: bool,
    /// Whether `--output-dir` lets missing folders be made.
    pub make_folders: bool,
    /// The files that must survive, and what each is.
    protected: HashMap<FileId, &'static str>,
    /// Names can differ and still be one, as on a file system that ignores case.
    committed: Mutex<HashSet<FileId>>,
}

impl Outputs {
    pub fn protect(&mut self, files: impl IntoIterator<Item = FileId>, what: &'static str) {
        self.protected.extend(files.into_iter().map(|id| (id, what)));
    }

    pub fn open(&self, target: &Target, content: Content) -> Result<Output> {
        let path = match target {
            Target::Stdout { asked } => {
                return self.direct(sys::stdout, (!asked).then_some(content));
            }
            Target::Derived(path) => path.clone(),
            Target::Named(path) => {
                let mut path = path.clone();
                for _ in 0..MAX_SYMLINKS {
                    if let Some(descriptor) = sys::descriptor_named(&path) {
                        return self.direct(|| sys::inherited(descriptor), Some(content));
                    }
                    let Ok(link) = fs::read_link(&path) else { break };
                    path = folder_of(&path).join(link);
                }
                path
            }
        };
        if let Ok(linked) = fs::metadata(&path) {
            self.refuse_protected(&linked, Some(&path))?;
        }
        match fs::symlink_metadata(&path) {
            Ok(existing) if existing.is_dir() => {
                return Err(Failure::new("is a folder")
                    .hint("-o names a file; --output-dir names a folder")
                    .into());
            }
            Ok(existing) => {
                let is_replaced = existing.is_file() || existing.is_symlink();
                if (is_replaced || sys::is_disk(&existing)) && !self.force {
                    return Err(already_exists().into());
                }
                if !is_replaced {
                    return self
                        .direct(|| OpenOptions::new().write(true).open(&path), Some(content));
                }
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
                return Err(Failure::of(error).hint("choose a shorter name with -o").into());
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound || !can_name_a_file(&path) => {
                return Err(error.into());
            }
            Err(_) if self.make_folders => self.make_folder(folder_of(&path))?,
            Err(_) => {}
        }
        let access = if content == Content::Secret { Access::Owner } else { Access::Default };
        Ok(Output::Staged(Staged::create(&path, access)?, path))
    }

    /// Makes the output, whose sink has finished, visible and as durable as was asked.
    pub fn commit(&self, output: Output) -> Result<()> {
        let (staged, path) = match output {
            Output::Staged(staged, path) => (staged, path),
            Output::Direct(Direct { file, .. }) => {
                if self.sync || file.metadata().is_ok_and(|metadata| sys::is_disk(&metadata)) {
                    sys::sync_if_possible(&file)?;
                }
                return Ok(sys::check_close(&file)?);
            }
        };
        let replace = self.force && fs::symlink_metadata(&path).is_ok();
        let refuse_twin = |file: &File| {
            let mut committed = self.committed.lock().unwrap_or_else(PoisonError::into_inner);
            if self.force {
                let existing = fs::symlink_metadata(&path)
                    .ok()
                    .and_then(|existing| FileId::of(&existing, Some(&path)));
                if existing.is_some_and(|id| committed.contains(&id)) {
                    return Err(shared_output().into());
                }
                committed.extend(FileId::of(&file.metadata()?, None));
            }
            Ok(self.force.then_some(committed))
        };
        staged.commit(replace, self.sync, refuse_twin).map_err(|error| {
            match error.downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::AlreadyExists) => already_exists().into(),
                _ => error,
            }
        })
    }

    /// Makes `folder` and its parents. With `--sync`, each new entry is made durable too.
    pub fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let missing = folder
            .ancestors()
            .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
            .count();
        fs::create_dir_all(folder)?;
        let mut new_folders = folder.ancestors().take(if self.sync { missing } else { 0 });
        new_folders.try_for_each(|path| sys::sync_folder(folder_of(path)))
    }

    /// `content` is given unless a terminal may get anything.
    fn direct(
        &self,
        open: impl FnOnce() -> io::Result<File>,
        content: Option<Content>,
    ) -> Result<Output> {
        if self.removes_inputs {
            return Err(Failure::usage("--rm needs the output to be a regular file").into());
        }
        let file = open()?;
        if let Ok(metadata) = file.metadata() {
            self.refuse_protected(&metadata, None)?;
        }
        let content = content.filter(|_| file.is_terminal());
        if content == Some(Content::Ciphertext) {
            return Err(Failure::usage("is a terminal, and the output is binary")
                .hint("redirect it, name a file with -o, use --armor for text, or insist with -o -")
                .into());
        }
        sys::grow_pipe(&file);
        Ok(Output::Direct(Direct {
            file,
            text_check: (content == Some(Content::Secret)).then(Vec::new),
            met_binary: false,
        }))
    }

    fn refuse_protected(&self, metadata: &Metadata, path: Option<&Path>) -> Result<(), Failure> {
        match FileId::of(metadata, path).and_then(|id| self.protected.get(&id)) {
            Some(what) => Err(Failure::new(format!("the output is the same file as {what}"))
                .hint("choose another output")),
            None => Ok(()),
        }
    }
}

fn can_name_a_file(path: &Path) -> bool {
    path.file_name().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn already_exists() -> Failure {
    Failure::new("already exists").hint("use -f to replace it, or -o to choose another name")
}

pub(crate) fn shared_output() -> Failure {
    Failure::new("two inputs would share this output")
        .hint("give them to separate commands, with different outputs")
}

pub(crate) enum Output {
    Staged(Staged, PathBuf),
    Direct(Direct),
}

impl Output {
    /// What lies behind an error of writing to it.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self {
            Self::Direct(Direct { met_binary: true, .. }) => {
                Failure::new("the output is a terminal, and the plaintext is not text")
                    .hint("redirect it, name a file with -o, or insist with -o -")
                    .into()
            }
            _ => error,
        }
    }

    pub fn sink(&mut self) -> &mut (dyn Sink + Send) {
        match self {
            Self::Staged(staged, _) => staged,
            Self::Direct(direct) => direct,
        }
    }
}

/// Stdout, a device or a FIFO: written as it is, never truncated or renamed over.
pub(crate) struct Direct {
    file: File,
    /// On a terminal: the start of a character that the last write cut in two.
    text_check: Option<Vec<u8>>,
    met_binary: bool,
}

impl Sink for Direct {
    fn put(&mut self, pieces: &[&[u8]]) -> aegisx::Result<()> {
        if let Some(partial) = &mut self.text_check
            && !pieces.iter().all(|piece| continues_text(partial, piece))
        {
            self.met_binary = true;
            return Err(Error::Write(io::ErrorKind::InvalidData.into()));
        }
        Patient(&self.file).put(pieces)
    }
}

/// Writes to a descriptor that whoever shares it may have made non-blocking.
struct Patient<'a>(&'a File);

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        loop {
            match self.0.write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    sys::wait_writable(self.0)
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether `partial` and `piece` are UTF-8 that cannot steer a terminal.
fn continues_text(partial: &mut Vec<u8>, piece: &[u8]) -> bool {
    let bytes = zeroize::Zeroizing::new([partial, piece].concat());
    let (whole, rest) = match str::from_utf8(&bytes) {
        Ok(_) => (&bytes[..], &[][..]),
        Err(error) if error.error_len().is_none() => bytes.split_at(error.valid_up_to()),
        Err(_) => return false,
    };
    *partial = rest.to_vec();
    str::from_utf8(whole).is_ok_and(|text| {
        !text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
    })
}
