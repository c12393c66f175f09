//! Reads files whose size says nothing about their contents. Those in /proc claim to be empty, and
//! those in /sys claim the size of a page.

use std::fs::File;
use std::io::{self, Read, Seek};

use crate::io::Buffer;
use crate::sys::{self, Status};

const LARGEST_FALSE_SIZE: u64 = 64 << 10;
/// The contents are held in memory, since the header must state their length. Some have no end.
const MAX_LEN: usize = 32 << 20;
/// The files in /proc/sys give their value only to the first read, which must have room for it.
const FIRST_READ_LEN: usize = 4096;

/// All that `file` holds, if its size is false.
pub(super) fn contents_of(mut file: &File, status: &Status) -> io::Result<Option<Buffer>> {
    if status.allocated_len > 0 || status.len > LARGEST_FALSE_SIZE {
        return Ok(None);
    }
    // Some of these files cannot be read at an offset, and some cannot seek.
    let _ = file.rewind();
    let mut contents = Buffer::default();
    while contents.len() <= MAX_LEN {
        let room = contents.len().clamp(FIRST_READ_LEN, 1 << 20);
        match file.read(contents.spare(room)?) {
            Ok(0) => break,
            Ok(count) => contents.advance(count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    if contents.len() as u64 == status.len {
        return Ok(None);
    }
    // An ordinary file may have grown or shrunk since it was opened.
    let len_now = sys::fresh_metadata(file)?.len();
    if len_now != status.len || sys::status_of(file)?.changed != status.changed {
        return Ok(None);
    }
    match contents.len() <= MAX_LEN {
        true => Ok(Some(contents)),
        false => Err(io::Error::other("its size is false, and it holds more than 32 MiB")),
    }
}
