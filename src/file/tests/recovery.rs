//! Salvage takes the first file, finds what has moved, and accounts for everything else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;

use super::seeded;
use crate::file::fixtures::*;
use crate::*;

fn ignored(report: &Salvaged, kind: Leftover) -> Vec<(usize, usize)> {
    let ranges = report.ignored.iter().filter(|ignored| ignored.kind == kind);
    ranges.map(|ignored| (ignored.range.start as usize, ignored.range.end as usize)).collect()
}

/// Salvages `file`, which must be honest about `data` and agree with `verify`.
fn checked(file: &Vec<u8>, data: &[u8]) -> (Vec<u8>, Salvaged) {
    let (output, report) = salvaged(file).unwrap();
    assert_honest(data, &output, &report);
    assert_verify_agrees(file, &report.lost);
    (output, report)
}

fn utf16(text: &[u8]) -> Vec<u8> {
    [0xff, 0xfe].into_iter().chain(text.iter().flat_map(|&byte| [byte, 0])).collect()
}

#[test]
fn of_joined_files_it_takes_the_first_and_says_where_the_next_starts() {
    for len in [100, 9 * S + 5] {
        let (data, other) = (data(len), vec![9; 3 * S]);
        let (binary, text) = (encrypted(&data, None, true), armored(&data));
        let mut headless = binary.clone();
        headless[..150].fill(0);
        let mut no_begin_line = text.clone();
        no_begin_line[..20].fill(b'#');
        let firsts = [
            binary[..binary.len() - 100].to_vec(),
            text[..text.len() - 36].to_vec(),
            headless,
            no_begin_line,
            binary,
            text,
        ];
        for (number, first) in firsts.iter().enumerate() {
            for second in [
                encrypted(&other, None, true),
                encrypted(&other[..5], None, false),
                armored(&other),
            ] {
                let file = [&first[..], &second].concat();
                let (output, report) = checked(&file, &data);
                assert!(output == data, "{len} bytes, first file {number}: {report:?}");
                assert_eq!(ignored(&report, Leftover::OtherFile), [(first.len(), file.len())]);
                assert!(decrypted(source(&file, true, 0), 1).1.is_err(), "{len} {number}");
            }
        }
    }
    let (first, second) = (armored(b"first"), armored(b"second"));
    let (output, report) = checked(&utf16(&[&first[..], &second].concat()), b"first");
    assert_eq!(
        (&output[..], ignored(&report, Leftover::OtherFile)[0].0),
        (&b"first"[..], 2 + 2 * first.len())
    );
}

#[test]
fn a_first_file_that_cannot_open_is_never_replaced_by_the_second() {
    let (mut first, second) =
        (encrypted(&data(3 * S), None, false), encrypted(b"second", None, false));
    let (spare, next) = (first.len() - 183, first.len() as u64);
    first[..167].fill(0);
    first[spare..spare + 100].fill(0);
    let error = salvaged(&[&first[..], &second].concat()).unwrap_err();
    assert!(
        matches!(error, Error::LostHeaders { next_file } if next_file == Some(next)),
        "{error}"
    );

    // Nothing but its ciphertext shows that there was a first file.
    first.truncate(2 * SEALED);
    for second in [second, armored(b"second")] {
        let file = [&first[..], &second].concat();
        assert_eq!(checked(&file, b"second").1.follows_ciphertext, Some(2 * SEALED as u64));
        assert!(decrypted(source(&file, true, 0), 1).1.is_err());
    }
    let text = armored(&data(S));
    let file = [&text[text.len() - 800..], &armored(b"second")].concat();
    let (output, report) = checked(&file, &data(S));
    assert!(output == [0; S] && ignored(&report, Leftover::OtherFile) == [(800, file.len())]);

    let file =
        [&encrypted(&data(S), None, false)[..100], &encrypted(b"second", None, false)].concat();
    assert!(matches!(salvaged(&file), Err(Error::LostHeaders { next_file: Some(100) })));
    let file = [&text[38..text.len() - 200], &armored(b"second")].concat();
    assert!(
        checked(&file, &data(S)).0 == data(S) && decrypted(source(&file, true, 0), 1).1.is_err()
    );

    let stranger = Encryptor::new().key(&SecretKey::generate(KeyType::Symmetric).unwrap());
    let second = encrypted(b"second", None, false);
    let first = stranger.writer(Vec::new()).unwrap().finish().unwrap();
    assert!(matches!(salvaged(&[first, second].concat()), Err(Error::WrongKey(_))));
}

#[test]
fn a_file_that_has_grown_is_not_taken_for_two() {
    let data = data(30 * S);
    let whole = encrypted(&data, None, true);
    let mut repeated = [&whole[..20 * 4096], &whole[15 * 4096..]].concat();
    repeated[16..512].fill(0);
    let text = armored(&data);
    let (begin, end) = (&text[..38], &text[text.len() - 36..]);
    for file in [
        repeated,
        [&whole[40_960..81_920], &whole].concat(),
        [&encrypted(&data, None, false)[1000..1600], &whole].concat(),
        [&whole[..12], b"x", &whole[12..]].concat(),
        [&text[..4096], &text].concat(),
        [b"Paste from ", &begin[..37], b" to the end:\n", &text].concat(),
        [end, &text].concat(),
    ] {
        let (output, report) = checked(&file, &data);
        assert!(output == data && report.follows_ciphertext.is_none());
    }
    assert!(decrypted(source(&[end, &text].concat(), true, 0), 1).0 == data);
}

#[test]
fn armored_parts_out_of_order_lose_only_the_segments_at_their_cuts() {
    let data = data(110 * S);
    let text = armored(&data);
    let parts: Vec<_> = text.chunks(80 << 10).collect();
    let joined = [0, 6, 7, 1, 2, 4, 3, 5].map(|number| parts[number]).concat();
    let (_, report) = checked(&joined, &data);
    assert!(report.lost.iter().all(|loss| loss.len <= Some(2 * S as u64)), "{report:?}");
    assert!(report.lost.len() <= 5 && ignored(&report, Leftover::Text).is_empty(), "{report:?}");
}

#[test]
fn armor_that_was_split_by_lines_is_put_in_order() {
    let data = data(40 * S);
    let text = armored(&data);
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let reversed = lines.chunks(1000).rev().flatten().copied().collect::<Vec<_>>().concat();
    let (_, report) = checked(&reversed, &data);
    assert!(report.lost.iter().all(|loss| loss.len == Some(S as u64)), "{report:?}");
}

#[test]
fn a_strangers_end_mark_says_nothing_about_the_loss() {
    let data = data(9 * S);
    for kept in [167 + 100, 167 + 3 * SEALED, 167 + 3 * SEALED + 100] {
        for (other_len, zeroed) in [(5, 0), (20 * S, 0), (20 * S, 150)] {
            let mut other = encrypted(&vec![9; other_len], None, false);
            other[..zeroed].fill(0);
            let file = [&encrypted(&data, None, false)[..kept], &other].concat();
            let (output, report) = checked(&file, &data);
            let offset = ((kept - 167) / SEALED * S) as u64;
            assert_eq!(
                (output.len() as u64, &report.lost[..]),
                (offset, &[Loss { offset, len: None }][..])
            );
            assert_eq!(ignored(&report, Leftover::OtherFile), [(kept, file.len())]);
            let inspection =
                EncryptedFile::open(source(&file, true, 0)).unwrap().inspect().unwrap();
            assert_eq!(inspection.completeness, Completeness::CutShort(None));
        }
    }
}

#[test]
fn what_is_left_of_both_headers_is_combined() {
    let data = data(2 * S + 5);
    let file = encrypted(&data, None, true);
    let spare = file.len() - 4096 - 16;
    // The magic, the cipher, the id, H, the slot's type, size, id and key, the room, the mac and the
    // checksum.
    let places = [0, 12, 20, 33, 36, 37, 45, 100, 119, 2000, 4060, 4090];
    for (first, second) in places.iter().flat_map(|&first| places.map(|second| (first, second))) {
        let mut damaged = file.clone();
        damaged[first] ^= 1;
        damaged[spare + second] ^= 1;
        let is_gone = first == second && [12, 20, 36, 37, 45, 100].contains(&first);
        match salvaged(&damaged) {
            Ok((output, report)) => assert!(!is_gone && output == data && report.lost.is_empty()),
            Err(error) => assert!(is_gone && error.is_damage(), "{first} and {second}: {error}"),
        }
    }
    for place in [0, 33, 119, 2000, 4060, 4090] {
        let mut alone = file[..spare].to_vec();
        alone[place] ^= 1;
        assert!(salvaged(&alone).unwrap().0 == data, "{place}");
    }
}

/// Counts how often it is asked, and how often Argon2 runs.
#[derive(Default)]
struct Counter(AtomicUsize);

impl PassphraseSource for Counter {
    fn for_new_slot(&self) -> Result<Passphrase> {
        Passphrase::new("right")
    }

    fn offer(&self, opens: &mut dyn FnMut(&Passphrase) -> Result<bool>) -> Result<()> {
        self.0.fetch_add(1, Ordering::Relaxed);
        opens(&self.for_new_slot()?).map(drop)
    }
}

#[test]
fn damaged_costs_stay_within_the_limit() {
    let asked = Arc::new(Counter::default());
    let encryptor = Encryptor::new()
        .segment_size(S)
        .passphrase_from(asked.clone())
        .kdf_cost(Argon2Cost { memory_kib: 8, passes: 1, lanes: 1 });
    let mut file = file_of(encryptor.new_file().unwrap(), &data(S), true);
    let spare = file.len() - 4096 - 16;
    // Millions of passes in the first copy, and no mac to mend either by.
    file[36 + 3 + 4 + 2] = 0xff;
    for mac in [4050, spare + 4050] {
        file[mac..mac + 40].fill(0x55);
    }
    let runs = Arc::new(Counter::default());
    let observer = Arc::clone(&runs);
    let decryptor = Decryptor::new()
        .passphrase_from(asked.clone())
        .on_kdf(move |starts| _ = observer.0.fetch_add(starts.into(), Ordering::Relaxed));
    let mut file = EncryptedFile::recover(source(&file, true, 0)).unwrap();
    let mut file = file.unlock(&decryptor).unwrap();
    assert_eq!(file.survey(drop).unwrap().lost, []);
    assert_eq!([&asked, &runs].map(|counter| counter.0.load(Ordering::Relaxed)), [1, 1]);
}

/// Which segments of `file` lie wholly in the parts that are `present`.
fn assert_has_every_segment(
    file: &[u8],
    data: &[u8],
    part_len: usize,
    order: &[usize],
) -> Salvaged {
    let parts: Vec<_> = file.chunks(part_len).collect();
    let joined = order.iter().flat_map(|&number| parts[number]).copied().collect();
    let (output, report) = checked(&joined, data);
    for index in 0..=data.len() / S {
        let plain = index * S..data.len().min((index + 1) * S);
        let start = 4096 + index * SEALED;
        if (start / part_len..=(start + plain.len() + 31) / part_len)
            .all(|part| order.contains(&part))
        {
            assert!(output.get(plain.clone()) == Some(&data[plain]), "segment {index}: {report:?}");
        }
    }
    report
}

#[test]
fn parts_in_the_order_of_their_names_lose_nothing() {
    let data = data(120 * S + 77);
    let file = encrypted(&data, None, true);
    for part_len in [40 << 10, 40_000, 90 * 512] {
        let mut order: Vec<_> = (0..file.len().div_ceil(part_len)).collect();
        for first_number in [0, 1] {
            order.sort_by_key(|number| (number + first_number).to_string());
            assert_eq!(assert_has_every_segment(&file, &data, part_len, &order).lost, []);
        }
    }
}

#[test]
fn parts_and_segments_that_changed_places_from_afar_lose_nothing() {
    let data = data(1200 * S);
    let mut file = encrypted(&data, None, true);
    let mut order: Vec<_> = (0..file.len().div_ceil(20_000)).collect();
    order.swap(3, 230);
    assert_eq!(assert_has_every_segment(&file, &data, 20_000, &order).lost, []);
    let (early, late) = file.split_at_mut(4096 + 1150 * SEALED);
    early[4096 + SEALED..][..SEALED].swap_with_slice(&mut late[..SEALED]);
    assert_eq!(checked(&file, &data).1, Salvaged::default());
}

#[test]
fn a_repeated_part_is_named() {
    let data = data(40 * S);
    let file = encrypted(&data, None, true);
    let report = assert_has_every_segment(&file, &data, 40_960, &[0, 1, 1, 3, 4]);
    let [(start, end)] = ignored(&report, Leftover::Repeat)[..] else { panic!("{report:?}") };
    assert!(2 * 40_960 <= start && end <= 3 * 40_960 && end - start >= 8 * SEALED);
}

#[test]
fn parts_of_any_one_size_are_found_between_two_gaps() {
    let data = data(200 * S);
    let file = encrypted(&data, None, true);
    for order in [&[0, 1, 3, 4, 6, 7, 8][..], &[0, 1, 3, 4, 5, 6, 7], &[0, 7, 8, 1, 2, 3, 4, 5, 6]]
    {
        assert_has_every_segment(&file, &data, file.len() / 9 + 1, order);
    }
    let file = encrypted(&data[..47 * S], None, true);
    assert_has_every_segment(&file, &data[..47 * S], 20_000, &[10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
}

#[test]
fn bytes_that_gave_nothing_are_listed_unless_they_are_zeros() {
    let data = data(6 * S);
    let cut = 167 + 3 * SEALED;
    // A zero of the ciphertext next to the cut could not be told from one that was inserted.
    let mut files = std::iter::repeat_with(|| encrypted(&data, None, false));
    let whole = files.find(|file| !file[cut - 1..=cut].contains(&0)).unwrap();
    let file =
        [&b"ahead"[..], &whole[..cut], &[0, 7, 7, 0], &whole[cut..], &[0; 5000], b"!", &[0; 9]]
            .concat();
    let (output, report) = checked(&file, &data);
    let last = file.len() - 10;
    assert!(output == data && report.ignored.len() == 3);
    assert_eq!(
        ignored(&report, Leftover::Unplaced),
        [(0, 5), (cut + 6, cut + 8), (last, last + 1)]
    );

    let text = armored(&data);
    let (output, report) = checked(&[&b"Hello\n\n"[..], &text, b"\n-- \nMe\n"].concat(), &data);
    assert!(output == data && report.ignored.len() == 2);
    assert_eq!(ignored(&report, Leftover::Text), [(0, 5), (text.len() + 8, text.len() + 14)]);
    assert_eq!(checked(&[whole, vec![0; 20_000]].concat(), &data).1, Salvaged::default());
}

#[test]
fn ciphertext_that_passes_for_a_cut_end_mark_loses_nothing() {
    for (len, header_len) in [(100, 167), (8 * S, 4096)] {
        let data = data(len);
        // The highest byte of what would be the payload's length.
        let mut files = std::iter::repeat_with(|| encrypted(&data, None, true));
        let whole = files.find(|file| file[header_len + 7] == 0).unwrap();
        let (output, report) = checked(&[&b"ahead"[..], &whole].concat(), &data);
        assert!(output == data, "{report:?}");
        if len > 4 * S {
            assert_has_every_segment(&whole, &data, 20 << 10, &[1, 0]);
        }
    }
}

#[test]
fn characters_lost_from_armor_cost_only_their_segments() {
    let data = data(30 * S);
    // Four make a whole group of base64, so the text still decodes, but wrongly.
    let mut text = armored(&data);
    for line in [2000, 1500, 1000, 500] {
        text.remove(38 + line * 65 + 9);
    }
    for text in [utf16(&text), text] {
        let (_, report) = checked(&text, &data);
        assert_eq!(
            report.lost.iter().map(|loss| loss.len).collect::<Vec<_>>(),
            [Some(S as u64); 4]
        );
        assert_eq!(report.ignored.iter().filter(|ignored| !ignored.in_armor).count(), 4);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_segment_is_found_whatever_parts_are_missing_repeated_or_swapped(
        part_len in prop_oneof![Just(20 << 10), Just(25_000), Just(45 * 512)],
        order in prop::collection::vec(0..12usize, 1..14),
        header_at: prop::sample::Index,
    ) {
        let data = data((11 * part_len + 3000) / SEALED * S + 99);
        let mut order = order;
        order.insert(header_at.index(order.len() + 1), 0);
        assert_has_every_segment(&encrypted(&data, None, true), &data, part_len, &order);
    }

    #[test]
    fn several_small_gaps_and_insertions_cost_only_the_segments_at_them(
        changes in prop::collection::vec(-60..120isize, 2..5), is_cut: bool,
    ) {
        let data = data(60 * S);
        let mut file = encrypted(&data, None, false);
        file.truncate(file.len() - if is_cut { 2 * SEALED } else { 0 });
        for (number, &lost) in changes.iter().enumerate().rev() {
            let start = 167 + (number + 1) * 10 * SEALED + 1000;
            file.splice(start..start + lost.max(0) as usize, vec![0x55; (-lost).max(0) as usize]);
        }
        let (_, report) = checked(&file, &data);
        let holes = report.lost.iter().filter_map(|loss| loss.len);
        prop_assert!(holes.sum::<u64>() <= (changes.len() * S) as u64, "{report:?}");
        prop_assert!(report.lost.iter().all(|loss| loss.len.is_some() || loss.offset >= 57 * S as u64), "{report:?}");
    }
}
