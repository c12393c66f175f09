//! Whole files: from a source, through batches sealed or opened in place, to a sink.

pub(crate) mod armor;
mod buffer;
mod decrypt;
mod encrypt;
mod ends;
mod feed;
mod inspect;
mod opening;
mod padding;
mod payload;
mod pipeline;
mod reader;
mod rekey;
mod salvage;
mod search;
mod sink;
mod source;
mod tail;
#[cfg(any(test, fuzzing))]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod trim;
mod writer;

pub(crate) use buffer::Buffer;
pub(crate) use decrypt::{Extent, decrypt};
pub(crate) use encrypt::{NewFile, encrypt};
pub(crate) use ends::{header_copies, spare_header};
pub(crate) use inspect::{Completeness, Inspection, inspect};
pub(crate) use opening::{Decoded, Opened, open, open_stream, unarmor};
pub(crate) use payload::{Payload, best_engine};
pub(crate) use pipeline::{PARALLEL_FROM, Run, running_total};
pub use reader::Reader;
pub(crate) use rekey::Rekey;
pub(crate) use salvage::{Loss, Salvaged, Tolerant, salvage};
pub(crate) use search::is_own_header;
pub(crate) use sink::{Discard, Sink, WriteSink, slice, total_len, write_all_vectored};
pub(crate) use source::{Blocking, Source, Storage, Stream, copy, fill};
pub(crate) use tail::Copies;
pub use writer::Writer;
