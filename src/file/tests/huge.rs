//! Offsets past 4 GiB and segment numbers past 2^32, in a file that is made up as it is read.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use hkdf::Hkdf;
use sha2::Sha256;

use crate::file::fixtures::*;
use crate::*;

const LAST: u64 = (1 << 32) + 5;
const LEN: u64 = LAST * S as u64 + 100;

/// Sealed by the format's formulas, without the crate's key schedule.
struct Giant {
    engine: crate::cipher::Engine,
    header: Header,
    key_and_base: [u8; 64],
    bytes_read: AtomicU64,
}

fn plaintext(index: u64) -> Vec<u8> {
    let mut bytes = index.to_le_bytes().repeat(S / 8);
    bytes.truncate(if index == LAST { 100 } else { S });
    bytes
}

impl Giant {
    fn new() -> Self {
        let NewFile { engine, fixed, file_key, slots, .. } = new_file(false);
        let mut key_and_base = [0; 64];
        let info = [&b"aegisx v1 payload"[..], &fixed.to_bytes()].concat();
        Hkdf::<Sha256>::new(None, file_key.bytes()).expand(&info, &mut key_and_base).unwrap();
        Self {
            engine,
            header: file_key.header(fixed, &slots, 167).unwrap(),
            key_and_base,
            bytes_read: 0.into(),
        }
    }

    fn segment(&self, index: u64) -> Vec<u8> {
        let (key, base) = self.key_and_base.split_at(32);
        let counter = u128::from(index) | u128::from(index == LAST) << 64;
        let mask = counter.to_le_bytes().into_iter().chain([0; 16]);
        let nonce: Vec<_> = base.iter().zip(mask).map(|(base, mask)| base ^ mask).collect();
        let mut bytes = plaintext(index);
        let tag: [u8; 32] =
            self.engine.seal(self.header.fixed.cipher, key, &nonce, &[], &mut bytes);
        bytes.extend(tag);
        if index == LAST {
            bytes.extend(self.header.trailer(LEN + 32 * (LAST + 1)));
        }
        bytes
    }
}

impl Storage for Giant {
    fn size(&self) -> io::Result<u64> {
        Ok(2 * 167 + LEN + 32 * (LAST + 1) + 16)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Some(offset) = offset.checked_sub(167) else {
            return (&self.header.bytes()[offset as usize..]).read(buffer);
        };
        let index = LAST.min(offset / SEALED as u64);
        let count = self.segment(index).read_at(buffer, offset - index * SEALED as u64)?;
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

#[test]
fn a_range_reads_only_its_own_segments_wherever_they_are() {
    for first in [0, (4 << 30) / S as u64 - 1, (1 << 32) - 1, LAST - 1] {
        let giant = Giant::new();
        let start = first * S as u64 + 9;
        let (output, result) = range_of(Source::storage(&giant).unwrap(), start..start + S as u64);
        result.unwrap();
        assert!(output == [&plaintext(first)[9..], &plaintext(first + 1)[..9]].concat());
        assert!(giant.bytes_read.into_inner() <= 2 * SEALED as u64);
    }
}

#[test]
fn inspect_and_a_quick_check_take_constant_time() {
    let giant = Giant::new();
    let mut file = unlocked(Source::storage(&giant).unwrap(), 2).unwrap();
    let inspection = file.inspect().unwrap();
    assert_eq!((inspection.completeness, inspection.data_len), (Completeness::Whole, Some(LEN)));
    file.verify_end().unwrap();
    drop(file);
    assert!(giant.bytes_read.into_inner() < S as u64);
}

#[test]
fn salvage_counts_back_across_a_gap_of_terabytes() {
    struct Sparse(u64, Vec<u8>);
    impl Sink for Sparse {
        fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
            self.1.extend(pieces.concat());
            Ok(())
        }

        fn put_zeros(&mut self, count: u64) -> Result<()> {
            self.0 += count;
            Ok(())
        }
    }

    let giant = Giant::new();
    let kept = [0, LAST - 1, LAST];
    let file =
        [giant.header.bytes().to_vec(), kept.map(|index| giant.segment(index)).concat()].concat();
    let mut sink = Sparse(0, Vec::new());
    let report = unlocked(source(&file, true, 0), 1).unwrap().salvage(&mut sink, drop).unwrap();
    let hole = (LAST - 2) * S as u64;
    assert_eq!(report.lost, [Loss { offset: S as u64, len: Some(hole) }]);
    assert!(sink.0 == hole && sink.1 == kept.map(plaintext).concat());
}
