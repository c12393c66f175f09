//! Writes a remote file, which gets its name only when it is complete.
//!
//! `rclone rcat` stores whatever it has read when its input ends, and the death of aegisx looks like
//! an ordinary end. So a file is uploaded under a temporary name, and then moved. In a bucket a move
//! is a copy of all the data. But there a failed upload leaves nothing, so a new file goes straight
//! to its name, if the system can make rclone's input fail when aegisx dies.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::listing::{Found, look_up, remove};
use super::name::{join, parent};
use super::rclone::{Rclone, Running, failure};
use crate::error::Error;
use crate::io::Sink;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys;

/// S3 takes this many parts, so rclone's parts of 5 MiB would end a stream at 48 GiB.
const MAX_PARTS: u64 = 10_000;
/// This allows 625 GiB of a stream whose length nobody knows.
const UNSIZED_PART_MIB: u64 = 64;
const MAX_PART_MIB: u64 = 5 << 10;
/// rclone holds each part in memory while it sends it.
const MEMORY_MIB: u64 = 256;

/// What to do about a file that has the name already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collision {
    Refuse,
    Replace,
    /// The name is known to be new, and its readers know a file that was cut short for what it is. So
    /// nothing is looked up or moved, and credentials that can only add files are enough.
    Impossible,
}

pub(crate) struct Upload {
    pub path: PathBuf,
    /// Whether a file had the name when the upload was prepared.
    pub replaces: bool,
    /// Where the data goes first, unless that is `path`.
    temporary: Option<PathBuf>,
    collision: Collision,
    /// Whether a move can replace a file in one step. Otherwise rclone first deletes that file.
    renames_over: bool,
    /// rclone starts with the first write. Its input is closed once it has all the data.
    running: Option<(Running, Option<sys::Feed>)>,
    /// A copy of all that is written, for a caller that must read it back.
    spool: Option<File>,
    part_mib: u64,
    len: u64,
    is_published: bool,
}

impl Upload {
    /// Fails if the name is taken and may not be replaced. It writes nothing yet.
    pub fn prepare(
        path: &Path,
        collision: Collision,
        temporary_name: &str,
    ) -> anyhow::Result<Self> {
        let replaces = collision != Collision::Impossible && check_name(path, collision)?;
        let backend =
            (collision != Collision::Impossible).then(|| Backend::of(path)).transpose()?;
        let is_direct =
            backend.is_none_or(|it| it == Backend::Bucket && !replaces && sys::FEED_FAILS_ON_DEATH);
        Ok(Self {
            path: path.to_owned(),
            replaces,
            temporary: (!is_direct).then(|| join(&parent(path), temporary_name)),
            collision,
            renames_over: backend == Some(Backend::Posix),
            running: None,
            spool: None,
            part_mib: UNSIZED_PART_MIB,
            len: 0,
            is_published: false,
        })
    }

    pub fn is_unique(&self) -> bool {
        self.collision == Collision::Impossible
    }

    /// Keeps a copy of the data in a temporary file. Call it before the first write.
    pub fn start_spool(&mut self) -> Result<(), Error> {
        self.spool = Some(tempfile::tempfile().map_err(Error::TemporaryFile)?);
        Ok(())
    }

    pub fn spool(&self) -> Option<&File> {
        self.spool.as_ref()
    }

    /// Makes the parts large enough for about `len` bytes. Call it before the first write.
    pub fn allow_for(&mut self, len: u64) {
        self.part_mib = self.part_mib.max(part_mib_for(len));
    }

    fn started(&mut self) -> Result<&mut (Running, Option<sys::Feed>), Failure> {
        if self.running.is_none() {
            let (feed, stdin) = sys::Feed::new().map_err(Failure::of)?;
            let size = format!("{}M", self.part_mib);
            let at_once = (MEMORY_MIB / self.part_mib).clamp(1, 4).to_string();
            let mut rclone =
                Rclone::new(&["rcat"], &[self.temporary.as_ref().unwrap_or(&self.path)])
                    .default("RCLONE_LOW_LEVEL_RETRIES", "3");
            for backend in ["S3", "AZUREBLOB", "OOS"] {
                rclone = rclone.default(&format!("RCLONE_{backend}_CHUNK_SIZE"), &size);
                rclone = rclone.default(&format!("RCLONE_{backend}_UPLOAD_CONCURRENCY"), &at_once);
            }
            self.running = Some((rclone.start(stdin, Stdio::null())?, Some(feed)));
        }
        Ok(self.running.as_mut().expect("it has just been started"))
    }

    /// Waits until the remote has all the data, if that can be done without giving the file its name.
    pub fn complete_unseen(&mut self) -> Result<(), Failure> {
        if self.temporary.is_some() { self.complete() } else { Ok(()) }
    }

    fn complete(&mut self) -> Result<(), Failure> {
        let (running, feed) = self.started()?;
        let Some(feed) = feed.take() else { return Ok(()) };
        feed.end();
        running.finish()?;
        self.confirm(self.temporary.as_ref().unwrap_or(&self.path))
    }

    /// Gives the file its name.
    pub fn publish(&mut self) -> anyhow::Result<()> {
        if self.collision == Collision::Refuse {
            // Another file may have taken the name during a long upload.
            check_name(&self.path, self.collision)?;
        }
        self.complete()?;
        // From here on, a file under the temporary name may be the only one that is left.
        self.is_published = true;
        if let Some(temporary) = &self.temporary {
            // Without either flag, rclone would keep an old file of the same size and time.
            let flag = if self.renames_over { "--no-check-dest" } else { "--ignore-times" };
            Rclone::new(&["moveto", flag], &[temporary, &self.path]).run().map_err(|failure| {
                failure.hint(format!(
                    "the upload is complete, and may still be named {}",
                    show(temporary)
                ))
            })?;
            self.confirm(&self.path)?;
            if look_up(temporary)? != Found::Nothing {
                return Err(failure(&self.path, "rclone has not moved the upload there").into());
            }
        }
        Ok(())
    }

    /// rclone also exits 0 if a variable such as `RCLONE_DRY_RUN` has kept it from doing anything.
    fn confirm(&self, path: &Path) -> Result<(), Failure> {
        match look_up(path)? == Found::File(self.len) {
            true => Ok(()),
            false => Err(failure(path, "rclone reports success, but has not stored the file")),
        }
    }

    fn write(&mut self, pieces: &[&[u8]]) -> Result<(), Failure> {
        let (running, feed) = self.started()?;
        if feed.as_mut().is_none_or(|feed| feed.file.put(pieces).is_err()) {
            running.finish()?;
            return Err(failure(&self.path, "rclone has stopped reading"));
        }
        self.len += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        Ok(())
    }
}

impl Sink for Upload {
    fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        if let Some(spool) = &mut self.spool {
            spool.put(pieces).map_err(|error| Error::TemporaryFile(error.into()))?;
        }
        self.write(pieces).map_err(|failure| Error::Adapter(Box::new(failure)))
    }

    fn reserve(&mut self, len: u64) {
        self.part_mib = part_mib_for(len);
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some((mut running, feed)) = self.running.take().filter(|_| !self.is_published) else {
            return;
        };
        if sys::FEED_FAILS_ON_DEATH {
            // This lets rclone take back the parts that it has sent, which a bucket would bill for.
            drop(feed);
            let _ = running.finish();
        }
        drop(running);
        let own_name = self.is_unique().then_some(&self.path);
        if let Some(path) = self.temporary.as_ref().or(own_name) {
            let _ = remove(path);
        }
    }
}

/// With room for an input that is twice as long as was expected.
fn part_mib_for(len: u64) -> u64 {
    (len / MAX_PARTS).div_ceil(1 << 19).clamp(8, MAX_PART_MIB)
}

/// Says whether a file has the name, and fails unless that one may be replaced.
fn check_name(path: &Path, collision: Collision) -> Result<bool, Failure> {
    match look_up(path)? {
        Found::Nothing => Ok(false),
        Found::File(_) if collision == Collision::Replace => Ok(true),
        Found::File(_) => Err(Failure::new("already exists")
            .hint("use -f to replace it, or -o to choose another name")),
        Found::Folder => Err(Failure::new("is a folder").hint("-o names a file")),
    }
}

/// The kinds of remote that differ in how a file can safely get its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backend {
    /// An object store, in which an upload shows only once it has succeeded.
    Bucket,
    /// SFTP or a local folder.
    Posix,
    Other,
}

impl Backend {
    fn of(path: &Path) -> Result<Self, Failure> {
        let json = Rclone::new(&["backend", "features"], &[&parent(path)]).impatient().output()?;
        let about: serde_json::Value =
            serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default();
        let (features, title) = (&about["Features"], about["String"].as_str().unwrap_or_default());
        Ok(if features["BucketBased"] == true && features["PartialUploads"] == false {
            Self::Bucket
        } else if title.starts_with("sftp://") || features["IsLocal"] == true {
            Self::Posix
        } else {
            Self::Other
        })
    }
}
