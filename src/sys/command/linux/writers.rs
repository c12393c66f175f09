//! Whether another process has a file open or mapped for writing.
//!
//! A lease tells that for certain, but only to the file's owner or root, not on NFS or SMB, and on
//! overlayfs not of a mapping that has outlived its descriptor. There /proc is searched instead, which
//! shows the processes that this user may look into.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::files::{OVERLAY, file_system, path_of};
use crate::sys::command::unix::ffi;

/// NFS and the two versions of SMB, which refuse a lease whenever their server has granted none.
const NETWORK_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
/// A run with few files searches /proc anew each time.
const FRESH_SEARCHES: u32 = 64;
/// After those, a search is reused for this many times as long as it took.
const REUSE: u32 = 10;

pub(crate) fn has_writer(file: &File) -> bool {
    let system = file_system(file);
    if !system.is_some_and(|system| NETWORK_SYSTEMS.contains(&system)) {
        match ffi::try_read_lease(file) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return true,
            Ok(()) if system != Some(OVERLAY) => return false,
            _ => {}
        }
    }
    let found = path_of(file).zip(file.metadata().ok());
    found.is_some_and(|(path, metadata)| is_listed_in_proc(&path, metadata.ino()))
}

fn is_listed_in_proc(path: &Path, inode: u64) -> bool {
    static LAST: Mutex<(u32, Option<(Instant, WrittenFiles)>)> = Mutex::new((0, None));
    let (searches, last) = &mut *LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(expiry, _)| *searches < FRESH_SEARCHES || Instant::now() > *expiry);
    let (_, written) = last.get_or_insert_with(|| {
        let (start, written) = (Instant::now(), WrittenFiles::search());
        *searches = searches.saturating_add(1);
        (Instant::now() + REUSE * start.elapsed(), written)
    });
    let name = path.file_name().unwrap_or_default();
    written.paths.contains(path) || written.mapped.contains(&(inode, name.to_owned()))
}

#[derive(Default)]
struct WrittenFiles {
    paths: HashSet<PathBuf>,
    /// The inode and the last name of each mapped file, since a container sees it at another path.
    /// An overlay's device numbers differ between `stat` and /proc, and so are of no use.
    mapped: HashSet<(u64, OsString)>,
}

impl WrittenFiles {
    fn search() -> Self {
        let mut written = Self::default();
        for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let id = process.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
            if id.is_some_and(|id| id != std::process::id()) {
                written.add_descriptors(&process.path());
                written.add_mappings(&process.path());
            }
        }
        written
    }

    fn add_descriptors(&mut self, process: &Path) {
        for link in fs::read_dir(process.join("fd")).into_iter().flatten().flatten() {
            // The mode of the link itself says how the file was opened.
            if link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0) {
                self.paths.extend(fs::read_link(link.path()));
            }
        }
    }

    fn add_mappings(&mut self, process: &Path) {
        let maps = fs::read(process.join("maps")).unwrap_or_default();
        for line in maps.split(|&byte| byte == b'\n') {
            let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
            if let [_, [_, b'w', _, b's'], _, _, inode, path] = fields[..] {
                let path = Path::new(OsStr::from_bytes(path.trim_ascii_start()));
                let inode = str::from_utf8(inode).ok().and_then(|text| text.parse().ok());
                self.mapped.extend(inode.zip(path.file_name().map(OsStr::to_owned)));
                self.paths.insert(path.to_owned());
            }
        }
    }
}
