//! Decides whether and how an output may be written.

mod commit;
mod held_end;
pub(crate) mod old;
mod options;
#[allow(dead_code)]
mod set;

use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use anyhow::{Context, Result};

pub(crate) use self::options::OutputOptions;
#[allow(unused_imports)]
pub(crate) use self::set::{OutputSet, StaleFile};
use super::direct::Bypass;
use super::group;
use super::identity::{FileMap, Identity, is_at};
use super::paths::{are_one_name, descriptor_behind, folder_of, followed, is_stdin};
use super::staged::{Durability, Staged};
use super::stamp::Stamp;
use super::writer::FileWriter;
use crate::error::Error;
use crate::io::Sink;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, Access, Metadata, Patient};

pub(crate) const NEW_OWNER: &str = "it was another user's, and is now yours";

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// With whether `-o -` asked for it.
    Stdout { asked: bool },
    /// Named by `-o`. A symlink is followed, as a shell would.
    Named(PathBuf),
    /// Made from the input's name. Whatever sits there, even a symlink or a FIFO, is an existing file.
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
pub(crate) struct Outputs {
    options: OutputOptions,
    pub spares_strangers: bool,
    /// The files that must survive, and what each is.
    protected: FileMap<&'static str>,
    /// Names can differ and still be one, as on a file system that ignores case.
    committed: Mutex<FileMap<()>>,
    reporter: Reporter,
    mode_warning: Once,
    time_warning: Once,
}

impl Outputs {
    pub fn new(options: impl Into<OutputOptions>, reporter: &Reporter) -> Self {
        Self {
            options: options.into(),
            spares_strangers: false,
            protected: FileMap::default(),
            committed: Mutex::default(),
            reporter: reporter.clone(),
            mode_warning: Once::new(),
            time_warning: Once::new(),
        }
    }

    #[allow(dead_code)]
    pub fn options(&self) -> &OutputOptions {
        &self.options
    }

    /// Keeps every output off `files`. The refusal calls such a file `what`.
    pub fn protect<'a>(
        &mut self,
        files: impl IntoIterator<Item = &'a Identity>,
        what: &'static str,
    ) {
        files.into_iter().for_each(|file| self.protected.insert(file, what));
    }

    pub fn open(&self, target: &Target, content: Content) -> Result<Output> {
        let path = match target {
            Target::Stdout { asked } => {
                return self.direct(sys::stdout, (!asked).then_some(content));
            }
            Target::Derived(path) => path.clone(),
            Target::Named(path) => match descriptor_behind(path) {
                Some(descriptor) => {
                    return self.direct(|| sys::inherited(descriptor), Some(content));
                }
                None => followed(path),
            },
        };
        let replaced = self.occupant(target, &path)?;
        if let Some(existing) = replaced.as_ref().filter(|it| !is_replaced(target, it)) {
            let open = || OpenOptions::new().write(true).open(&path);
            return Ok(match self.direct(open, Some(content))? {
                Output::Direct(Direct { file, .. }) if sys::is_disk(existing) => {
                    Output::Disk(FileWriter::new(file, true))
                }
                output => output,
            });
        }
        if replaced.is_none() && self.options.make_folders && !folder_of(&path).is_dir() {
            self.sync_new_folders(&self.create_folders(folder_of(&path))?)?;
        }
        if let Some(what) = self.protected.get_in_cloud(&path) {
            return Err(Failure::new(format!(
                "to this cloud's server, the output may be the same file as {what}"
            ))
            .hint("choose a name that differs by more than case")
            .into());
        }
        let access = if content == Content::Secret { Access::Owner } else { Access::Default };
        let staged = Staged::create(&path, access)?;
        if let Some(old) = replaced.filter(Metadata::is_file) {
            inherit_access(&staged, access, &old)?;
        }
        Ok(Output::Staged(staged, access))
    }

    /// The refusals of [`Self::open`] that can be foreseen with nothing made or opened.
    pub fn check(&self, target: &Target) -> Result<()> {
        let path = match target {
            Target::Derived(path) => path.clone(),
            Target::Named(path) if descriptor_behind(path).is_none() => followed(path),
            _ => return self.refuse_if_regular_is_needed(),
        };
        match self.occupant(target, &path)? {
            Some(existing) if !is_replaced(target, &existing) => self.refuse_if_regular_is_needed(),
            None if !self.options.make_folders => Ok(sys::metadata(folder_of(&path)).map(drop)?),
            _ => Ok(()),
        }
    }

    fn refuse_if_regular_is_needed(&self) -> Result<()> {
        let flags = match (self.options.removes_inputs, self.options.preserves) {
            (true, _) => "--rm needs",
            (_, true) => "--preserve and --update need",
            _ => return Ok(()),
        };
        Err(Failure::usage(format!("{flags} the output to be a regular file")).into())
    }

    /// What is at `path` now, unless it may be neither replaced nor written to.
    fn occupant(&self, target: &Target, path: &Path) -> Result<Option<Metadata>> {
        let existing = match sys::symlink_metadata(path) {
            Ok(existing) => existing,
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
                return Err(Failure::of(error).hint("choose a shorter name with -o").into());
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound || !can_name_a_file(path) => {
                return Err(error.into());
            }
            Err(_) => return Ok(None),
        };
        if let Ok(linked) = sys::metadata(path) {
            self.refuse_protected(&Identity::at(path, &linked))?;
        }
        if existing.is_dir() {
            let hint = match target {
                Target::Derived(_) => "it has the name that this output needs; rename one of them",
                _ => "-o names a file; --output-dir names a folder",
            };
            return Err(Failure::new("is a folder").hint(hint).into());
        }
        if (is_replaced(target, &existing) || sys::is_disk(&existing)) && !self.options.force {
            let hint = "--update replaces the outputs that are out of date, and -f all of them";
            let failure = already_exists();
            return Err(
                if self.options.suggests_update { failure.hint(hint) } else { failure }.into()
            );
        }
        self.refuse_stranger(path, &existing).map(|()| Some(existing))
    }

    fn refuse_stranger(&self, path: &Path, existing: &Metadata) -> Result<()> {
        let old = self.spares_strangers.then_some(crate::mirror::update::is_replaceable as _);
        if let Some(may_replace) = self.options.may_replace.or(old)
            && !may_replace(path, existing)?
        {
            let failure = Failure::new("already exists, and does not look like an aegisx file");
            return Err(failure.hint("move it away, or use -f to replace it").into());
        }
        Ok(())
    }

    /// Stages a companion. If its file is a regular one, `of` has the file's path and the open file,
    /// and the companion gets the same access. `check_place` may refuse what is at the target now.
    pub fn stage_companion(
        &self,
        target: &Target,
        of: Option<(&Path, &File)>,
        check_place: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Output> {
        let not_regular = || Failure::usage("a companion must be a regular file").into();
        let (Target::Named(path) | Target::Derived(path)) = target else {
            return Err(not_regular());
        };
        let is_named = matches!(target, Target::Named(_));
        let is_itself = of.is_some_and(|(file_path, _)| are_one_name(path, file_path));
        anyhow::ensure!(!is_itself, "a file cannot be its own companion");
        if sys::symlink_metadata(path).is_ok() && !self.options.force {
            return Err(Failure::new("already exists").hint("use -f to replace it").into());
        }
        check_place(path)?;
        // Opening a FIFO would wait for its reader.
        let is_special =
            is_named && (is_stdin(path) || sys::metadata(path).is_ok_and(|it| !it.is_file()));
        match (!is_special).then(|| self.open(target, Content::Text)).transpose()? {
            Some(Output::Staged(staged, access)) => {
                if let Some((file_path, file)) = of {
                    let (model, new) = (sys::metadata_of(file)?, sys::metadata_of(staged.file())?);
                    sys::copy_access(&model, file_path, staged.file())
                        .and_then(|()| sys::limit_access(&new, staged.file()))
                        .context("cannot be made as private as its file")?;
                }
                Ok(Output::Staged(staged, access))
            }
            _ => Err(not_regular()),
        }
    }

    /// Lets a large output go around the cache, if it will be synced or its input is read that way.
    pub fn choose_writes(&self, output: &mut Output, bypass: Bypass, input_is_direct: bool) {
        let (writer, is_synced) = match output {
            Output::Staged(staged, _) => {
                let is_synced =
                    self.durability(self.replaced_by(staged).is_some()) > Durability::Cached;
                (&mut staged.writer, is_synced)
            }
            Output::Disk(writer) => (writer, true),
            Output::Direct(_) => return,
        };
        if bypass == Bypass::Always || is_synced || input_is_direct {
            writer.bypass = bypass;
        }
    }

    /// Makes `folder` and its parents, and returns those that are new, for [`Self::sync_new_folders`].
    pub(crate) fn create_folders(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let missing: Vec<_> =
            folder.ancestors().take_while(is_missing).map(Path::to_owned).collect();
        fs::create_dir_all(folder)?;
        if let Some(private) =
            self.options.private_folder.as_ref().filter(|it| missing.contains(it))
        {
            // A file system that has no modes is warned of with the first file.
            let _ = sys::set_mode_at(private, 0o700);
        }
        Ok(missing)
    }

    pub(crate) fn sync_new_folders(&self, folders: &[PathBuf]) -> Result<()> {
        match self.options.durability {
            Durability::Cached => Ok(()),
            _ => group::sync_folders(folders.iter().map(|folder| folder_of(folder))),
        }
    }

    /// `content` is given unless a terminal may get anything.
    fn direct(
        &self,
        open: impl FnOnce() -> io::Result<File>,
        content: Option<Content>,
    ) -> Result<Output> {
        self.refuse_if_regular_is_needed()?;
        let file = open()?;
        if let Ok(identity) = Identity::of(&file) {
            self.refuse_protected(&identity)?;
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

    pub fn refuse_protected(&self, file: &Identity) -> Result<(), Failure> {
        match self.protected.get(file) {
            Some(what) => Err(Failure::new(format!("the output is the same file as {what}"))
                .hint("choose another output")),
            None => Ok(()),
        }
    }
}

/// As opposed to written to.
fn is_replaced(target: &Target, existing: &Metadata) -> bool {
    matches!(target, Target::Derived(_)) || existing.is_file() || existing.is_symlink()
}

/// Lets nobody in whom either `old` or a new file would keep out. Ciphertext stays its owner's, but
/// plaintext is not handed to whoever made a file of that name.
fn inherit_access(staged: &Staged, access: Access, old: &Metadata) -> Result<()> {
    let inherit = || match access {
        Access::Owner => sys::limit_access(old, staged.file()),
        Access::Default => {
            let new = sys::metadata_of(staged.file())?;
            sys::copy_access(old, &staged.path, staged.file())?;
            sys::limit_access(&new, staged.file())
        }
    };
    inherit().context("the new file cannot be made as private as the old")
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
    Staged(Staged, Access),
    Disk(FileWriter),
    Direct(Direct),
}

impl Output {
    /// Nothing, unless it is a regular file that is yet to get its name.
    pub fn staged(&self) -> Option<&Staged> {
        match self {
            Self::Staged(staged, _) => Some(staged),
            _ => None,
        }
    }

    /// Whether nothing that was written to it has any effect once it is dropped.
    pub fn can_be_discarded(&self) -> bool {
        match self {
            Self::Staged(..) => true,
            Self::Disk(_) => false,
            Self::Direct(direct) => sys::is_null_device(&direct.file),
        }
    }

    /// Whether it would take the place of any data.
    pub fn replaces_data(&self) -> bool {
        match self {
            Self::Staged(staged, _) => {
                sys::symlink_metadata(&staged.path).is_ok_and(|it| it.len() > 0)
            }
            Self::Disk(_) => true,
            Self::Direct(_) => false,
        }
    }

    /// Has a regular file get `stamp` when it is committed.
    pub fn preserve(&mut self, stamp: Option<Stamp>) {
        if let Self::Staged(staged, _) = self {
            staged.stamp = stamp;
        }
    }

    pub fn file(&self) -> &File {
        match self {
            Self::Staged(staged, _) => staged.file(),
            Self::Disk(FileWriter { file, .. }) | Self::Direct(Direct { file, .. }) => file,
        }
    }

    /// Whether this is a descriptor that leads to the file at `path`, as after `>path`.
    pub fn leads_to(&self, path: &Path) -> bool {
        matches!(self, Self::Direct(direct) if is_at(&direct.file, path).unwrap_or(false))
    }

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
            Self::Disk(writer) => writer,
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
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        if let Some(partial) = &mut self.text_check
            && !pieces.iter().all(|piece| continues_text(partial, piece))
        {
            self.met_binary = true;
            return Err(Error::Write(io::ErrorKind::InvalidData.into()));
        }
        Patient(&self.file).put(pieces)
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
