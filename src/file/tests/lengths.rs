//! Lengths at every boundary, and ranges.

use std::io::{Cursor, Read, Seek, SeekFrom};

use proptest::prelude::*;

use super::seeded;
use crate::file::fixtures::*;
use crate::payload::{BATCH_LEN, PARALLEL_FROM};

#[test]
fn boundary_lengths_round_trip_from_files_and_pipes_on_any_threads() {
    let parallel = PARALLEL_FROM as usize;
    let all = data(parallel + 2 * BATCH_LEN + 1);
    for boundary in [1, S, 2 * S, BATCH_LEN, parallel, parallel + 2 * BATCH_LEN] {
        for len in [boundary - 1, boundary, boundary + 1] {
            let data = all[..len].to_vec();
            for (threads, step) in [(1, 1 << 20), (2, 65_521), (3, 1 << 30), (8, 300_000)] {
                for from_file in [true, false] {
                    let (new_file, mut file) =
                        (encryptor().threads(threads).new_file().unwrap(), Vec::new());
                    let taken = new_file.encrypt(source(&data, from_file, step), &mut file, drop);
                    assert_eq!(taken.unwrap(), len as u64);
                    // Each way of writing is read back the other way.
                    let (output, result) = decrypted(source(&file, !from_file, step), threads);
                    result.unwrap();
                    assert!(output == data, "{len} bytes on {threads} threads");
                }
            }
        }
    }
}

/// Data that ends in zeros, with or without padding: the two are hard to tell apart.
fn files() -> impl Strategy<Value = (Vec<u8>, Vec<u8>)> {
    let near_boundary =
        (0..24usize, -9..9isize).prop_map(|(n, off)| (n * S).saturating_add_signed(off));
    let len = prop_oneof![0..24 * S, near_boundary];
    let zeros = prop::option::of(prop_oneof![0..9usize, 0..3 * S]);
    (len, 0..2 * S, zeros, any::<bool>()).prop_map(|(len, blank, zeros, room)| {
        let mut data = data(len);
        data[len.saturating_sub(blank)..].fill(0);
        let file = encrypted(&data, zeros, room);
        (data, file)
    })
}

/// How many bytes follow the file, and which.
fn extra_bytes() -> impl Strategy<Value = (usize, u8)> {
    (prop_oneof![Just(0), 1..12 * S], prop_oneof![Just(0), Just(0x55)])
}

#[test]
fn past_the_data_the_reader_finds_nothing_whatever_follows_the_file() {
    let data = data(2 * S + 5);
    for (zeros, byte) in [(None, 0), (None, 0x55), (Some(S), 0)] {
        let file = [encrypted(&data, zeros, false), vec![byte; 30 * S]].concat();
        let mut reader = decryptor().reader(Cursor::new(file)).unwrap();
        assert_eq!(reader.seek(SeekFrom::End(0)).unwrap(), data.len() as u64);
        for start in [data.len(), 3 * S, 20 * S, 90 * S] {
            reader.seek(SeekFrom::Start(start as u64)).unwrap();
            assert_eq!(reader.read(&mut [0; 9]).unwrap(), 0);
        }
        let mut output = Vec::new();
        reader.rewind().unwrap();
        assert!(reader.read_to_end(&mut output).is_err() && output == data);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_range_equals_that_slice_of_the_whole(
        (data, file) in files(), (extra, byte) in extra_bytes(), back in 0..28 * S, len in prop_oneof![0..3usize, 0..6 * S], step in 1..9000usize,
    ) {
        let file = [file, vec![byte; extra]].concat();
        let start = (data.len() + 4 * S + extra).saturating_sub(back);
        let expected = &data[start.min(data.len())..(start + len).min(data.len())];
        for from_file in [true, false] {
            let range = start as u64..(start + len) as u64;
            let (output, result) = range_of(source(&file, from_file, step), range);
            prop_assert!(result.is_ok() && output == expected, "{result:?}, from a file: {from_file}");
        }
    }

    #[test]
    fn a_range_in_a_cut_file_is_exact_or_an_error(start in 0..24 * S, len in 1..3 * S, kept in 0..24 * SEALED) {
        let data = data(24 * S);
        let mut file = encrypted(&data, None, true);
        file.truncate(4096 + kept);
        let is_there = (start + len).div_ceil(S) <= kept / SEALED;
        for from_file in [true, false] {
            let range = start as u64..(start + len) as u64;
            let (output, result) = range_of(source(&file, from_file, 5000), range);
            prop_assert_eq!(result.is_ok(), is_there);
            prop_assert!(data[start..].starts_with(&output) && (output.len() == len) == is_there);
        }
    }

    #[test]
    fn the_reader_seeks_like_a_cursor(
        (data, file) in files(), moves in prop::collection::vec((0..3, -30_000..110_000i64, 0..9000u64), 1..6),
    ) {
        // The file need not be at the start of its source.
        let mut source = Cursor::new([&b"other"[..], &file].concat());
        source.set_position(5);
        let mut reader = decryptor().reader(source).unwrap();
        let mut model = Cursor::new(&data);
        for (kind, distance, len) in moves {
            let (mut got, mut wanted) = (Vec::new(), Vec::new());
            (&mut reader).take(len).read_to_end(&mut got).unwrap();
            (&mut model).take(len).read_to_end(&mut wanted).unwrap();
            prop_assert!(got == wanted);
            let target = [SeekFrom::Start(distance.unsigned_abs()), SeekFrom::Current(distance), SeekFrom::End(-distance)][kind as usize];
            prop_assert_eq!(reader.seek(target).ok(), model.seek(target).ok());
        }
        let (mut got, mut wanted) = (Vec::new(), Vec::new());
        reader.read_to_end(&mut got).unwrap();
        model.read_to_end(&mut wanted).unwrap();
        prop_assert!(got == wanted);
    }
}
