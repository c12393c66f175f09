//! The code itself is checked in `tests/parity/`, against an independent implementation.

mod random_damage;

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use super::descriptor::Descriptor;
use super::fixtures::*;
use super::shape::SECTOR_LEN;
use super::*;
use crate::error::{Error, Result};
use crate::file::fixtures::{S, SEALED, data, decrypted, encrypted, range_of, salvaged};
use crate::format::Header;
use crate::io::Storage;
use crate::{Loss, Source};

/// Three spans of [`SMALL`], the last one not full.
const LEN: usize = 23 * S + 100;
const H: usize = 167;
const BLOCK: usize = SMALL.block_len;

fn pair() -> (Vec<u8>, Vec<u8>) {
    let file = encrypted(&data(LEN), None, false);
    let parity = parity_of(&file, SMALL);
    (file, parity)
}

fn written(file: &Vec<u8>, percent: u8) -> Result<Vec<u8>> {
    let mut parity = Vec::new();
    Parity::write(file, percent, 2, &mut parity, drop).map(|()| parity)
}

fn changed(bytes: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    change(&mut bytes);
    bytes
}

fn spoil(bytes: &mut [u8], range: Range<usize>) {
    let len = bytes.len();
    bytes[range.start.min(len)..range.end.min(len)].iter_mut().for_each(|byte| *byte ^= 0x55);
}

fn spoil_group(file: &mut [u8], group: u64, count: usize) {
    (0..count).for_each(|index| file[H + SMALL.block_of(group, index) as usize * BLOCK] ^= 1);
}

fn descriptor_of(parity: &Vec<u8>) -> Descriptor {
    Parity::open(parity).unwrap().descriptor
}

#[test]
fn every_chosen_shape_is_valid_and_keeps_its_promises() {
    let fixed = Header::parse(&pair().0).unwrap().fixed;
    let lens = std::iter::successors(Some(32u64), |len| Some(len + len / 11))
        .take_while(|&len| len < 1 << 60);
    for payload_len in lens.map(|len| fixed.segment_size.payload_len(len)) {
        for percent in [1, 2, 5, 13, 50, 99, 100] {
            let shape = Shape::choose(payload_len, percent);
            let descriptor = Descriptor { percent, shape, fixed, payload_len, header_len: 4096 };
            assert!(descriptor.is_valid(), "{descriptor:?}");
            let share = descriptor.file_len() as f64 / payload_len as f64 * 100.0;
            assert!(share >= percent.into(), "{descriptor:?}");
            assert!(percent != 5 || payload_len < 16 << 20 || share <= 5.5, "{descriptor:?}");
            // A hole of n rows touches n + 1 runs of a group.
            let in_hole = (shape.parity / shape.run).saturating_sub(1) * shape.run;
            assert!(shape.groups == 1 || 4 * in_hole >= 3 * shape.parity, "{descriptor:?}");
        }
    }
}

#[test]
fn blocks_and_their_places_in_groups_match_one_to_one() {
    for shape in [SMALL, Shape::choose(3 << 20, 5), Shape::choose(100 << 20, 30)] {
        for block in 0..2 * shape.span_blocks() {
            let (group, index) = shape.place_of(block);
            assert!(
                index < shape.data && group / shape.groups as u64 == block / shape.span_blocks()
            );
            assert_eq!(shape.block_of(group, index), block);
        }
    }
}

#[test]
fn damage_with_a_period_is_shared_among_the_groups() {
    let shape = Shape::choose((1 << 30) + (1 << 19), 5);
    let row = (shape.run * shape.groups) as u64;
    for period in [row / 2, row, 2 * row, 32, 64, 80] {
        let mut damaged = vec![0; shape.groups];
        let blocks = (0..shape.span_blocks()).step_by(period as usize).take(400);
        blocks.for_each(|block| damaged[shape.place_of(block).0 as usize] += 1);
        assert!(damaged.iter().all(|&count| count <= shape.parity / 2), "{period}: {damaged:?}");
    }
}

#[test]
fn a_small_file_survives_any_bad_sector_with_another_in_its_parity() {
    for len in [0, 1, 3000, 5000, 20_000] {
        let file = encrypted(&data(len), None, false);
        let parity = written(&file, 1).unwrap();
        for in_file in (0..file.len()).step_by(SECTOR_LEN) {
            for in_parity in (0..parity.len()).step_by(SECTOR_LEN) {
                let damaged = changed(&file, |file| spoil(file, in_file..in_file + SECTOR_LEN));
                let parity = changed(&parity, |it| spoil(it, in_parity..in_parity + SECTOR_LEN));
                let mut protected =
                    in_small_steps(Parity::open(&parity).unwrap().with_file(&damaged).unwrap());
                assert_eq!(protected.header().is_none(), file.len() <= SECTOR_LEN);
                protected.use_saved_header().unwrap();
                let (scrub, mut copy) = (protected.scrub(1, drop).unwrap(), Vec::new());
                assert!(protected.copy_to(&scrub, &mut copy, drop).unwrap() && copy == file);
            }
        }
    }
}

#[test]
fn a_group_is_rebuilt_up_to_its_last_parity_block_and_the_others_past_that() {
    let (file, parity) = pair();
    let at_limit = changed(&file, |file| spoil_group(file, 4, SMALL.parity));
    let scrub = scrubbed(&at_limit, &parity).unwrap();
    assert_eq!(scrub.margin, Margin { damaged: SMALL.parity, parity: SMALL.parity });
    assert!(scrub.is_repairable() && repaired(&at_limit, &parity) == file);

    let past = changed(&file, |file| spoil_group(file, 4, SMALL.parity + 1));
    let also_others =
        changed(&past, |file| [0, 3, 7].into_iter().for_each(|group| spoil_group(file, group, 3)));
    let (scrub, rest) =
        (scrubbed(&also_others, &parity).unwrap(), scrubbed(&past, &parity).unwrap());
    assert!(!scrub.is_repairable() && scrub.damaged != rest.damaged);
    assert_eq!(scrub.beyond_repair, rest.damaged);
    assert!(repaired(&also_others, &parity) == past);
    assert!(copied(&also_others, &parity).unwrap() == (past, false));
}

#[test]
fn damage_is_reported_as_the_segments_that_it_touches() {
    let (file, parity) = pair();
    let damaged = changed(&file, |damaged| {
        damaged[H + 2 * SEALED + 2000] ^= 1;
        damaged[file.len() - H - 17] ^= 1;
    });
    // The last block also holds the end of the segment before the last.
    let expected = [(2 * S, S), (22 * S, S + 100)];
    let expected =
        expected.map(|(offset, len)| Loss { offset: offset as u64, len: Some(len as u64) });
    assert_eq!(scrubbed(&damaged, &parity).unwrap().damaged, expected);
}

/// Its sectors at `bad` cannot be read.
struct Failing<'a> {
    bytes: &'a Vec<u8>,
    bad: &'a [usize],
}

impl Storage for Failing<'_> {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (start, end) = (offset as usize, offset as usize + buffer.len());
        match self.bad.iter().any(|&bad| start < bad + SECTOR_LEN && bad < end) {
            true => Err(io::Error::from_raw_os_error(if cfg!(windows) { 23 } else { 5 })),
            false => self.bytes.read_at(buffer, offset),
        }
    }
}

#[test]
fn unreadable_sectors_are_damage_in_either_file() {
    let (file, parity) = pair();
    let failing_parity = Failing { bytes: &parity, bad: &[5 * SECTOR_LEN] };
    let failing = Failing { bytes: &file, bad: &[0, 20 * SECTOR_LEN] };
    let protected =
        in_small_steps(Parity::open(failing_parity).unwrap().with_file(failing).unwrap());
    let scrub = protected.scrub(2, drop).unwrap();
    assert!(scrub.is_repairable() && scrub.framing_is_damaged && scrub.parity_needs_renewal);
    assert!(decrypted(Source::storage(&protected).unwrap(), 2).0 == data(LEN));

    // Past repair, salvage still gets all that it would without parity.
    let bad: Vec<_> = (10..17).map(|sector| sector * SECTOR_LEN).collect();
    let failing = || Failing { bytes: &file, bad: &bad };
    let protected = in_small_steps(Parity::open(&parity).unwrap().with_file(failing()).unwrap());
    let (with, without) = (salvaged(&protected).unwrap(), salvaged(&failing()).unwrap());
    assert!(with == without && with.1.met_bad_sector);
}

#[test]
fn more_damage_than_is_kept_in_memory_is_read_in_any_order() {
    let (plain, shape) = (data(70 * S), Shape { groups: 5, data: 128, parity: 64, ..SMALL });
    let file = encrypted(&plain, None, false);
    let (parity, damaged) =
        (parity_of(&file, shape), changed(&file, |file| file[50_000..190_000].fill(0)));
    let protected = in_small_steps(Parity::open(&parity).unwrap().with_file(&damaged).unwrap());
    for range in [40 * S..45 * S, 0..70 * S, 13 * S + 1..14 * S] {
        let source = Source::storage(&protected).unwrap();
        assert!(range_of(source, range.start as u64..range.end as u64).0 == plain[range]);
    }
}

#[test]
fn headers_that_are_damaged_in_different_places_add_up() {
    let (file, parity) = pair();
    let damaged = changed(&file, |damaged| {
        damaged[..60].fill(0);
        damaged[file.len() - 60..].fill(0);
    });
    assert!(repaired(&damaged, &parity) == file);
}

#[test]
fn a_header_whose_checksum_holds_is_never_replaced() {
    let ((file, parity), (other, _)) = (pair(), pair());
    let spare = file.len() - H - 16;
    let foreign_first = changed(&file, |file| file[..H].copy_from_slice(&other[..H]));
    assert!(matches!(scrubbed(&foreign_first, &parity), Err(Error::ForeignParity)));
    let foreign_spare = changed(&file, |file| file[spare..][..H].copy_from_slice(&other[..H]));
    assert!(!scrubbed(&foreign_spare, &parity).unwrap().is_repairable());
    let only_foreign = changed(&foreign_spare, |file| file[..H].fill(0));
    assert!(matches!(scrubbed(&only_foreign, &parity), Err(Error::ForeignParity)));
    for file in [foreign_first, foreign_spare, only_foreign] {
        assert!(repaired(&file, &parity) == file);
    }
}

#[test]
fn displaced_data_is_not_written_over() {
    let (file, parity) = pair();
    let gap = changed(&file, |file| drop(file.drain(LEN - 2000..LEN - 1900)));
    let insertion = changed(&file, |file| drop(file.splice(LEN - 2000..LEN - 2000, data(100))));
    let swap = changed(&file, |file| file[H + 4 * BLOCK..H + 8 * BLOCK].rotate_left(BLOCK));
    for displaced in [gap, insertion, swap] {
        assert!(scrubbed(&displaced, &parity).unwrap().is_displaced);
        assert!(repaired(&displaced, &parity) == displaced);
        assert!(copied(&displaced, &parity).unwrap() == (file.clone(), true));
    }
}

#[test]
fn parts_in_the_wrong_order_are_not_written_over_when_some_cannot_be_rebuilt() {
    let (file, parity) = pair();
    // The header; the spare; and blocks of the second span, where the first one's have gone.
    let first = changed(&file, |file| file[..60_000].rotate_left(30_001));
    let last = changed(&file, |file| file[30_000..].rotate_left(30_001));
    let nudged = changed(&file, |file| file[30_000..].rotate_right(1));
    let middle = changed(&file, |file| {
        let (front, back) = file.split_at_mut(50_001);
        front[1000..][..9000].swap_with_slice(&mut back[..9000]);
        front[10_000..30_000].fill(0);
    });
    for displaced in [first, last, nudged, middle] {
        let scrub = scrubbed(&displaced, &parity).unwrap();
        assert!(scrub.is_displaced && !scrub.is_repairable());
        assert!(repaired(&displaced, &parity) == displaced);
    }

    // What is found in its own place has not moved.
    let hopeless = changed(&file, |file| spoil(file, 1000..30_000));
    let in_place = changed(&hopeless, |file| [100, 50_001].into_iter().for_each(|i| file[i] ^= 1));
    assert!(repaired(&in_place, &parity) == hopeless);
}

#[test]
fn a_file_that_is_still_cut_short_gets_no_end() {
    let (file, parity) = pair();
    let cut = file[..LEN / 2].to_vec();
    assert!(repaired(&cut, &parity) == cut);
    assert!(copied(&cut, &parity).unwrap() == (cut, false));
}

#[test]
fn a_wiped_file_gets_no_parity_and_forged_parity_wipes_nothing() {
    let (file, parity) = pair();
    for fill in [0, 0xff] {
        let wiped = changed(&file, |file| file[H + 5 * SEALED + 77..][..512].fill(fill));
        assert!(matches!(written(&wiped, 5), Err(Error::DamagedSegment { index: 5, .. })));
    }
    // The code is linear, so two forgeries that can be written add up to one of a block of zeros.
    let block = H + SMALL.block_of(0, 0) as usize * BLOCK;
    let first = changed(&file, |file| file[block..][..BLOCK].copy_from_slice(&data(BLOCK)));
    let second = changed(&file, |file| {
        file[block..][..BLOCK].iter_mut().zip(data(BLOCK)).for_each(|(a, b)| *a ^= b)
    });
    let extent = Parity::open(&parity).unwrap().parity_blocks(0).extent(0, SMALL.parity);
    let (extent, mut forged) = (extent.start as usize..extent.end as usize, parity.clone());
    for part in [parity_of(&first, SMALL), parity_of(&second, SMALL)] {
        extent.clone().for_each(|i| forged[i] ^= part[i]);
    }
    let sums: Vec<_> = forged[extent].chunks(BLOCK).map(checksum::checksum).collect();
    forge_table(&mut forged, 0, |table| {
        table[0] = checksum::checksum(&[0; BLOCK]);
        table[SMALL.data..].copy_from_slice(&sums);
    });
    assert_eq!(
        scrubbed(&file, &forged).unwrap().margin,
        Margin { damaged: 1, parity: SMALL.parity }
    );
    assert!(repaired(&file, &forged) == file);
}

#[test]
fn numbers_out_of_range_are_refused_before_anything_is_allocated() {
    let (_, parity) = pair();
    let fields: [(usize, &[u8]); 16] = [
        (12, &[0]),
        (12, &[101]),
        (13, &[8]),
        (13, &[16]),
        (13, &[255]),
        (14, &[0, 0]),
        (14, &[5, 0]),
        (48, &[255; 8]),
        (48, &[1, 0, 0, 0]),
        (56, &[0; 4]),
        (56, &[255; 4]),
        (60, &[0, 0]),
        (60, &[0, 8]),
        (62, &[7, 0]),
        (62, &[255; 2]),
        (64, &[255; 4]),
    ];
    for (offset, value) in fields {
        let mut forged = parity.clone();
        forge_descriptor(&mut forged, |bytes| {
            bytes[offset..][..value.len()].copy_from_slice(value)
        });
        assert!(
            matches!(Parity::open(&forged), Err(Error::UnusableParity(_))),
            "{offset}: {value:?}"
        );
    }
    let newer = changed(&parity, |parity| forge_descriptor(parity, |bytes| bytes[11] = 2));
    assert!(matches!(Parity::open(&newer), Err(Error::Unsupported(_))));
}

#[test]
fn a_huge_claimed_length_takes_no_time_and_writes_nothing() {
    let (file, mut parity) = pair();
    let huge = descriptor_of(&parity).fixed.segment_size.payload_len(1 << 58);
    forge_descriptor(&mut parity, |bytes| bytes[48..56].copy_from_slice(&huge.to_le_bytes()));
    assert!(matches!(scrubbed(&file, &parity), Err(Error::UnusableParity(_))));
    let cut = file[..file.len() - 1].to_vec();
    assert_eq!(scrubbed(&cut, &parity).unwrap().unchecked_len, huge);
    assert!(repaired(&cut, &parity) == cut);
    assert!(copied(&cut, &parity).unwrap() == (cut.clone(), false));
    let protected = in_small_steps(Parity::open(&parity).unwrap().with_file(&cut).unwrap());
    assert!(protected.size().unwrap() < 2 * file.len() as u64);
}

#[test]
fn the_old_header_never_outlives_a_copy_that_saves_another() {
    let (file, parity) = pair();
    let old = Header::parse(&file).unwrap();
    let new = Header::build(old.fixed, &old.slots, 300, |_| [9; 32]).unwrap();
    let gap = changed(&parity, |parity| drop(parity.drain(5000..6000)));
    for (parity, is_whole) in
        [(parity.clone(), true), (gap, false), (parity[..parity.len() - 1].to_vec(), true)]
    {
        let mut copy = Vec::new();
        Parity::open(&parity).unwrap().copy_saving(&new, &mut copy).unwrap();
        assert!(memchr::memmem::find(&copy, old.split_mac().1).is_none());
        assert_eq!(Parity::open(&copy).unwrap().saved_header().unwrap().as_ref(), Some(&new));
        assert_eq!(scrubbed(&file, &copy).unwrap().is_sound(), is_whole);
    }
}
