//! Decides whether and how an output may be written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use anyhow::{Context, Result};

use super::opened::Output;
use super::options::OutputOptions;
use super::stream::StreamOutput;
use super::target::{Content, Target};
use crate::fs::direct::DirectIo;
use crate::fs::group;
use crate::fs::identity::{FileMap, Identity};
use crate::fs::leftovers;
use crate::fs::paths::{are_one_name, descriptor_behind, folder_of, followed, is_stdin};
use crate::fs::staged::{Durability, Staged};
use crate::fs::writer::FileWriter;
use crate::remote::{Collision, Upload};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::sys::{self, Access, Metadata};

pub(crate) const NEW_OWNER: &str = "it was another user's, and is now yours";

/// The rules for all the outputs of one run.
pub(crate) struct Outputs {
    pub(super) options: OutputOptions,
    /// The files that must survive, and what each is.
    protected: FileMap<&'static str>,
    /// The files that this run has committed. Two names can differ and still be one, as on a file
    /// system that ignores case, and the second output must not replace the first.
    pub(super) committed: Mutex<FileMap<()>>,
    pub(super) reporter: Reporter,
    /// A file system that drops modes or times does so for every file, and is warned of once.
    pub(super) mode_warning: Once,
    pub(super) time_warning: Once,
}

impl Outputs {
    pub fn new(options: OutputOptions, reporter: &Reporter) -> Self {
        Self {
            options,
            protected: FileMap::default(),
            committed: Mutex::default(),
            reporter: reporter.clone(),
            mode_warning: Once::new(),
            time_warning: Once::new(),
        }
    }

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
                return self.open_stream(sys::stdout, (!asked).then_some(content));
            }
            Target::Remote { path, is_unique } => {
                anyhow::ensure!(
                    content != Content::Secret,
                    "plaintext is never written to a remote"
                );
                return self.prepare_upload(path, *is_unique).map(Output::Remote);
            }
            Target::Derived(path) => path.clone(),
            Target::Named(path) => match descriptor_behind(path) {
                Some(descriptor) => {
                    return self.open_stream(|| sys::inherited(descriptor), Some(content));
                }
                None => followed(path),
            },
        };
        let replaced = self.occupant(target, &path)?;
        if let Some(existing) = replaced.as_ref().filter(|it| !is_replaced(target, it)) {
            let open = || OpenOptions::new().write(true).open(&path);
            return Ok(match self.open_stream(open, Some(content))? {
                Output::Stream(StreamOutput { file, .. }) if sys::is_disk(existing) => {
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

    /// For a dry run: fails where [`Self::open`] would, but creates and opens nothing.
    pub fn check(&self, target: &Target) -> Result<()> {
        let path = match target {
            Target::Derived(path) => path.clone(),
            Target::Named(path) if descriptor_behind(path).is_none() => followed(path),
            Target::Remote { path, is_unique } => {
                return self.prepare_upload(path, *is_unique).map(drop);
            }
            _ => return self.refuse_if_regular_is_needed(),
        };
        match self.occupant(target, &path)? {
            Some(existing) if !is_replaced(target, &existing) => self.refuse_if_regular_is_needed(),
            None if !self.options.make_folders => Ok(sys::metadata(folder_of(&path)).map(drop)?),
            _ => Ok(()),
        }
    }

    fn prepare_upload(&self, path: &Path, is_unique: bool) -> Result<Upload> {
        let collision = match (is_unique, self.options.force) {
            (true, _) => Collision::Impossible,
            (false, true) => Collision::Replace,
            (false, false) => Collision::Refuse,
        };
        Upload::prepare(path, collision, &leftovers::temporary_name()?)
    }

    fn refuse_if_regular_is_needed(&self) -> Result<()> {
        let flags = match (self.options.removes_inputs, self.options.preserves) {
            (true, _) => "--rm needs",
            (_, true) => "--preserve and --update need",
            _ => return Ok(()),
        };
        Err(Failure::usage(format!("{flags} the output to be a regular file")).into())
    }

    /// Returns what is at `path` now. It fails if that may be neither replaced nor written to.
    fn occupant(&self, target: &Target, path: &Path) -> Result<Option<Metadata>> {
        let existing = match sys::symlink_metadata(path) {
            Ok(existing) => existing,
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
                let hint = match target {
                    Target::Derived(_) => {
                        "with its extension the name is too long; give the input a shorter name, \
                         or leave it out with --exclude"
                    }
                    _ => "choose a shorter name with -o",
                };
                return Err(Failure::of(error).hint(hint).into());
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

    pub(super) fn refuse_stranger(&self, path: &Path, existing: &Metadata) -> Result<()> {
        if let Some(may_replace) = self.options.may_replace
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
    pub fn choose_writes(&self, output: &mut Output, direct_io: DirectIo, input_is_direct: bool) {
        let (writer, is_synced) = match output {
            Output::Staged(staged, _) => {
                let is_synced =
                    self.durability(self.replaced_by(staged).is_some()) > Durability::Cached;
                (&mut staged.writer, is_synced)
            }
            Output::Disk(writer) => (writer, true),
            Output::Stream(_) | Output::Remote(_) => return,
        };
        if direct_io == DirectIo::Always || is_synced || input_is_direct {
            writer.direct_io = direct_io;
        }
    }

    /// The existing file that `staged` would replace if it were committed now.
    pub(super) fn replaced_by(&self, staged: &Staged) -> Option<Metadata> {
        self.options.force.then(|| sys::symlink_metadata(&staged.path).ok()).flatten()
    }

    /// An output that `replaces` a file is always synced. Otherwise a power cut could leave the
    /// old file gone and the new one empty.
    pub(super) fn durability(&self, replaces: bool) -> Durability {
        match replaces {
            true => self.options.durability.max(Durability::SyncedIfPossible),
            false => self.options.durability,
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

    /// Opens stdout, a device or a FIFO. A terminal is refused unsuitable `content`, and with None
    /// it gets anything.
    fn open_stream(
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
        Ok(Output::Stream(StreamOutput::new(file, content == Some(Content::Secret))))
    }

    pub fn refuse_protected(&self, file: &Identity) -> Result<(), Failure> {
        match self.protected.get(file) {
            Some(what) => Err(Failure::new(format!("the output is the same file as {what}"))
                .hint("choose another output")),
            None => Ok(()),
        }
    }
}

/// Whether the existing file would be replaced by a new one, as opposed to written to.
fn is_replaced(target: &Target, existing: &Metadata) -> bool {
    matches!(target, Target::Derived(_)) || existing.is_file() || existing.is_symlink()
}

/// Lets nobody in whom either `old` or a new file would keep out. Ciphertext stays its owner's, but
/// plaintext is not handed to whoever made a file of that name.
pub(super) fn inherit_access(staged: &Staged, access: Access, old: &Metadata) -> Result<()> {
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

pub(super) fn already_exists() -> Failure {
    Failure::new("already exists").hint("use -f to replace it, or -o to choose another name")
}

pub(crate) fn shared_output() -> Failure {
    Failure::new("two inputs would share this output")
        .hint("give them to separate commands, with different outputs")
}
