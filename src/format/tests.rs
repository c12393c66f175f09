use super::*;
use crate::error::{Error, Result};

fn slot(type_byte: u8, params: &[u8]) -> Vec<u8> {
    [&[type_byte][..], &(params.len() as u16).to_le_bytes(), params, &[9; 80]].concat()
}

fn argon2(memory_kib: u32, passes: u32, lanes: u32) -> Vec<u8> {
    slot(1, &[[memory_kib, passes, lanes].map(u32::to_le_bytes).as_flattened(), &[0; 16]].concat())
}

/// A header with a true checksum, after `change` has had its way with the fixed part.
fn parse(list: &[u8], change: impl FnOnce(&mut [u8])) -> Result<Header> {
    let len = (36 + list.len() + 48) as u32;
    let mut bytes =
        [&MAGIC[..], &[1, 2, 4, 16, 0], &[7; 16], &len.to_le_bytes(), list, &[0; 32]].concat();
    change(&mut bytes);
    bytes.extend(checksum(&bytes));
    Header::parse(&bytes)
}

#[test]
fn bad_slot_syntax_is_damage() {
    let key = slot(2, &[]);
    let lists = [
        vec![0; 83],
        [&key[..], &key[..82]].concat(),
        [&key[..], &[0, 1]].concat(),
        slot(2, &[0]),
        slot(3, &[0; 31]),
        slot(4, &[0; 32]),
        slot(6, &[0; 32]),
        slot(7, &[0; 1120]),
        argon2(64, 0, 1),
        argon2(64, 1, 0),
        argon2(31, 1, 4),
        argon2(u32::MAX, 1, 1 << 24),
        key.repeat(257),
    ];
    for list in lists {
        assert!(matches!(parse(&list, |_| {}), Err(Error::DamagedHeader(_))), "{list:?}");
    }
    for list in [key.repeat(256), argon2(32, 1, 4), [slot(200, &[1; 500]), vec![0; 2]].concat()] {
        parse(&list, |_| {}).unwrap();
    }
}

#[test]
fn unknown_fields_need_a_newer_release_even_with_unreadable_slots() {
    for (offset, value) in
        [(11, 0), (11, 2), (12, 3), (13, 3), (13, 8), (14, 11), (14, 25), (15, 2)]
    {
        assert!(matches!(
            parse(&[0xff; 83], |bytes| bytes[offset] = value),
            Err(Error::Unsupported(_))
        ));
    }
}

#[test]
fn the_header_length_is_bounded() {
    let declared = |len: u32| {
        Header::declared_len(&[&MAGIC[..], &[0; 21], &len.to_le_bytes()].concat()).is_ok()
    };
    assert_eq!(
        [166, 167, 1 << 20, (1 << 20) + 1, u32::MAX].map(declared),
        [false, true, true, false, false]
    );
}

#[test]
fn room_holds_a_post_quantum_slot_and_ends_on_a_page() {
    for (count, len) in [(1, 4096), (32, 4096), (33, 8192)] {
        let slots = parse(&slot(2, &[]).repeat(count), |_| {}).unwrap().slots;
        assert_eq!(Header::len_for(&slots, false).unwrap(), 84 + 83 * count);
        assert_eq!(Header::len_for(&slots, true).unwrap(), len);
        let more = parse(&slot(7, &[0; 1152]), |_| {}).unwrap().slots;
        assert!(Header::len_for(&[slots, more].concat(), false).unwrap() <= len);
    }
    let most = parse(&slot(7, &[0; 1152]).repeat(256), |_| {}).unwrap().slots;
    assert_eq!(Header::len_for(&most, true).unwrap(), 319_488);
}

#[test]
fn payload_and_plaintext_lengths_convert_both_ways() {
    let size = SegmentSize::DEFAULT;
    for (plaintext, payload) in
        [(0, 32), (65_535, 65_567), (65_536, 65_600), (1 << 50, (1 << 50) + (1 << 39) + 32)]
    {
        assert_eq!(
            (size.payload_len(plaintext), size.plaintext_len(payload)),
            (payload, Some(plaintext))
        );
    }
    assert_eq!([0, 31, 65_568, 65_599].map(|payload| size.plaintext_len(payload)), [None; 4]);
}
