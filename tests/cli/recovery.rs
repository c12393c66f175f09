//! Recovery never misleads: joined files, missing parts, two bad headers and block padding.

use serde_json::{Value, json};

use crate::sandbox::*;

const SEALED: usize = SEGMENT + 32;

/// `big` and `big.txt` hold `f`, which is `len` bytes. `small` and `small.txt` hold one word.
fn with_two_files(len: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(len)).ok("cat f | aegisx encrypt -k key >big; aegisx encrypt -k key -a <f >big.txt
        echo small | aegisx encrypt -k key >small; echo small | aegisx encrypt -k key -a >small.txt");
    sandbox
}

/// Salvages `bad`, and checks that `verify` lists the same losses.
fn salvage(sandbox: &Sandbox) -> (Ran, Value) {
    let ran = sandbox.run("aegisx decrypt -k key --salvage bad -o -");
    let damaged = sandbox.run("aegisx verify -k key --json bad").exits(4).json()["damaged"].take();
    let described = |loss: &Value| match loss["length"].as_u64() {
        Some(len) => format!("{len} bytes at offset {}", loss["offset"]),
        None => format!("whatever came from offset {} on", loss["offset"]),
    };
    let listed: Vec<_> =
        ran.stderr.lines().filter_map(|line| Some(line.split_once(": lost ")?.1)).collect();
    assert_eq!(listed, damaged.as_array().unwrap().iter().map(described).collect::<Vec<_>>());
    assert_eq!(ran.code(), if listed.is_empty() { 0 } else { 6 }, "{}", ran.stderr);
    (ran, damaged)
}

#[test]
fn of_joined_files_salvage_gives_the_first_and_says_where_the_next_starts() {
    let sandbox = with_two_files(3 * SEGMENT);
    sandbox.edit("big", "headless", |file| file[..512].fill(0));
    for (first, second) in [
        ("headless", "small"),
        ("big", "small.txt"),
        ("small", "big.txt"),
        ("big.txt", "small.txt"),
        ("small.txt", "big.txt"),
        ("big.txt", "small"),
    ] {
        sandbox.ok(&format!("cat {first} {second} >bad"));
        let (len, offset) = (sandbox.read(second).len(), sandbox.read(first).len());
        let warning = format!(
            "ignored {len} bytes at offset {offset} of the input: that may be another file"
        );
        let expected =
            if first.starts_with("small") { b"small\n".into() } else { sandbox.read("f") };
        assert!(salvage(&sandbox).0.says(&warning).stdout == expected);
        let piped =
            sandbox.run("cat bad | aegisx decrypt -k key --salvage").exits(0).says(&warning);
        assert!(piped.stdout == expected);
        sandbox.refuses("aegisx decrypt -k key bad -o out", 4, "--salvage");
    }
}

#[test]
fn a_later_file_is_never_given_for_the_first_with_exit_0() {
    let sandbox = with_two_files(3 * SEGMENT);
    sandbox
        .edit("big", "rest", |file| file[..512].fill(0))
        .ok("head -c 100000 rest | cat - small >bad");
    sandbox
        .run("aegisx decrypt -k key --salvage <bad")
        .exits(6)
        .says("the file that starts at offset 100000");
    sandbox.ok("head -c 100 big | cat - small >bad");
    sandbox.refuses("aegisx decrypt -k key --salvage bad -o out", 4, "tail -c +101");
}

#[test]
fn the_loss_of_a_cut_file_is_not_counted_from_the_next_files_end() {
    let sandbox = with_two_files(3 * SEGMENT);
    sandbox.ok("head -c 100000 big >bad; cat f f | aegisx encrypt -k key >>bad");
    let (ran, damaged) = salvage(&sandbox);
    assert_eq!(damaged, json!([{ "offset": SEGMENT, "length": null }]));
    assert!(ran.says("at offset 100000 of the input").stdout == data(SEGMENT));
    assert_eq!(sandbox.ok("aegisx inspect --json bad").json()["missing_bytes"], json!(null));
}

#[test]
fn a_flipped_bit_in_each_header_loses_nothing_and_can_be_repaired() {
    let sandbox = with_two_files(2 * SEGMENT);
    let spare = sandbox.read("big").len() - 4096 - 16;
    for (first, second) in [(1000, 1000), (1000, 3000), (60, 100), (20, 4090)] {
        sandbox.edit("big", "bad", |file| {
            [first, spare + second].iter().for_each(|&at| file[at] ^= 4)
        });
        assert!(salvage(&sandbox).0.exits(0).stdout == data(2 * SEGMENT));
        sandbox.run("aegisx decrypt -k other --salvage <bad").exits(3);
        sandbox.ok("aegisx rekey -k key --repair bad; cmp bad big");
    }
    // With no mac left, the slots cannot be vouched for, but the data can.
    sandbox.edit("big", "bad", |file| [4050, spare + 4050].iter().for_each(|&at| file[at] ^= 4));
    assert!(salvage(&sandbox).0.exits(0).stdout == data(2 * SEGMENT));
    sandbox.refuses("aegisx rekey -k key --repair bad", 4, "both copies are damaged");
    sandbox.refuses("aegisx decrypt -k other --salvage bad -o out", 4, "check the credential");
}

#[test]
fn split_parts_give_every_segment_that_is_there() {
    const PART: usize = 1 << 20;
    let sandbox = Sandbox::with_file(11 * PART + 5000);
    let (file, data) = (sandbox.read("f.aegisx"), sandbox.read("f"));
    let parts: Vec<_> = file.chunks(PART).collect();
    for order in [
        &[0, 1, 3, 4, 5, 7, 8, 9, 10, 11][..],
        &[0, 1, 2, 4, 5, 6, 7, 8],
        &[0, 9, 10, 11, 1, 2, 3, 4, 5, 6, 7, 8],
        &[2, 1, 1, 5, 4, 11, 7],
    ] {
        sandbox
            .write("bad", order.iter().map(|&number| parts[number]).collect::<Vec<_>>().concat());
        let (ran, _) = salvage(&sandbox);
        let mut expected = Vec::new();
        for (index, segment) in data.chunks(SEGMENT).enumerate() {
            let start = 167 + index * SEALED;
            if [start, start + segment.len() + 31].iter().all(|at| order.contains(&(at / PART))) {
                expected.resize(index * SEGMENT, 0);
                expected.extend(segment);
            }
        }
        assert!(ran.stdout == expected, "{order:?}\n{}", ran.stderr);
        assert_eq!(ran.stderr.contains("ignored"), order.len() < parts.len());
    }
}

#[test]
fn verify_and_salvage_agree_when_the_header_and_the_end_are_both_out_of_reach() {
    let sandbox = with_two_files(4 * SEGMENT);
    for (name, in_segment_1) in [("big", 100_000), ("big.txt", 130_000)] {
        sandbox.edit(name, "bad", |file| {
            file[..50].fill(0);
            file[in_segment_1] ^= 0x80;
            file.resize(file.len() + 512, 0);
        });
        let (_, damaged) = salvage(&sandbox);
        assert_eq!(damaged, json!([{ "offset": SEGMENT, "length": SEGMENT }]), "{name}");
    }
}

#[test]
fn a_range_that_starts_in_trailing_bytes_is_empty() {
    let sandbox = with_two_files(SEGMENT + 5);
    for extra in ["/dev/zero", "/dev/urandom"] {
        sandbox.ok(&format!("(cat big; head -c 2M {extra}) >tape"));
        for input in ["tape", "< <(cat tape)"] {
            for offset in ["65541", "1M", "1G"] {
                let script = format!("aegisx decrypt -k key --offset {offset} -o - {input}");
                assert!(sandbox.ok(&script).stdout.is_empty());
            }
        }
    }
}

#[test]
fn the_zeros_that_tar_adds_are_named() {
    let sandbox = with_two_files(SEGMENT + 5);
    sandbox.ok("dd if=big of=blocks bs=10240 conv=sync status=none; cat big small >joined");
    for command in ["verify", "verify --quick", "decrypt -o out", "filter -d >/dev/null"] {
        for input in ["<blocks", "< <(cat blocks)"] {
            sandbox.refuses(&format!("aegisx {command} -k key {input}"), 4, "block padding");
        }
        sandbox
            .refuses(&format!("aegisx {command} -k key <joined"), 4, "trailing")
            .never_says("padding");
    }
    sandbox.ok("aegisx decrypt -k key --salvage <blocks | cmp - f");
}
