//! What can be made of two header copies when neither is sound.

use std::ops::Range;

use super::{
    CHECKSUM_LEN, FIXED_LEN, Fixed, Header, MAC_LEN, MAGIC, MIN_HEADER_LEN, PREFIX_LEN, VERSION,
    field, slot,
};

/// Every choice of copy is tried for this many stretches in which they differ.
const MAX_DIFFERENCES: usize = 6;

/// Headers to try, given the bytes that stand where each copy should be. They have the same length.
///
/// If the copies add up to one whose checksum holds, that is the only one. Otherwise each is a
/// remnant: a fixed part and the slots that still parse, with no mac. A slot that opens proves the
/// fixed part.
pub(crate) fn mend(copies: &[Vec<u8>]) -> Vec<Header> {
    let tidied: Vec<_> = copies.iter().map(|copy| tidy(copy)).collect();
    let mixed = [copies, &tidied].into_iter().find_map(|pair| mix(pair.first()?, pair.last()?));
    if let Some(header) = mixed {
        return vec![header];
    }
    let mut remnants = Vec::new();
    for fixed in tidied.iter().filter_map(|copy| Fixed::parse(field(copy, 0)).ok()) {
        for copy in &tidied {
            let (slots, _) = slot::parse_remains(slot_bytes(copy));
            let built = Header::build(fixed, &slots, copy.len(), |_| [0; MAC_LEN]);
            let remnant = built.map(|header| Header { is_remnant: true, ..header });
            remnants.extend(remnant.ok().filter(|remnant| !remnants.contains(remnant)));
        }
    }
    remnants
}

/// The lengths that a header with the slots in `copy` would have been given.
pub(crate) fn likely_lengths(copy: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let (slots, _) = slot::parse_remains(copy.get(PREFIX_LEN..).unwrap_or_default());
    let lengths = [false, true].map(|room| Header::len_for(&slots, room).ok());
    lengths.into_iter().flatten().filter(|&len| len >= MIN_HEADER_LEN)
}

fn slot_bytes(copy: &[u8]) -> &[u8] {
    &copy[PREFIX_LEN..copy.len() - MAC_LEN - CHECKSUM_LEN]
}

/// `copy` with every byte put right that is known without a key: the magic, the length and the
/// spare room.
fn tidy(copy: &[u8]) -> Vec<u8> {
    let mut bytes = copy.to_vec();
    bytes[..MAGIC.len()].copy_from_slice(MAGIC);
    bytes[MAGIC.len()] = VERSION;
    bytes[FIXED_LEN..PREFIX_LEN].copy_from_slice(&(copy.len() as u32).to_le_bytes());
    let list = slot_bytes(copy);
    let (_, used) = slot::parse_remains(list);
    bytes[PREFIX_LEN..][used..list.len()].fill(0);
    bytes
}

/// The sound header that takes each differing stretch from one copy or the other, if there is one.
fn mix(first: &[u8], second: &[u8]) -> Option<Header> {
    // Damage is most often zeros, of any extent.
    let overlaid = first.iter().zip(second).map(|(&a, &b)| if a == 0 { b } else { a });
    if let Ok(header) = Header::parse(&overlaid.collect::<Vec<_>>()) {
        return Some(header);
    }
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let differences = (0..first.len()).filter(|&i| first[i] != second[i]);
    let is_bytewise = differences.clone().count() <= MAX_DIFFERENCES;
    for i in differences {
        let is_full = stretches.len() == MAX_DIFFERENCES;
        match stretches.last_mut() {
            Some(last) if last.end == i && !is_bytewise || is_full => last.end = i + 1,
            _ => stretches.push(i..i + 1),
        }
    }
    (0..1 << stretches.len()).find_map(|choice: u32| {
        let mut bytes = first.to_vec();
        for (_, stretch) in stretches.iter().enumerate().filter(|(i, _)| choice >> i & 1 == 1) {
            bytes[stretch.clone()].copy_from_slice(&second[stretch.clone()]);
        }
        Header::parse(&bytes).ok()
    })
}
