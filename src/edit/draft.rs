//! The plaintext while it is edited, in a private folder that goes when the process does.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::report::Reporter;
use crate::report::names::show;
use crate::sys::cleanup::{self, Registration};
use crate::sys::{self, Access};

/// Room for the file to grow, beyond that for the copies that an editor makes.
const SPARE_ROOM: u64 = 1 << 20;
const PREFIX: &str = "aegisx-edit-";
/// A folder that holds this file was left on purpose.
const KEPT_MARK: &str = ".aegisx-kept";

/// The whole folder is removed, so an editor's swap files and backups go with the plaintext.
pub(super) struct Draft {
    folder: TempDir,
    path: PathBuf,
    /// Whether the encrypted file holds the data in compressed form.
    pub is_compressed: bool,
    _lock: Option<File>,
    _on_signal: Registration,
}

impl Draft {
    /// Makes an empty file called `name`, in memory if there is room for about `len` bytes.
    pub fn create(name: &OsStr, len: u64, reporter: &Reporter) -> Result<(Self, File)> {
        let place = place_in_memory(len).unwrap_or_else(|| {
            let place = std::env::temp_dir();
            reporter.note(format_args!(
                "while you edit, the plaintext is on disk, in {}",
                show(&place)
            ));
            place
        });
        remove_abandoned(&place);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX);
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));

        cleanup::watch();
        sys::catch_every_termination();
        let draft = cleanup::atomically(|pending| {
            let folder = builder.tempdir_in(&place)?;
            let (path, to_remove) = (folder.path().join(name), folder.path().to_owned());
            let _on_signal = pending.on_signal(move || drop(remove(&to_remove)));
            let _lock = lock(folder.path());
            io::Result::Ok(Self { folder, path, is_compressed: false, _lock, _on_signal })
        });
        let draft = draft.with_context(|| show(&place))?;
        let file = (sys::new_file_options(Access::Owner).create_new(true).open(&draft.path))
            .with_context(|| show(&draft.path))?;
        anyhow::ensure!(
            sys::make_private(&file),
            "{}: others could read the plaintext there; set TMPDIR to a private folder",
            show(&place)
        );
        Ok((draft, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that holds the private one, and outlasts it.
    pub fn place(&self) -> &Path {
        self.folder.path().parent().unwrap_or(self.folder.path())
    }

    /// Opens the file by its name, since many editors save by renaming a new file over it.
    pub fn open(&self) -> Result<File> {
        let file = File::open(&self.path).context("the edited file")?;
        anyhow::ensure!(file.metadata()?.is_file(), "the edited file is no regular file");
        Ok(file)
    }

    pub fn hash(&self) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        crate::io::copy(&mut self.open()?, &mut Hashing(&mut hasher))?;
        Ok(hasher.finalize())
    }

    /// Removes the plaintext, and fails if some of it is left.
    pub fn remove(self) -> Result<()> {
        let folder = self.folder.path();
        remove(folder).with_context(|| format!("the plaintext in {} is still there", show(folder)))
    }

    /// Leaves the plaintext where it is.
    pub fn keep(self) -> PathBuf {
        let _ = File::create(self.folder.keep().join(KEPT_MARK));
        self.path
    }
}

/// The lock tells other runs that the folder is in use. The system releases it if this run is killed.
fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}

/// Removes the plaintext that killed runs have left. An empty folder may be one that is not locked yet.
fn remove_abandoned(place: &Path) {
    let is_draft = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some())
    };
    for entry in fs::read_dir(place).into_iter().flatten().flatten().filter(is_draft) {
        let folder = entry.path();
        if lock(&folder).is_some() && !folder.join(KEPT_MARK).exists() {
            let _ = remove(&folder);
        }
    }
}

fn place_in_memory(len: u64) -> Option<PathBuf> {
    let wanted = len.saturating_mul(3).saturating_add(SPARE_ROOM);
    let named = ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(std::env::var_os);
    (named.map(PathBuf::from).chain(["/dev/shm".into(), "/tmp".into()]))
        .find(|folder| sys::room_in_memory(folder).is_some_and(|room| room >= wanted))
}

/// An editor that is still running may add a file while the folder is emptied.
fn remove(folder: &Path) -> io::Result<()> {
    let attempt = || match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.exists() => Ok(()),
        outcome => outcome,
    };
    attempt().or_else(|_| attempt()).or_else(|_| attempt())
}

struct Hashing<'a>(&'a mut blake3::Hasher);

impl io::Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
