//! Where bytes come from and where they go. Nothing here knows a key.

pub(crate) mod armor;
mod buffer;
mod header;
mod read;
mod sink;
mod source;
mod spool;
mod storage;
pub(crate) mod text;

pub(crate) use buffer::{Buffer, trailing_zeros, zeroed};
pub(crate) use header::{header_at, read_header};
pub(crate) use read::{copy, fill, read_secret, uninterrupted};
pub use sink::Sink;
pub(crate) use sink::{Discard, Handover, slice, total_len};
pub use source::Source;
pub(crate) use source::{Input, Stream};
pub(crate) use spool::{spool, spool_while};
pub use storage::Storage;
pub(crate) use storage::{SECTOR_LEN, SharedStorage, StorageExt, Tolerant, copy_range};
