//! Reads and writes that go around the page cache, with several requests in flight.
//!
//! A backup reads what is not cached and wants its output on the disk. The cache then only costs
//! time, and evicts what others use. Wherever a direct call is refused, a plain one takes over.

use std::fs::File;
use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use crate::error::Error;
use crate::io::{Buffer, Handover, SECTOR_LEN, Storage};
use crate::sys;

/// Addresses, offsets and lengths must be multiples of the disk's sector, which is at most this.
pub(super) const ALIGN: usize = SECTOR_LEN;
/// For a smaller file, setting up direct I/O would cost more than the cache does.
const LARGE: u64 = 32 << 20;
/// A disk is only as fast as its queue is deep, however few cores there are.
const READS_IN_FLIGHT: usize = 6;
const WRITES_IN_FLIGHT: usize = 4;
/// One huge page, and large enough that a spinning disk spends its time moving data.
const WRITE_LEN: usize = sys::HUGE_PAGE_LEN;
/// Fewer bytes than this are not worth a write of their own.
const LEAST_HANDOVER: usize = WRITE_LEN / 4;
const STACK_LEN: usize = 128 << 10;

/// When to use direct I/O.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DirectIo {
    #[default]
    Never,
    /// For a large file, on a file system that gains from it.
    IfFaster,
    Always,
}

impl DirectIo {
    /// The choice when the user makes none. Direct I/O takes more threads, so it is not used where
    /// `-j` allows only a few.
    pub fn automatic(thread_limit: Option<usize>) -> Self {
        match thread_limit {
            Some(limit) if limit < READS_IN_FLIGHT + WRITES_IN_FLIGHT => Self::Never,
            _ => Self::IfFaster,
        }
    }

    /// Whether to use direct I/O for `file`, which is known to have `len` bytes or more.
    pub(super) fn applies(self, file: &File, len: u64) -> bool {
        match self {
            Self::Never => false,
            Self::IfFaster => len >= LARGE && sys::gains_from_direct_io(file),
            Self::Always => true,
        }
    }

    /// Whether more bytes could still change what [`Self::applies`] says of `len`.
    pub(super) fn may_apply_later(self, len: u64) -> bool {
        self == Self::IfFaster && len < LARGE
    }
}

/// A file whose segments are read directly. Small reads, as of its headers, still use the cache.
pub(crate) struct DirectInput {
    cached: File,
    direct: File,
}

impl DirectInput {
    /// `wanted` is about how many bytes will be read.
    pub fn open(file: &File, direct_io: DirectIo, wanted: Option<u64>) -> Option<Self> {
        let size = || file.size().unwrap_or(0);
        let is_worth_it = direct_io.applies(file, wanted.unwrap_or_else(size))
            && (direct_io == DirectIo::Always || !sys::is_cached(file, size()));
        let direct = is_worth_it.then(|| sys::open_direct(file))??;
        Some(Self { cached: file.try_clone().ok()?, direct })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { cached: self.cached.try_clone()?, direct: self.direct.try_clone()? })
    }

    /// How many threads to read with. Each has one read in flight.
    pub fn threads(cores: usize) -> usize {
        cores.max(READS_IN_FLIGHT)
    }
}

impl Storage for DirectInput {
    fn size(&self) -> io::Result<u64> {
        self.cached.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let numbers = [buffer.as_ptr().addr() as u64, buffer.len() as u64, offset];
        if numbers.iter().all(|number| number.is_multiple_of(ALIGN as u64)) {
            match self.direct.read_at(buffer, offset) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                result => return result,
            }
        }
        self.cached.read_at(buffer, offset)
    }

    fn is_direct(&self) -> bool {
        true
    }
}

/// Has threads write aligned chunks side by side, starting them in order. A chunk is either a buffer
/// that was handed over, or a copy of smaller pieces.
pub(super) struct DirectOutput {
    file: Arc<File>,
    /// The sender is dropped once every chunk is sent, which ends the threads.
    requests: Option<SyncSender<Chunk>>,
    /// Chunks come back here, each with how its write went.
    done: Receiver<(Chunk, io::Result<()>)>,
    threads: Vec<JoinHandle<()>>,
    unused: Vec<Chunk>,
    filling: Chunk,
}

impl DirectOutput {
    /// Writes from `offset` on, which is aligned. Returns None if the file or the machine refuses.
    pub fn start(file: &File, offset: u64) -> Option<Self> {
        let file = Arc::new(file.try_clone().ok()?);
        let mut unused: Vec<_> =
            (0..=WRITES_IN_FLIGHT + 1).map(|_| Chunk::new()).collect::<Option<_>>()?;
        let ((requests, queue), (report, done)) =
            (sync_channel(unused.len()), sync_channel(unused.len()));
        let queue: Arc<Mutex<Receiver<Chunk>>> = Arc::new(Mutex::new(queue));
        let spawn = |_| {
            let (file, queue, report) = (Arc::clone(&file), Arc::clone(&queue), report.clone());
            let next = move || queue.lock().unwrap_or_else(PoisonError::into_inner).recv();
            let work = move || {
                while let Ok(chunk) = next() {
                    let written = chunk.write_to(&file);
                    let _ = report.send((chunk, written));
                }
            };
            std::thread::Builder::new().stack_size(STACK_LEN).spawn(work).ok()
        };
        let mut filling = unused.pop()?;
        filling.offset = offset;
        let threads = (0..WRITES_IN_FLIGHT).map_while(spawn).collect();
        let output = Self { file, requests: Some(requests), done, threads, unused, filling };
        (!output.threads.is_empty() && sys::set_direct(&output.file, true)).then_some(output)
    }

    /// The offset after the last byte that was put.
    pub fn position(&self) -> u64 {
        self.filling.offset + self.filling.len as u64
    }

    /// A write that fails is reported by a later call, or by [`Self::finish`].
    pub fn put(&mut self, pieces: &[&[u8]]) -> crate::error::Result<()> {
        for mut piece in pieces.iter().copied() {
            while !piece.is_empty() {
                piece = self.filling.take_from(piece);
                if self.filling.len == WRITE_LEN {
                    self.send().map_err(Error::Write)?;
                }
            }
        }
        Ok(())
    }

    /// Writes the buffer itself if its bytes lie in their sectors as they will in the file, and
    /// leaves an idle buffer in its place. Only the partial sectors at its ends are copied.
    pub fn hand_over(&mut self, whole: &mut Handover) -> crate::error::Result<()> {
        let Handover { buffer, range } = whole;
        let is_chunk = buffer.len() == WRITE_LEN && buffer.as_ptr().addr().is_multiple_of(ALIGN);
        let head_len = self.filling.len % ALIGN;
        if !is_chunk || range.start % ALIGN != head_len || range.len() < LEAST_HANDOVER {
            return self.put(&[whole.bytes()]);
        }
        let (start, end) = (range.start - head_len, range.end - range.end % ALIGN);
        self.filling.len -= head_len;
        let head = &self.filling.memory[self.filling.len..][..head_len];
        buffer[start..range.start].copy_from_slice(head);
        if self.filling.len > 0 {
            self.send().map_err(Error::Write)?;
        }
        let mut next = self.idle_chunk().map_err(Error::Write)?;
        next.take_from(&buffer[end..range.end]);
        std::mem::swap(&mut self.filling.memory, buffer);
        (self.filling.start, self.filling.len) = (start, end - start);
        self.send_and_fill(next).map_err(Error::Write)
    }

    fn send(&mut self) -> io::Result<()> {
        let next = self.idle_chunk()?;
        self.send_and_fill(next)
    }

    /// An empty chunk, for which it may have to wait until a write has ended.
    fn idle_chunk(&mut self) -> io::Result<Chunk> {
        let chunk = match self.unused.pop() {
            Some(chunk) => chunk,
            None => {
                let (chunk, written) = self.done.recv().map_err(|_| thread_gone())?;
                written.map(|()| chunk)?
            }
        };
        Ok(Chunk { start: 0, len: 0, ..chunk })
    }

    /// Sends the chunk that was being filled, and goes on in `next`.
    fn send_and_fill(&mut self, mut next: Chunk) -> io::Result<()> {
        next.offset = self.position();
        let full = std::mem::replace(&mut self.filling, next);
        self.requests.as_ref().and_then(|requests| requests.send(full).ok()).ok_or_else(thread_gone)
    }

    /// Waits for every write. The last bytes have any length, and so go through the cache.
    pub fn finish(mut self) -> crate::error::Result<()> {
        let all_ended = self.stop();
        sys::set_direct(&self.file, false);
        let mut written = self.done.try_iter().map(|(_, written)| written);
        let ended =
            if all_ended { Ok(()) } else { Err(io::Error::other("a writing thread failed")) };
        (written.try_for_each(|written| written).and(ended))
            .and_then(|()| self.filling.write_to(&self.file))
            .map_err(Error::Write)
    }

    fn stop(&mut self) -> bool {
        self.requests = None;
        self.threads.drain(..).filter_map(|thread| thread.join().err()).count() == 0
    }
}

impl Drop for DirectOutput {
    fn drop(&mut self) {
        self.stop();
    }
}

fn thread_gone() -> io::Error {
    io::Error::other("a writing thread has ended")
}

/// Bytes for one write.
struct Chunk {
    memory: Buffer,
    /// Where the bytes start in `memory`. It is 0 while the chunk is being filled.
    start: usize,
    len: usize,
    offset: u64,
}

impl Chunk {
    fn new() -> Option<Self> {
        Some(Self { memory: Buffer::for_device(WRITE_LEN).ok()?, start: 0, len: 0, offset: 0 })
    }

    /// Takes what fits, and returns the rest.
    fn take_from<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (taken, rest) = bytes.split_at(bytes.len().min(WRITE_LEN - self.len));
        self.memory[self.len..][..taken.len()].copy_from_slice(taken);
        self.len += taken.len();
        rest
    }

    fn write_to(&self, file: &File) -> io::Result<()> {
        let write = || sys::write_all_at(file, &self.memory[self.start..][..self.len], self.offset);
        match write() {
            // The same bytes go to the same place again, so nothing is sealed twice.
            Err(error)
                if error.kind() == io::ErrorKind::InvalidInput && sys::set_direct(file, false) =>
            {
                write()
            }
            result => result,
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_kept_only_if_it_lines_up_with_the_file() {
        let file = tempfile::tempfile().unwrap();
        let Some(mut output) = DirectOutput::start(&file, 0) else {
            return println!("This file system has no direct I/O");
        };
        let (mut buffer, mut expected) = (Buffer::for_device(WRITE_LEN).unwrap(), Vec::new());
        for (before, shift, len, is_kept) in [
            (0, 0, LEAST_HANDOVER, true),
            (167, 0, LEAST_HANDOVER + 5, true),
            (0, ALIGN, WRITE_LEN - 2 * ALIGN, true),
            (ALIGN + 9, 0, LEAST_HANDOVER, true),
            (0, 1, LEAST_HANDOVER, false),
            (0, 0, 100, false),
            (0, 0, LEAST_HANDOVER + 1, true),
        ] {
            output.put(&[&vec![1; before]]).unwrap();
            expected.extend(vec![1; before]);
            let start = expected.len() % ALIGN + shift;
            buffer.fill(0xee);
            expected.extend((expected.len()..).take(len).map(|offset| (offset % 251) as u8));
            buffer[start..][..len].copy_from_slice(&expected[expected.len() - len..]);
            let address = buffer.as_ptr();
            output
                .hand_over(&mut Handover { buffer: &mut buffer, range: start..start + len })
                .unwrap();
            assert_eq!(buffer.as_ptr() != address, is_kept, "{before}, {shift}, {len}");
        }
        output.finish().unwrap();
        assert!(crate::io::StorageExt::bytes_at(&file, 0, usize::MAX).unwrap() == expected);
    }
}
