//! Storage that can be changed in place. Tests stand in for the disk, to cut the power at any write.

use std::fs::File;
use std::io;

use crate::io::Storage;
use crate::sys;

pub(super) trait Rewritable: Storage + Sync {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

impl Rewritable for File {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        sys::write_all_at(self, bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        sys::sync(self)
    }
}
