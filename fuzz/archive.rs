//! The fuzz targets for archives. `src/archive/mod.rs` includes this file when it is built for fuzzing.

use std::ops::Range;

use anyhow::{Result, bail};

use super::bytes::Bytes;
use super::index::{Everything, Fact, IndexWriter, Names, Selection};
use super::member::{Attributes, Kind, MAX_NAME_LEN, Member, normalized};
use super::reader::Members;
use super::tar::{self, BLOCK, END, Marker, padded, write_headers};
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};

const MARKER: Marker = Marker(7);

/// A tar in memory, of which one range may be damaged.
struct Stored<'a> {
    tar: &'a [u8],
    damage: Range<u64>,
    has_met_damage: bool,
}

impl Bytes for Stored<'_> {
    fn at(&mut self, offset: u64) -> Result<&[u8]> {
        self.has_met_damage = self.damage.contains(&offset);
        if self.has_met_damage {
            bail!(Failure::of_kind(FailureKind::Damaged, "damaged"));
        }
        let is_before_damage = offset < self.damage.start && !self.damage.is_empty();
        let end = if is_before_damage { self.damage.start as usize } else { usize::MAX };
        Ok(self.tar.get(offset as usize..end.min(self.tar.len())).unwrap_or_default())
    }

    fn can_seek(&self) -> bool {
        true
    }

    fn len(&mut self) -> Option<u64> {
        Some(self.tar.len() as u64)
    }

    fn past_damage(&mut self) -> Option<u64> {
        Some(self.damage.end).filter(|&end| self.has_met_damage && end < self.tar.len() as u64)
    }
}

/// The members that one pass yields, and whether it reported nothing.
fn read(
    tar: &[u8],
    damage: Range<u64>,
    wanted: &dyn Selection,
    reads_data: bool,
) -> (Vec<Member>, bool) {
    let stored = Stored { tar, damage, has_met_damage: false };
    let mut members = Members::new(tar::Members::new(Box::new(stored)));
    let (mut found, mut is_clean) = (Vec::new(), true);
    members.facts();
    loop {
        let on_gap = |_| is_clean = false;
        let next = match reads_data {
            true => members.next(wanted, on_gap),
            false => members.next_metadata(wanted, on_gap),
        };
        let Ok(Some(mut member)) = next else { return (found, is_clean && next.is_ok()) };
        if reads_data && member.kind == Kind::File {
            let len = member.stored_len().min(4096) as usize;
            is_clean &= members.read(&mut Buffer::default(), len).is_ok();
        }
        members.conclude(&mut member);
        let edges = member.stored_extents().into_iter().flat_map(|it| [it.start, it.end]);
        assert!(edges.chain([member.len]).is_sorted());
        assert!(member.name.len() <= MAX_NAME_LEN + 1 && member.attributes.mode <= 0o7777);
        assert!(member.attributes.modified.nanos < 1_000_000_000);
        found.push(member);
        assert!(found.len() <= tar.len());
    }
}

/// Any tar. Each block that has a type in the place of a header's gets a true checksum.
pub fn tar(input: &[u8]) {
    let Some((&[start, len], input)) = input.split_first_chunk() else { return };
    let mut tar = input.to_vec();
    tar.resize(padded(tar.len() as u64) as usize, 0);
    for block in tar.chunks_mut(BLOCK).filter(|block| block[156] != 0) {
        // Most random numbers are no numbers, so a field that starts with `9` is made a small one.
        for field in [100..108, 108..116, 116..124, 124..136, 136..148] {
            if block[field.start] >= b'9' && block[field.start] < 0x80 {
                let text = format!("{:01$o}\0", block[field.start + 1], field.len() - 1);
                block[field].copy_from_slice(text.as_bytes());
            }
        }
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    tar.extend(END);
    let start = u64::from(start) * 64;
    read(&tar, start..start + u64::from(len) * 64, &Everything, true);
}

/// A sound archive, and the range of its index's records.
fn archive() -> (Vec<u8>, Range<usize>) {
    let member = |name: &str, kind, len| Member {
        len,
        ..Member::new(name.into(), kind, Attributes { mode: 0o644, ..Attributes::default() })
    };
    let (mut tar, mut index) = (Buffer::default(), IndexWriter::default());
    index.add_fact(Fact::Glob("*.tmp"));
    for member in [
        member("d", Kind::Folder, 0),
        member("d/a", Kind::File, 700),
        member("d/b", Kind::HardLink(b"d/a".into()), 0),
        member("d/c", Kind::Symlink(b"a".into()), 0),
        member("d/e", Kind::Fifo, 0),
        member("d/f", Kind::File, 1),
    ] {
        let offset = tar.len();
        write_headers(&member, &mut tar).unwrap();
        MARKER.stamp(&mut tar[offset..], offset as u64);
        tar.append(&vec![b'x'; padded(member.len) as usize]).unwrap();
        index.add(member, offset as u64);
    }
    index.end_blocks();
    let (offset, mut carrier) = (tar.len(), tar::as_index_carrier(&tar[..3 * BLOCK]).unwrap());
    MARKER.stamp(&mut carrier, offset as u64);
    let start = offset + BLOCK + tar::records_len(&carrier);
    let mut records = index.take_blocks(start as u64);
    index.add_root(&mut records, MARKER, |len| padded((start + len + 3 * BLOCK) as u64));
    tar::append_with_records(&mut tar, &carrier, &records.bytes).unwrap();
    tar.append(&END).unwrap();
    (tar.to_vec(), start..start + records.bytes.len())
}

/// Any changes to the index of a sound archive, and any damage. Whatever the index says, a member
/// that can be restored is one that the tar has, and a whole pass that reports nothing has them all.
pub fn index(input: &[u8]) {
    let Some((&[start, len], changes)) = input.split_first_chunk() else { return };
    let (mut tar, records) = archive();
    let (truth, is_clean) = read(&tar, 0..0, &Everything, true);
    assert!(is_clean && truth.len() == 6);
    for &[place, byte] in changes.as_chunks().0 {
        tar[records.start + usize::from(place) % records.len()] = byte;
    }
    let start = u64::from(start) * 64;
    let damage = start..start + u64::from(len) * 16;
    let some = Names(vec![b"d/a".into(), b"d/f".into()]);
    for wanted in [&Everything as &dyn Selection, &some] {
        read(&tar, damage.clone(), wanted, false);
        let (found, is_clean) = read(&tar, damage.clone(), wanted, true);
        let is_real = |member: &Member| {
            truth.iter().any(|it| it.name == member.name && it.kind == member.kind)
        };
        // A change to a record's length can turn the carrier into a member, with any of its bytes as a name.
        assert!(found.iter().all(|it| is_real(it)
            || !wanted.wants(&normalized(&it.name))
            || it.kind == Kind::Folder));
        if is_clean && wanted.prefixes().is_none() {
            assert!(found.starts_with(&truth));
        }
    }
}
