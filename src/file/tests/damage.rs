//! Damage never passes, and salvage gets back what it promises.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;

use super::seeded;
use crate::file::fixtures::*;
use crate::*;

/// Every way to read a file must refuse `file`, and release only a prefix of `data` first.
fn assert_refused(file: &Vec<u8>, data: &[u8]) -> Error {
    let mut output = Vec::new();
    let reader = decryptor().reader(&file[..]);
    assert!(
        reader
            .map_err(io::Error::from)
            .and_then(|mut reader| reader.read_to_end(&mut output))
            .is_err()
    );
    assert!(data.starts_with(&output));
    let [from_file, from_pipe] = [true, false].map(|from_file| {
        let (output, result) = decrypted(source(file, from_file, 3000), 1);
        assert!(data.starts_with(&output));
        result.unwrap_err()
    });
    assert!(from_file.is_damage() && from_pipe.is_damage(), "{from_file}; {from_pipe}");
    from_pipe
}

#[test]
fn any_flipped_byte_and_any_cut_is_refused() {
    let data = data(S + 40);
    let file = encrypted(&data, None, false);
    for offset in 0..file.len() {
        let mut flipped = file.clone();
        flipped[offset] ^= 1 << (offset % 8);
        assert_refused(&flipped, &data);
        let error = assert_refused(&file[..offset].to_vec(), &data);
        assert!(offset == 0 || matches!(error, Error::Truncated(_)), "cut at {offset}: {error}");
    }
}

#[test]
fn trailing_bytes_are_named_however_many_there_are() {
    for len in [0, 100, S - 20, S - 1, 20 * S] {
        let data = data(len);
        for extra in [1, 20, 183, S, 3 * S, 40 * S] {
            for byte in [0, 0x55] {
                let file = [encrypted(&data, None, false), vec![byte; extra]].concat();
                assert_refused(&file, &data);
                for is_stored in [true, false] {
                    let open = || unlocked(source(&file, is_stored, 3000), 1).unwrap();
                    for error in [open().verify(drop), open().verify_end()].map(Result::unwrap_err)
                    {
                        assert!(
                            matches!(
                                (&error, byte),
                                (Error::BlockPadding, 0) | (Error::TrailingBytes, 0x55)
                            ),
                            "{error}"
                        );
                    }
                }
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Edit {
    Overwrite(u8),
    Cut,
    Delete,
    Insert(u8),
    SwapSegments,
    /// The same bytes of another file under the same credential.
    Splice,
}

fn edit(file: &mut Vec<u8>, other: &[u8], (edit, start, len): &(Edit, prop::sample::Index, usize)) {
    let start = start.index(file.len() + 1);
    let range = start..file.len().min(start + len);
    match *edit {
        Edit::Overwrite(byte) => file[range].fill(byte),
        Edit::Cut => file.truncate(start),
        Edit::Delete => drop(file.drain(range)),
        Edit::Insert(byte) => drop(file.splice(start..start, vec![byte; *len])),
        Edit::SwapSegments => {
            let first = Header::declared_len(other).unwrap() + start / SEALED * SEALED;
            if let Some(pair) = file.get_mut(first..first + 2 * SEALED) {
                pair.rotate_left(SEALED);
            }
        }
        Edit::Splice if range.end <= other.len() => {
            file[range.clone()].copy_from_slice(&other[range])
        }
        Edit::Splice => {}
    }
}

fn edits() -> impl Strategy<Value = Vec<(Edit, prop::sample::Index, usize)>> {
    let byte = prop_oneof![Just(0), any::<u8>()];
    let edit = prop_oneof![
        byte.clone().prop_map(Edit::Overwrite),
        Just(Edit::Cut),
        Just(Edit::Delete),
        byte.prop_map(Edit::Insert),
        Just(Edit::SwapSegments),
        Just(Edit::Splice),
    ];
    prop::collection::vec(
        (edit, any::<prop::sample::Index>(), prop_oneof![1..50usize, Just(SEALED), 1..3 * S]),
        1..4,
    )
}

/// Checks that salvage lost none but the segments that `damaged` touches in the original file.
fn assert_recovers(
    storage: &(dyn Storage + Sync),
    data: &[u8],
    header_len: usize,
    damaged: Range<usize>,
) {
    let (output, report) = salvaged(storage).unwrap();
    assert_honest(data, &output, &report);
    let mut any_lost = false;
    for index in 0..=data.len() / S {
        let plain = index * S..data.len().min((index + 1) * S);
        let start = header_len + index * SEALED;
        if damaged.start < start + plain.len() + 32 && start < damaged.end {
            any_lost = true;
        } else {
            assert!(output.get(plain.clone()) == Some(&data[plain]), "segment {index}: {report:?}");
        }
    }
    assert!(any_lost || report.lost.is_empty(), "{report:?}");
}

/// A disk that cannot read one sector, and counts what it is asked for.
struct Disk {
    bytes: Vec<u8>,
    bad: Range<u64>,
    bytes_read: AtomicU64,
}

impl Storage for Disk {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes_read.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        if offset < self.bad.end && self.bad.start < offset + buffer.len() as u64 {
            return Err(io::Error::from_raw_os_error(if cfg!(windows) { 23 } else { 5 }));
        }
        self.bytes.read_at(buffer, offset)
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn edits_fail_or_change_nothing_and_salvage_never_lies(
        len in 0..20 * S, zeros in prop::option::of(0..2 * S), room: bool, edits in edits(),
    ) {
        let data = data(len);
        let (original, other) = (encrypted(&data, zeros, room), encrypted(&data, zeros, room));
        let mut file = original.clone();
        edits.iter().for_each(|one| edit(&mut file, &other, one));
        if file == original || file == other {
            prop_assert!(decrypted(source(&file, true, 0), 1).0 == data);
        } else {
            assert_refused(&file, &data);
        }
        match salvaged(&file) {
            Ok((output, report)) => {
                assert_honest(&data, &output, &report);
                assert_verify_agrees(&file, &report.lost);
            }
            // Salvage may give up only if no header is left whole.
            Err(error) => {
                let header = &original[..Header::declared_len(&original).unwrap()];
                prop_assert!(error.is_damage() && memchr::memmem::find(&file, header).is_none(), "{error}");
            }
        }
    }

    #[test]
    fn one_bad_sector_costs_only_the_segments_in_it(len in 2 * S..8 * S, room: bool, filler: Option<u8>) {
        let data = data(len);
        let file = encrypted(&data, None, room);
        let header_len = Header::declared_len(&file).unwrap();
        for start in (0..file.len()).step_by(4096) {
            let sector = start..file.len().min(start + 4096);
            let mut disk = Disk { bytes: file.clone(), bad: 0..0, bytes_read: 0.into() };
            match filler {
                Some(byte) => disk.bytes[sector.clone()].fill(byte),
                None => disk.bad = sector.start as u64..sector.end as u64,
            }
            assert_recovers(&disk, &data, header_len, sector);
        }
    }

    #[test]
    fn a_gap_or_an_insertion_costs_only_the_segments_at_it(
        len in 4 * S..20 * S, room: bool, place: prop::sample::Index, size in 1..6 * S, insert: bool, tape in prop_oneof![Just(0), 1..3 * S],
    ) {
        let data = data(len);
        let mut file = encrypted(&data, None, room);
        let header_len = Header::declared_len(&file).unwrap();
        let payload_end = file.len() - header_len - 16;
        let start = place.index(payload_end);
        let damaged = start..if insert { start + 1 } else { payload_end.min(start + size) };
        if insert {
            file.splice(start..start, vec![0x55; size]);
        } else {
            file.drain(damaged.clone());
        }
        file.resize(file.len() + tape, 0);
        assert_recovers(&file, &data, header_len, damaged);
    }

    #[test]
    fn a_cut_costs_only_what_was_cut(
        len in 0..6 * S, room: bool, cut in prop_oneof![1..200usize, 4000..4200usize, 1..3 * S], tape in prop_oneof![Just(0), 1..3 * S],
    ) {
        let data = data(len);
        let mut file = encrypted(&data, None, room);
        let header_len = Header::declared_len(&file).unwrap();
        let kept = file.len().saturating_sub(cut).max(header_len);
        file.truncate(kept);
        file.resize(kept + tape, 0);
        assert_recovers(&file, &data, header_len, kept..usize::MAX);
    }
}

#[test]
fn the_end_is_found_when_the_trailer_is_damaged_too() {
    let data = data(9 * S + 100);
    let file = encrypted(&data, None, false);
    let (gap, spare) = (2 * SEALED..3 * SEALED, file.len() - 183);
    assert_recovers(
        &[&file[..gap.start], &file[gap.end..file.len() - 8]].concat(),
        &data,
        167,
        gap,
    );
    assert_recovers(&[&file[..spare], &[1; 100], &file[spare..]].concat(), &data, 167, 0..0);
    assert_recovers(&[&file[..spare + 10], &file[spare + 60..]].concat(), &data, 167, 0..0);
}

#[test]
fn a_hole_in_the_padding_loses_no_data() {
    let data = data(S + 10);
    let mut file = encrypted(&data, Some(5 * S), false);
    file[167 + 3 * SEALED] ^= 1;
    let (output, report) = salvaged(&file).unwrap();
    assert!(output == data && report.lost.is_empty() && !report.padding_kept);
}

#[test]
fn salvage_reads_a_file_of_pure_damage_a_bounded_number_of_times() {
    let good = encrypted(&data(3 * S), None, false);
    let (header, trailer) = (&good[..167], &good[good.len() - 183..]);
    let mut forged_mark = trailer.to_vec();
    forged_mark[167..175].copy_from_slice(&(1u64 << 60).to_le_bytes());
    for unit in [&[0][..], &[0xa5], trailer, &forged_mark, &header[..36]] {
        let bytes = [header, &unit.repeat((300 << 10) / unit.len())].concat();
        let disk = Disk { bytes, bad: 0..0, bytes_read: 0.into() };
        let (output, report) = salvaged(&disk).unwrap();
        assert!(output.is_empty() && report.lost.len() == 1);
        // The landmarks cost a little, whatever the size.
        let read = disk.bytes_read.into_inner().saturating_sub(2 << 20);
        assert!(read < 32 * disk.bytes.len() as u64, "{read}, for units of {} bytes", unit.len());
    }
}
