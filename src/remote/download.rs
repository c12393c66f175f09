//! Reads a remote file at any offset, in few runs of rclone and with few bytes to spare.
//!
//! Each run of `rclone cat` fetches one range, which is taken from its pipe only as far as it is read.
//! A range is short unless the reader has said how far it will go, or has shown that it reads on.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::listing::{Found, look_up};
use super::rclone::{Rclone, Running, failure};
use crate::error::Error;
use crate::io::Storage;
use crate::report::failure::Failure;

/// The unit of the cache. All the lengths below count these.
const BLOCK_LEN: u64 = 16 << 10;
/// The shortest range. It holds a header and the first segment, or any two segments.
const MIN_RANGE: u64 = 10;
/// The end of a file is fetched in one piece, since it is read backwards: the end mark, zstd's seek
/// table, and the root of an index.
const TAIL: u64 = 14;
/// A range that follows straight on the one before it is this many times as long.
const GROWTH: u64 = 8;
/// After this many ranges that nobody has announced, each is longer than the last. Rebuilding from
/// parity reads a little of every part of a file, and would otherwise take hundreds of runs.
const MAX_SCATTERED: u32 = 8;
/// To skip more than this within a range takes longer than to start another run.
const MAX_SKIP: u64 = (64 << 20) / BLOCK_LEN;
const MAX_CACHED: usize = (8 << 20) / BLOCK_LEN as usize;
/// For a shorter range, rclone must not read ahead by itself, which it does by megabytes.
const SHORT_RANGE: u64 = (4 << 20) / BLOCK_LEN;

/// Its clones share one cache.
#[derive(Clone)]
pub(crate) struct RemoteFile(Arc<Shared>);

struct Shared {
    path: PathBuf,
    size: u64,
    state: Mutex<State>,
    /// The files near it that have been looked for, such as its parity.
    neighbours: Mutex<HashMap<PathBuf, Option<RemoteFile>>>,
}

#[derive(Default)]
struct State {
    blocks: HashMap<u64, Vec<u8>>,
    /// The numbers of the cached blocks, oldest first.
    order: VecDeque<u64>,
    /// The run that is under way, and the blocks that it has yet to give.
    download: Option<(Running, Range<u64>)>,
    /// Where the last range ended, and how long it would have been unannounced.
    last: Option<(u64, u64)>,
    scattered: u32,
    /// The block before which the reader has said that it will stop.
    announced_end: u64,
    /// Once the remote has failed, every read does, so that no reader takes that for a gap in the file.
    failure: Option<Failure>,
}

impl RemoteFile {
    /// A file whose size is known from a listing. This runs nothing yet.
    pub fn new(path: PathBuf, size: u64) -> Self {
        let (state, neighbours) = Default::default();
        Self(Arc::new(Shared { path, size, state, neighbours }))
    }

    /// Nothing, if no file has that name.
    pub fn neighbour(&self, path: &Path) -> Result<Option<Self>, Failure> {
        let mut known = self.0.neighbours.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(path) {
            let file = match look_up(path)? {
                Found::File(size) => Some(Self::new(path.to_owned(), size)),
                Found::Nothing | Found::Folder => None,
            };
            known.insert(path.to_owned(), file);
        }
        Ok(known[path].clone())
    }

    /// Says that the next reads go on up to `end`, so that one run can serve them all.
    pub fn announce(&self, end: u64) {
        self.state().announced_end = end.div_ceil(BLOCK_LEN);
    }

    /// Ends its run of rclone, and forgets all but the two ends of the file.
    pub fn rest(&self) {
        let (State { blocks, order, download, announced_end, .. }, tail) =
            (&mut *self.state(), self.tail_start());
        (*download, *announced_end) = (None, 0);
        blocks.retain(|&block, _| block < MIN_RANGE || block >= tail);
        order.retain(|block| blocks.contains_key(block));
        self.0.neighbours.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn block_count(&self) -> u64 {
        self.0.size.div_ceil(BLOCK_LEN)
    }

    fn tail_start(&self) -> u64 {
        self.block_count().saturating_sub(TAIL)
    }

    /// The blocks to ask for, when `block` is needed.
    fn next_range(&self, state: &mut State, block: u64) -> Range<u64> {
        let len = match state.last {
            Some((end, len)) if end == block => len.saturating_mul(GROWTH),
            _ if block < state.announced_end => MIN_RANGE,
            _ => {
                state.scattered += 1;
                MIN_RANGE << (2 * state.scattered.saturating_sub(MAX_SCATTERED)).min(32)
            }
        };
        let (mut start, mut end) = (block, block.saturating_add(len).max(state.announced_end));
        if block >= self.tail_start() {
            let is_missing = |block: &u64| !state.blocks.contains_key(block);
            start =
                (self.tail_start()..=block).rev().take_while(is_missing).last().unwrap_or(block);
        }
        if end >= self.tail_start() {
            end = self.block_count();
        }
        // Blocks in the middle may have left the cache by the time that they are reached.
        while end > block + 1 && state.blocks.contains_key(&(end - 1)) {
            end -= 1;
        }
        state.last = Some((end, len));
        start..end
    }

    fn start(&self, blocks: &Range<u64>) -> Result<Running, Failure> {
        let (start, end) = (blocks.start * BLOCK_LEN, self.0.size.min(blocks.end * BLOCK_LEN));
        let range = [format!("--offset={start}"), format!("--count={}", end - start)];
        let mut rclone =
            Rclone::new(&["cat", "--buffer-size=0", &range[0], &range[1]], &[&self.0.path])
                .impatient();
        if blocks.end - blocks.start <= SHORT_RANGE {
            rclone = rclone.default("RCLONE_SFTP_CONCURRENCY", "2");
        }
        rclone.start(Stdio::null(), Stdio::piped())
    }

    /// Puts `block` in the cache.
    fn fetch(&self, state: &mut State, block: u64) -> Result<(), Failure> {
        // A run that has given something gets a successor if it fails. A server may well have
        // closed a connection that had to wait for the reader.
        let mut has_made_progress = true;
        while !state.blocks.contains_key(&block) {
            let is_near = |(_, left): &(_, Range<u64>)| {
                left.contains(&block) && block - left.start <= MAX_SKIP
            };
            let (mut running, mut left) = match state.download.take().filter(is_near) {
                Some(download) => download,
                None => {
                    let range = self.next_range(state, block);
                    has_made_progress = false;
                    (self.start(&range)?, range)
                }
            };
            // The cache gets all of the tail now, whichever part of it is wanted.
            let last = if block >= self.tail_start() { left.end - 1 } else { block };
            while left.start <= last {
                let len = BLOCK_LEN.min(self.0.size - left.start * BLOCK_LEN);
                let mut bytes = vec![0; len as usize];
                if running.stdout().read_exact(&mut bytes).is_err() {
                    if !has_made_progress {
                        running.finish()?;
                        // rclone prints nothing for an object that is missing from a bucket, and exits 0.
                        return Err(failure(&self.0.path, "it was removed or replaced meanwhile"));
                    }
                    left.end = left.start;
                    break;
                }
                has_made_progress |= left.start >= block;
                state.keep(left.start, bytes);
                left.start += 1;
            }
            state.download = (!left.is_empty()).then_some((running, left));
        }
        Ok(())
    }
}

impl State {
    fn keep(&mut self, block: u64, bytes: Vec<u8>) {
        if self.blocks.insert(block, bytes).is_none() {
            self.order.push_back(block);
        }
        if self.order.len() > MAX_CACHED
            && let Some(oldest) = self.order.pop_front()
        {
            self.blocks.remove(&oldest);
        }
    }
}

impl Storage for RemoteFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (state, block) = (&mut *self.state(), offset / BLOCK_LEN);
        if offset >= self.0.size || buffer.is_empty() {
            return Ok(0);
        }
        if state.failure.is_none() {
            state.failure = self.fetch(state, block).err();
        }
        match &state.failure {
            Some(failure) => Err(Error::Adapter(Box::new(failure.clone())).into()),
            None => (&state.blocks[&block][(offset % BLOCK_LEN) as usize..]).read(buffer),
        }
    }
}
