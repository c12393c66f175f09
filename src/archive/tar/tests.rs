//! Seeded properties of the reader. tests/cli compares it with GNU tar and bsdtar.

use anyhow::Result;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::block::{checksum, checksum_holds};
use super::*;
use crate::archive::bytes::Bytes;
use crate::archive::member::{Attributes, Kind, Member, ReadFault};
use crate::io::Buffer;
use crate::sys::{Owner, Time};

/// Like a pipe, it never goes back.
struct Piped<'a> {
    tar: &'a [u8],
    furthest: u64,
}

impl Bytes for Piped<'_> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        assert!(offset >= std::mem::replace(&mut self.furthest, offset));
        let rest = self.tar.get(offset as usize..).unwrap_or_default();
        Ok(&rest[..rest.len().min(700)])
    }

    fn can_seek(&self) -> bool {
        false
    }

    fn len(&mut self) -> Option<u64> {
        None
    }

    fn past_damage(&mut self) -> Option<u64> {
        None
    }
}

fn name() -> impl Strategy<Value = Vec<u8>> {
    let pieces = vec(
        select(vec![&b"a"[..], b"b/c", b"=", b"%3D", b" ", b"\n", b"\xc3\xa9", b"\xff"]),
        1..90,
    );
    pieces.prop_map(|pieces| pieces.concat())
}

fn attributes() -> impl Strategy<Value = Attributes> {
    let id = || prop_oneof![0..2000u32, any::<u32>()];
    let time = (prop_oneof![-2..2i64, any::<i64>().prop_map(|it| it / 2)], 0..1_000_000_000u32);
    let xattrs = vec((name(), vec(any::<u8>(), 0..20)), 0..2);
    let group_name = proptest::option::of(vec(any::<u8>(), 1..20));
    (0..0o10000u32, id(), id(), group_name, time, xattrs, any::<bool>()).prop_map(
        |(mode, user, group, group_name, (seconds, nanos), xattrs, is_folder_link)| {
            let (owner, modified) = (Owner { user, group }, Time { seconds, nanos });
            Attributes {
                mode,
                owner,
                group_name,
                modified,
                xattrs,
                lacks_acl: false,
                is_folder_link,
            }
        },
    )
}

fn member() -> impl Strategy<Value = Member> {
    let with_holes = vec((1..1u64 << 40, 1..300u64), 1..60).prop_map(|gaps_and_lens| {
        let mut end = 0;
        let extent = |(gap, len)| {
            end += gap + len;
            end - len..end
        };
        let extents = gaps_and_lens.into_iter().map(extent).collect();
        (Kind::File, end, Some(extents))
    });
    let bodiless = prop_oneof![
        name().prop_map(Kind::Symlink),
        name().prop_map(Kind::HardLink),
        Just(Kind::Fifo),
        (0..4096u32, 0..1u32 << 20).prop_map(|(major, minor)| Kind::BlockDevice(major, minor)),
    ];
    let body = prop_oneof![
        (0..1500u64).prop_map(|len| (Kind::File, len, None)),
        with_holes,
        bodiless.prop_map(|kind| (kind, 0, None)),
    ];
    let previous = proptest::option::of(Just(ReadFault::Replaced));
    (name(), attributes(), body, any::<bool>(), previous).prop_map(
        |(name, attributes, (kind, len, extents), kept_changing, previous)| Member {
            name,
            kind,
            attributes,
            len,
            extents,
            kept_changing,
            previous,
        },
    )
}

/// With the offsets of the bytes before each member's data that are not zero.
fn tar_of(members: &[Member]) -> (Vec<u8>, Vec<usize>) {
    let (mut tar, mut places, marker) = (Buffer::default(), Vec::new(), Marker::new().unwrap());
    for member in members {
        let start = tar.len();
        write_headers(member, &mut tar).unwrap();
        marker.stamp(&mut tar[start..], start as u64);
        places.extend((start..tar.len()).filter(|&place| tar[place] != 0));
        tar.append(&vec![b'd'; member.stored_len() as usize]).unwrap();
        tar.append(&END[..tar.len().wrapping_neg() % BLOCK]).unwrap();
    }
    tar.append(&END).unwrap();
    (tar.to_vec(), places)
}

/// The members up to the first error, and whether there was none.
fn read(tar: &[u8]) -> (Vec<Member>, bool) {
    let (mut members, mut found) = (Members::new(Box::new(Piped { tar, furthest: 0 })), Vec::new());
    loop {
        match members.next(|gap| panic!("{gap:#}")) {
            Ok(Some(member)) => found.push(member),
            end => return (found, end.is_ok()),
        }
    }
}

/// Writes `text` at `place`, and keeps a header's checksum right so that the reader goes on.
fn overwrite(tar: &mut [u8], place: usize, text: &[u8]) {
    let block = &mut tar[place - place % BLOCK..][..BLOCK];
    let is_header = checksum_holds(block);
    block[place % BLOCK..].iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    if is_header {
        let sum = format!("{:06o}\0 ", checksum(block, i32::from));
        block[148..156].copy_from_slice(sum.as_bytes());
    }
}

fn trouble() -> impl Strategy<Value = Vec<u8>> {
    let numbers = ["18446744073709551615", "9223372036854775807", "77777777777", "-1", "0\n"];
    prop_oneof![
        select(numbers.to_vec()).prop_map(|number| number.as_bytes().to_vec()),
        select(b"0179 \0\n=,.-xgLKSV\x80\xff".to_vec()).prop_map(|byte| vec![byte]),
        Just(vec![0xff; 12]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn members_come_back_as_written_and_no_cut_passes_for_the_end(
        members in vec(member(), 1..4),
        cut in any::<Index>(),
    ) {
        let (tar, _) = tar_of(&members);
        prop_assert_eq!(read(&tar), (members.clone(), true));
        let (found, has_ended) = read(&tar[..cut.index(tar.len() - BLOCK)]);
        prop_assert!(!has_ended && members.starts_with(&found));
    }

    #[test]
    fn changed_headers_give_an_error_or_members_that_are_safe_to_restore(
        members in vec(member(), 1..3),
        edits in vec((any::<Index>(), trouble()), 1..12),
    ) {
        let (mut tar, places) = tar_of(&members);
        for (place, text) in edits {
            overwrite(&mut tar, *place.get(&places), &text);
            for member in read(&tar).0 {
                let extents = member.stored_extents();
                let edges = extents.iter().flat_map(|extent| [extent.start, extent.end]);
                prop_assert!(edges.chain([member.len, 1 << 62]).is_sorted());
                prop_assert!(member.attributes.mode <= 0o7777);
                prop_assert!(member.attributes.modified.nanos < 1_000_000_000);
            }
        }
    }
}
