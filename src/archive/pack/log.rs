//! Reports on each path as it is packed or left out, and counts them.

use std::io;
use std::path::Path;

use crate::archive::member::KEPT_CHANGING;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;

/// What there is to say about a file.
pub(super) enum Remark {
    /// The file is not in the archive.
    Unreadable(io::Error),
    /// The files of this mount point are not in the archive, for this reason.
    LostDisk(&'static str),
    LacksXattrs(io::Error),
    Grew,
    /// A second reading follows the first, which is in the archive already.
    PackedTwice,
    KeptChanging,
    Vanished,
    /// A folder has taken its name since it was listed, so the walk must look at it again.
    BecameFolder,
    /// `--one-file-system` leaves out what is in this folder.
    NotEntered,
    Socket,
    OwnOutput,
}

/// Whether an archive that holds only this member is a backup of anything.
#[derive(Clone, Copy)]
pub(super) enum IsContent {
    Yes,
    No,
    /// A symlink counts only if it leads somewhere. Following it may touch another file system, so
    /// that is done only while nothing else has counted.
    UnlessDangling,
}

impl IsContent {
    pub fn holds_for(self, path: &Path) -> bool {
        match self {
            Self::Yes => true,
            Self::No => false,
            Self::UnlessDangling => path.exists(),
        }
    }
}

/// What went into an archive. Each problem that is counted here has been named already.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    /// Whether any member counts as content. An archive with none must not pass for a backup.
    pub has_content: bool,
    /// The paths and files that the archive lacks, which make it incomplete.
    pub missing: u64,
    /// The files that kept changing while they were read.
    pub changed: u64,
}

pub(super) struct Log {
    reporter: Reporter,
    pub totals: Totals,
}

impl Log {
    pub fn new(reporter: &Reporter) -> Self {
        Self { reporter: reporter.clone(), totals: Totals::default() }
    }

    /// Call it for each path that is now in the archive.
    pub fn packed(&mut self, path: &Path, is_content: IsContent) {
        self.unchanged(path, is_content);
        if self.reporter.is_verbose() {
            self.reporter.detail(show(path));
        }
    }

    /// Call it for each path that an earlier archive of the backup holds.
    pub fn unchanged(&mut self, path: &Path, is_content: IsContent) {
        self.totals.has_content = self.totals.has_content || is_content.holds_for(path);
    }

    pub fn remark(&mut self, path: &Path, remark: Remark) {
        let (reporter, name) = (&self.reporter, show(path));
        let warn = |what: &str| reporter.warn(format_args!("{name}: {what}"));
        let (error, outcome) = match remark {
            Remark::Unreadable(error) => (error, "not packed"),
            Remark::LacksXattrs(error) => (error, "packed without its extended attributes"),
            Remark::Grew => {
                return warn("it changed while it was being read: what was added is not packed");
            }
            Remark::PackedTwice => {
                return warn("it changed while it was being read, so it is read again");
            }
            Remark::KeptChanging => {
                let failure = Failure::new(KEPT_CHANGING)
                    .hint("pack a database from a dump, or from a snapshot of its file system");
                self.totals.changed += 1;
                return reporter.error(&anyhow::Error::new(failure).context(name));
            }
            Remark::LostDisk(why) => {
                let failure = Failure::new(why)
                    .hint("mount its disk. To do without it, add -f once, or --exclude the folder");
                self.totals.missing += 1;
                return reporter.error(&anyhow::Error::new(failure).context(name));
            }
            Remark::Vanished => return warn("it vanished before it was read"),
            Remark::BecameFolder => (io::Error::other("a folder has replaced it"), "not packed"),
            Remark::NotEntered => {
                return reporter
                    .note(format_args!("{name}: not entered: it is another file system"));
            }
            Remark::Socket => return reporter.note(format_args!("{name}: skipped: a socket")),
            Remark::OwnOutput => {
                return reporter.detail(format_args!("{name}: skipped: it is the archive's own"));
            }
        };
        reporter
            .error(&anyhow::Error::new(Failure::of(error)).context(format!("{name}: {outcome}")));
        self.totals.missing += 1;
    }
}
