//! What stands in for `codec.rs` in a build without libzstd.

use super::Level;
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};

pub(crate) fn check_built_in() -> Result<(), Failure> {
    Err(Failure::of_kind(FailureKind::Unsupported, "this aegisx was built without zstd")
        .hint("build it with its default features, or pipe the data through the zstd command"))
}

pub(super) fn compress(_input: &[u8], _level: Level, _output: &mut Buffer) -> Result<(), Failure> {
    check_built_in()
}

pub(super) fn content_len(_bytes: &[u8]) -> Option<u64> {
    None
}

pub(super) fn frame_len(_bytes: &[u8]) -> Option<usize> {
    None
}

pub(super) fn decompress(_frame: &[u8], _len: usize, _output: &mut Buffer) -> Result<(), Failure> {
    check_built_in()
}

pub(super) struct Stream;

impl Stream {
    pub fn new() -> Result<Self, Failure> {
        check_built_in().map(|()| Self)
    }

    pub fn step(&mut self, _: &[u8], _: &mut [u8]) -> Result<(usize, usize, bool), Failure> {
        check_built_in().map(|()| (0, 0, true))
    }
}
