//! Small files with parity of any shape, and what must hold of them after any damage. The unit
//! tests and the fuzzer share these.

use std::io::{Read, Seek, Write};

use super::descriptor::{self, Descriptor};
use super::protected::Limits;
pub(crate) use super::shape::Shape;
use super::{Parity, ProtectedFile, Scrub, write};
use crate::Result;
use crate::format::{CHECKSUM_LEN, Header, checksum};

/// Spans of 36 KiB, so that a small file has several.
#[cfg(test)]
pub(crate) const SMALL: Shape = Shape { block_len: 512, run: 2, groups: 3, data: 24, parity: 10 };

pub(crate) fn parity_of(file: &Vec<u8>, shape: Shape) -> Vec<u8> {
    let header = Header::parse(file).unwrap();
    let payload_len = header.layout().payload_len(file.len() as u64).unwrap();
    let descriptor = Descriptor {
        percent: 5,
        shape,
        fixed: header.fixed,
        payload_len,
        header_len: header.len(),
    };
    let mut parity = Vec::new();
    write::write(file, &header, &descriptor, 2, &mut parity, drop).unwrap();
    parity
}

/// Changes the first descriptor, and mends its checksum.
pub(crate) fn forge_descriptor(parity: &mut [u8], change: impl FnOnce(&mut [u8])) {
    let (summed, sum) = parity[..descriptor::LEN].split_at_mut(descriptor::LEN - CHECKSUM_LEN);
    change(summed);
    sum.copy_from_slice(&checksum(summed));
}

/// Changes the first copy of a group's table, and seals it anew under the first descriptor.
pub(crate) fn forge_table(parity: &mut Vec<u8>, group: u64, change: impl FnOnce(&mut [u64])) {
    let Ok(Parity { descriptor, .. }) = Parity::open(&*parity) else { return };
    let (offset, len) =
        (descriptor.record_offset(group % descriptor.group_count()), descriptor.shape.table_len());
    let Some(bytes) = parity.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..len)) else {
        return;
    };
    let mut entries: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    entries.pop();
    change(&mut entries);
    bytes.copy_from_slice(&super::table::to_bytes(
        &descriptor,
        group % descriptor.group_count(),
        &entries,
    ));
}

pub(crate) fn scrubbed(file: &Vec<u8>, parity: &Vec<u8>) -> Result<Scrub> {
    in_small_steps(Parity::open(parity)?.with_file(file)?).scrub(2, drop)
}

/// The copy that is rebuilt, and whether it claims to be whole.
pub(crate) fn copied(file: &Vec<u8>, parity: &Vec<u8>) -> Result<(Vec<u8>, bool)> {
    let (protected, mut copy) =
        (in_small_steps(Parity::open(parity)?.with_file(file)?), Vec::new());
    let is_whole = protected.copy_to(&protected.scrub(1, drop)?, &mut copy, drop)?;
    Ok((copy, is_whole))
}

/// The file after an attempt to repair it in place, however that ended.
pub(crate) fn repaired(file: &[u8], parity: &Vec<u8>) -> Vec<u8> {
    let mut stored = tempfile::tempfile().unwrap();
    stored.write_all(file).unwrap();
    let _ = Parity::open(parity)
        .and_then(|parity| parity.with_file(&stored).map(in_small_steps))
        .and_then(|protected| {
            protected.repair_in_place(&protected.scrub(1, drop)?, &stored, 2, drop)
        });
    let mut after = Vec::new();
    stored.rewind().and_then(|()| stored.read_to_end(&mut after)).unwrap();
    after
}

/// What holds whatever happened to `file` and `parity`, short of parity made of another payload.
pub(crate) fn assert_never_worse(original: &[u8], file: &Vec<u8>, parity: &Vec<u8>) {
    let after = repaired(file, parity);
    assert!(after.len() >= file.len());
    for (offset, (before, after)) in file.iter().zip(&after).enumerate() {
        assert!(after == before || Some(after) == original.get(offset), "offset {offset}");
    }
    if let Ok(scrub) = scrubbed(file, parity) {
        assert!(!scrub.is_sound() || file == original);
        let (copy, is_whole) = copied(file, parity).unwrap();
        assert!(!is_whole || copy == original);
    }
}

/// Makes a small file take as many steps as a large one does.
pub(crate) fn in_small_steps(mut protected: ProtectedFile) -> ProtectedFile {
    protected.limits = Limits { task_len: 64 << 10, window_len: 1000, max_kept_len: 64 << 10 };
    protected
}
