//! Segments: their cipher, the pipeline that runs it, padding, and the `Read` and `Write` adapters.

mod batch;
mod digest;
mod end;
mod feed;
mod new_file;
pub(crate) mod padding;
mod pipeline;
mod reader;
mod segment;
mod trim;
mod walk;
mod writer;

pub use digest::Digest;
pub(crate) use digest::{Digester, Runs, digest_unopened};
pub(crate) use end::{End, last_segment_in};
#[cfg(any(feature = "cli", test))]
pub(crate) use feed::BATCH_LEN;
#[cfg(any(test, fuzzing))]
pub(crate) use new_file::Framer;
pub use new_file::NewFile;
#[cfg(test)]
pub(crate) use pipeline::PARALLEL_FROM;
pub(crate) use pipeline::{Run, running_total};
pub use reader::Reader;
pub(crate) use segment::{Payload, Plaintext};
pub(crate) use trim::Trim;
pub(crate) use walk::{Extent, Walk};
pub use writer::Writer;
