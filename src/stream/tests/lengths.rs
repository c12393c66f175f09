//! Lengths at every boundary, and ranges.

use std::io::{Cursor, Read, Seek, SeekFrom};

use proptest::prelude::*;

use super::seeded;
use crate::stream::feed::BATCH_LEN;
use crate::stream::testing::*;
use crate::stream::*;

#[test]
fn boundary_lengths_round_trip_from_files_and_pipes_on_any_threads() {
    let parallel = PARALLEL_FROM as usize;
    let all = data(parallel + 2 * BATCH_LEN + 1);
    for boundary in [1, S, 2 * S, BATCH_LEN, parallel, parallel + 2 * BATCH_LEN] {
        for len in [boundary - 1, boundary, boundary + 1] {
            let data = all[..len].to_vec();
            for (threads, step) in [(1, 1 << 20), (2, 65_521), (3, 1 << 30), (8, 300_000)] {
                for from_file in [true, false] {
                    let mut sink = WriteSink(Vec::new());
                    let run = Run { threads, progress: &mut drop };
                    let taken =
                        encrypt(new_file(false), source(&data, from_file, step), &mut sink, run);
                    assert_eq!(taken.unwrap(), len as u64);
                    // Each way of writing is read back the other way.
                    let (output, result) =
                        decrypted(source(&sink.0, !from_file, step), Extent::Whole, threads);
                    assert_eq!(result.unwrap(), Copies::Same);
                    assert!(output == data, "{len} bytes on {threads} threads");
                }
            }
        }
    }
}

pub(super) fn source(bytes: &Vec<u8>, file: bool, step: usize) -> Source<'_> {
    if file { Source::file(bytes).unwrap() } else { Source::stream(Trickle { bytes, step }) }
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

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_range_equals_that_slice_of_the_whole(
        (data, file) in files(), back in 0..28 * S, len in prop_oneof![0..3usize, 0..6 * S], step in 1..9000usize,
    ) {
        let start = (data.len() + 4 * S).saturating_sub(back);
        let expected = &data[start.min(data.len())..(start + len).min(data.len())];
        for from_file in [true, false] {
            let range = Extent::Range(start as u64..(start + len) as u64);
            let (output, result) = decrypted(source(&file, from_file, step), range, 1);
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
            let range = Extent::Range(start as u64..(start + len) as u64);
            let (output, result) = decrypted(source(&file, from_file, 5000), range, 1);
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
        let mut reader = crate::Decryptor::new().key(&key()).reader(source).unwrap();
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
