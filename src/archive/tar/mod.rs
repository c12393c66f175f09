//! Members as tar has them. The `tar` crate knows the fields of a header block. What extends those
//! is here, because the crate holds any amount of it in memory, cuts pax values at a newline, and
//! knows no pax files with holes.

mod acl;
mod block;
mod carrier;
mod errors;
mod mark;
mod notes;
mod pax;
mod read;
mod sparse;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use self::block::starts_tar;
pub(super) use self::block::{BLOCK, MAX_XATTRS_WEIGHT, padded};
pub(super) use self::carrier::{
    append_with_records, as_end_of_incomplete, as_index_carrier, as_start_of_incremental,
    push_comment, records_len,
};
pub(super) use self::errors::not_a_tar;
pub(super) use self::mark::Marker;
pub(crate) use self::read::Members;
pub(super) use self::sparse::MAX_EXTENTS;
pub(super) use self::write::{END, write_headers};
