//! Reads a file, or a range of one.

use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use super::buffer::Buffer;
use super::feed::{Batch, Feed};
use super::payload::Plaintext;
use super::pipeline::{self, Run};
use super::tail::{self, Copies};
use super::trim::Trim;
use super::{Payload, Sink, Source, Storage, ends};
use crate::error::{Error, Result};

/// How much of a file to read.
#[derive(Clone, Debug)]
pub(crate) enum Extent {
    Whole,
    /// These bytes of the data, or as many of them as there are.
    Range(Range<u64>),
    /// Only the last segment and the trailer, which are checked and not output.
    End,
}

/// Decrypts from `source`, which stands at the first segment. Only authentic bytes reach `sink`.
pub(crate) fn decrypt(
    payload: &Payload,
    source: Source,
    extent: Extent,
    sink: &mut (dyn Sink + Send),
    run: Run,
) -> Result<Copies> {
    let size = payload.segment_size();
    let storage = source.storage();
    let mut unpad = payload.header.fixed.padded;
    let is_range = matches!(extent, Extent::Range(_));
    let wanted = match extent {
        Extent::Whole => 0..u64::MAX,
        Extent::End => u64::MAX - 1..u64::MAX,
        Extent::Range(mut range) => {
            // With z at hand, a range need not read on to learn whether its zeros are data.
            if let (true, Some(storage)) = (unpad, storage)
                && let Some(data_len) = ends::data_len(payload, storage)?
            {
                (range.end, unpad) = (range.end.min(data_len), false);
            }
            range
        }
    };

    let mut feed = Feed::of_ciphertext(source, payload);
    feed.skip_to(size.index_of(wanted.start))?;
    if !unpad {
        feed.stop_at = wanted.end.div_ceil(size.plain() as u64);
    }
    let mut trim = Trim::new(size.plain_offset(feed.next_index), wanted, unpad);
    let early_last = OnceLock::new();
    if !trim.is_done() {
        let is_spent = sink.discards() && !unpad;
        let open = |batch: &mut Batch| {
            batch.is_spent = is_spent;
            open_batch(payload, storage, batch, &early_last)
        };
        let outcome = pipeline::run(&mut feed, run.threads, open, |batch| {
            if is_spent {
                trim.put_zeros(size.plain_offset(batch.count as u64), sink)?;
            } else {
                trim.put(
                    &batch.segments().map(|sealed| &sealed[..size.plain()]).collect::<Vec<_>>(),
                    sink,
                )?;
            }
            (run.progress)(size.plain_offset(batch.count as u64));
            Ok(if trim.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        // An authentic last segment is all the proof that a range needs, whatever follows it.
        match outcome {
            Err(Error::TrailingBytes) if is_range && early_last.get().is_some() => {}
            outcome => outcome?,
        }
    }
    let mut copies = Copies::Same;
    if !trim.is_done() {
        let mut release = |plaintext: &[u8], last| {
            trim.put(&[plaintext], sink)?;
            (run.progress)(plaintext.len() as u64);
            if last { trim.finish(sink) } else { Ok(()) }
        };
        if let Some(last) = early_last.get() {
            release(last.bytes(), true)?;
        } else {
            match tail::open(payload, feed.next_index, feed.rest(), &mut release) {
                Err(error) if error.is_damage() && trim.is_done() => {}
                // These too come after an authentic last segment.
                Err(Error::DamagedTrailer(_) | Error::TrailingBytes) if is_range => {}
                ending => copies = ending?,
            }
        }
    }
    sink.finish()?;
    Ok(copies)
}

fn open_batch(
    payload: &Payload,
    storage: Option<&(dyn Storage + Sync)>,
    batch: &mut Batch,
    early_last: &OnceLock<Plaintext>,
) -> Result<()> {
    let mut original = std::mem::take(&mut batch.spare);
    let (first, sealed_len) = (batch.first, payload.segment_size().sealed());
    let failed = batch.numbered_mut().find_map(|(index, sealed)| {
        if !original.is_empty() {
            original.copy_from_slice(sealed);
        }
        payload.cipher.open(index, sealed).is_none().then_some(index)
    });
    let Some(index) = failed else {
        batch.spare = original;
        return Ok(());
    };
    batch.count = (index - first) as usize;
    if let Some(storage) = storage {
        original = Buffer::copy_of(
            &storage.bytes_at(payload.layout().segment_offset(index), sealed_len)?,
        )?;
    }
    let _ = early_last.set(tail::early_last(payload, index, &original)?);
    Err(Error::TrailingBytes)
}
