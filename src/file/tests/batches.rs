//! Segments that go through the cipher together, wherever it puts their output.

use std::io;

use crate::error::{Error, Result};
use crate::file::fixtures::*;
use crate::io::{Handover, SECTOR_LEN, Sink, Source, Storage};
use crate::{Cipher, Encryptor};

/// Memory that is read as a disk is with direct I/O.
struct Direct<'a>(&'a Vec<u8>);

impl Storage for Direct<'_> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn is_direct(&self) -> bool {
        true
    }
}

/// Counts the bytes that a disk could take with no copy, and spoils each buffer that it is given.
#[derive(Default)]
struct Disk {
    bytes: Vec<u8>,
    aligned: usize,
}

impl Sink for Disk {
    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        self.bytes.put(pieces)
    }

    fn hand_over(&mut self, whole: &mut Handover) -> Result<()> {
        if whole.bytes().as_ptr().addr() % SECTOR_LEN == self.bytes.len() % SECTOR_LEN {
            self.aligned += whole.range.len();
        }
        self.bytes.extend(whole.bytes());
        whole.buffer.fill(0xee);
        Ok(())
    }
}

/// AEGIS-256 runs side by side on the most backends.
fn combed() -> Encryptor {
    encryptor().cipher(Cipher::Aegis256).threads(1)
}

#[test]
fn direct_batches_come_out_aligned_for_the_disk() {
    let mut data = data((2 << 20) + 70_001);
    // These zeros look like padding at the end of a batch, until more data follows.
    data[1 << 20..2 << 20].fill(0);
    for (segment_size, pad) in [(S, false), (64 << 10, false), (64 << 10, true), (256 << 10, false)]
    {
        let (mut sealed, mut opened) = (Disk::default(), Disk::default());
        let file = combed().segment_size(segment_size).pad(pad).new_file().unwrap();
        file.encrypt(Source::storage(&Direct(&data)).unwrap(), &mut sealed, drop).unwrap();
        assert!(sealed.aligned > 2 << 20, "{segment_size}");
        assert!(decrypted(source(&sealed.bytes, true, 0), 1).0 == data);

        let stored = Direct(&sealed.bytes);
        let mut file = unlocked(Source::storage(&stored).unwrap(), 1).unwrap();
        file.decrypt(&mut opened, drop).unwrap();
        assert!(opened.bytes == data);
        assert!(opened.aligned >= if pad { 1 << 20 } else { 2 << 20 }, "{segment_size}");

        let (part, result) = range_of(Source::storage(&stored).unwrap(), 300_001..2_000_003);
        assert!(result.is_ok() && part == data[300_001..2_000_003]);
    }
}

#[test]
fn one_wrong_tag_in_a_batch_costs_only_its_own_segment() {
    let data = data(19 * S + 5);
    let sound = file_of(combed().new_file().unwrap(), &data, false);
    let header_len = unlocked(source(&sound, true, 0), 1).unwrap().header().len();
    for bad in [0, 1, 2, 3, 17, 18] {
        let mut file = sound.clone();
        file[header_len + (bad + 1) * SEALED - 1] ^= 1;
        let direct = Direct(&file);
        let from_disk = Source::storage(&direct).unwrap();
        for source in [source(&file, true, 0), source(&file, false, usize::MAX), from_disk] {
            let (output, result) = decrypted(source, 1);
            assert!(output == data[..bad * S], "segment {bad}");
            assert!(
                matches!(result, Err(Error::DamagedSegment { index, .. }) if index == bad as u64)
            );
        }
        let mut expected = data.clone();
        expected[bad * S..][..S].fill(0);
        let (output, report) = salvaged(&file).unwrap();
        assert!(output == expected && report.lost.len() == 1, "segment {bad}");
        assert_verify_agrees(&file, &report.lost);
    }
}
