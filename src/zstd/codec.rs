//! The calls into libzstd.

use std::cell::RefCell;

use zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd_safe::{CCtx, CParameter, DCtx, DParameter, ErrorCode, InBuffer, OutBuffer};

use super::Level;
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};

/// The largest window that the `zstd` command accepts by default: 128 MiB.
const MAX_WINDOW_LOG: u32 = 27;

thread_local! {
    static COMPRESSOR: RefCell<Option<CCtx<'static>>> = RefCell::new(CCtx::try_create());
    static DECOMPRESSOR: RefCell<Option<DCtx<'static>>> = RefCell::new(DCtx::try_create());
}

pub(crate) fn check_built_in() -> Result<(), Failure> {
    Ok(())
}

/// Adds one frame to `output`.
pub(super) fn compress(input: &[u8], level: Level, output: &mut Buffer) -> Result<(), Failure> {
    COMPRESSOR.with_borrow_mut(|context| {
        let context = context.as_mut().ok_or_else(out_of_memory)?;
        let room = output.spare(zstd_safe::compress_bound(input.len())).map_err(Failure::of)?;
        let mut compress = || {
            context.set_parameter(CParameter::CompressionLevel(level.number()))?;
            context.set_parameter(CParameter::ChecksumFlag(true))?;
            context.compress2(&mut *room, input)
        };
        let len = compress().map_err(|code| match is_out_of_memory(code) {
            true => out_of_memory(),
            false => Failure::new(format!("zstd failed: {}", zstd_safe::get_error_name(code))),
        })?;
        output.advance(len);
        Ok(())
    })
}

/// The content length in the header of the frame that starts `bytes`, if the header is whole and has one.
pub(super) fn content_len(bytes: &[u8]) -> Option<u64> {
    zstd_safe::get_frame_content_size(bytes).ok().flatten()
}

/// How long the frame at the start of `bytes` is, if all of it is there.
pub(super) fn frame_len(bytes: &[u8]) -> Option<usize> {
    zstd_safe::find_frame_compressed_size(bytes).ok()
}

/// Adds the `len` bytes in one frame to `output`.
pub(super) fn decompress(frame: &[u8], len: usize, output: &mut Buffer) -> Result<(), Failure> {
    DECOMPRESSOR.with_borrow_mut(|context| {
        let context = context.as_mut().ok_or_else(out_of_memory)?;
        let room = output.spare(len).map_err(Failure::of)?;
        let len = context.decompress(room, frame).map_err(explain)?;
        output.advance(len);
        Ok(())
    })
}

/// Decompresses a frame that is too large to hold whole, a piece at a time.
pub(super) struct Stream(DCtx<'static>);

impl Stream {
    pub fn new() -> Result<Self, Failure> {
        let mut context = DCtx::try_create().ok_or_else(out_of_memory)?;
        context.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(explain)?;
        Ok(Self(context))
    }

    /// Returns how much it has read and written, and whether the frame is over.
    pub fn step(
        &mut self,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(usize, usize, bool), Failure> {
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        let wanted = self.0.decompress_stream(&mut output, &mut input).map_err(explain)?;
        Ok((input.pos(), output.pos(), wanted == 0))
    }
}

fn is_out_of_memory(code: ErrorCode) -> bool {
    zstd_safe::is_error_kind(code, ZSTD_ErrorCode::ZSTD_error_memory_allocation)
}

fn out_of_memory() -> Failure {
    Failure::new("out of memory for zstd")
}

fn explain(code: ErrorCode) -> Failure {
    if zstd_safe::is_error_kind(code, ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge) {
        Failure::of_kind(
            FailureKind::Unsupported,
            "over a limit: a zstd window takes at most 128 MiB",
        )
        .hint("pipe `aegisx decrypt -o -`, with no -z, into `zstd -d --long=31`")
    } else if is_out_of_memory(code) {
        out_of_memory()
    } else {
        let cause = zstd_safe::get_error_name(code).to_lowercase();
        Failure::of_kind(FailureKind::Damaged, format!("malformed zstd: {cause}"))
    }
}
