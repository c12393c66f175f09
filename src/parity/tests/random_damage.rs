//! Whatever happens to a file and to its parity, a repair makes nothing worse.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Edit {
    Spoil(usize, usize),
    Wipe(usize, usize),
    Remove(usize, usize),
    Insert(usize, usize),
    Cut(usize),
    /// Two neighbouring parts of this length change places.
    Swap(usize, usize),
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let place =
        || (prop_oneof![0..300usize, 0..110_000usize], prop_oneof![1..9usize, 1..9000usize]);
    let edit = prop_oneof![
        4 => place().prop_map(|(at, len)| Edit::Spoil(at, len)),
        4 => place().prop_map(|(at, len)| Edit::Wipe(at, len)),
        1 => place().prop_map(|(at, len)| Edit::Remove(at, len)),
        1 => place().prop_map(|(at, len)| Edit::Insert(at, len)),
        1 => place().prop_map(|(at, _)| Edit::Cut(at)),
        2 => place().prop_map(|(at, len)| Edit::Swap(at, 4 * len)),
    ];
    prop::collection::vec(edit, 0..4)
}

fn edited(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for edit in edits {
        let len = bytes.len();
        let range = |at: usize, count: usize| at % (len + 1)..len.min(at % (len + 1) + count);
        match *edit {
            Edit::Spoil(at, count) => spoil(&mut bytes, range(at, count)),
            Edit::Wipe(at, count) => bytes[range(at, count)].fill(0),
            Edit::Remove(at, count) => drop(bytes.drain(range(at, count))),
            Edit::Insert(at, count) => drop(bytes.splice(range(at, 0), data(count))),
            Edit::Cut(at) => bytes.truncate(len - at % (len + 1)),
            Edit::Swap(at, count) => {
                let both = &mut bytes[range(at, 2 * count)];
                both.rotate_left(count.min(both.len()));
            }
        }
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_scrub_foretells_the_repair_and_nothing_gets_worse(in_file in edits(), in_parity in edits()) {
        let (original, parity) = pair();
        let (file, parity) = (edited(&original, &in_file), edited(&parity, &in_parity));
        assert_never_worse(&original, &file, &parity);
        // Bytes can be wrong where they lie, and still be of use to salvage.
        let kept = |file: &Vec<u8>| {
            let output = salvaged(file).map(|(output, _)| output).unwrap_or_default();
            let segments = (0..).zip(output.chunks(S)).filter(|(_, segment)| segment[0] != 0);
            segments.map(|(index, _)| index).collect::<HashSet<u32>>()
        };
        let after = repaired(&file, &parity);
        if after != file && !after.starts_with(&original) {
            prop_assert!(kept(&file).is_subset(&kept(&after)));
        }
        if let Ok(scrub) = scrubbed(&file, &parity) {
            prop_assert_eq!(copied(&file, &parity).unwrap().1, scrub.is_repairable());
            if scrub.is_repairable() && !scrub.is_displaced {
                prop_assert!(after.starts_with(&original));
            }
        }
    }

    #[test]
    fn forged_numbers_and_checksums_make_nothing_worse(
        in_file in edits(),
        field in prop::option::of((12..68usize, any::<u8>())),
        entries in prop::collection::vec((0..9u64, 0..34usize, any::<u64>()), 0..12),
    ) {
        let (original, mut parity) = pair();
        if let Some((offset, value)) = field {
            forge_descriptor(&mut parity, |bytes| bytes[offset] = value);
        }
        for (group, index, value) in entries {
            forge_table(&mut parity, group, |table| table[index % table.len()] = value);
        }
        assert_never_worse(&original, &edited(&original, &in_file), &parity);
    }
}
