//! What is said about a damaged file, and what can be had from it.

use serde_json::json;

use crate::sandbox::*;

const SEALED: usize = SEGMENT + 32;

fn corpus(name: &str) -> String {
    format!("{ROOT}/tests/corpus/format-v1/{name}.aegisx")
}

#[test]
fn each_cause_has_its_own_message() {
    let sandbox = Sandbox::new();
    sandbox.write("key", hex::encode(data(32)));
    let cases = [
        ("wrong-key", 3, "wrong key"),
        ("slot-pq", 3, "needs a post-quantum secret key"),
        ("slot-passphrase", 3, "needs a passphrase"),
        ("damaged-empty", 4, "not an aegisx file: it is empty"),
        ("damaged-header-bit", 4, "damaged header"),
        ("damaged-segment-bit", 4, "damaged segment 1 at offset 4295"),
        ("damaged-cut-at-segment", 4, "truncated"),
        ("damaged-segment-dropped", 4, "lacks 4128 bytes"),
        ("damaged-spare-bit", 4, "damaged spare header"),
        ("damaged-end-mark-bit", 4, "damaged end mark"),
        ("damaged-appended", 4, "trailing bytes"),
        ("newer-version", 5, "needs a newer aegisx: format version 2"),
    ];
    for (name, code, message) in cases {
        sandbox.refuses(&format!("aegisx decrypt -k key '{}' -o out", corpus(name)), code, message);
        sandbox.refuses(
            &format!("aegisx decrypt -k key -o out < <(cat '{}')", corpus(name)),
            code,
            message,
        );
    }
}

#[test]
fn other_formats_and_mangled_files_are_named() {
    let sandbox = Sandbox::with_file(100);
    let file = sandbox.read("f.aegisx");
    let replace = |from: u8, to: &[u8]| {
        file.iter().flat_map(|&byte| if byte == from { to.to_vec() } else { vec![byte] }).collect()
    };
    let cases: [(Vec<u8>, _); 9] = [
        (b"age-encryption.org/v1\n-> scrypt".into(), "with age"),
        (b"-----BEGIN PGP MESSAGE-----\n".into(), "OpenPGP"),
        (b"\x8c\x0d\x04\x09\x03\x02".into(), "OpenPGP"),
        (b"Salted__12345678".into(), "openssl"),
        (replace(b'\n', b"\r\n"), "CRLF"),
        (replace(b'\r', b""), "CRLF"),
        (
            [0xff, 0xfe].into_iter().chain(file.iter().flat_map(|&byte| [byte, 0])).collect(),
            "UTF-16",
        ),
        (String::from_utf8_lossy(&file).into_owned().into(), "text encoding"),
        (b"just some words".into(), "x: not an aegisx file\n"),
    ];
    for (bytes, message) in cases {
        sandbox.write("x", bytes).refuses("aegisx decrypt -k key x -o out", 4, message);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_a_limit_is_refused_in_little_memory() {
    let sandbox = Sandbox::with_file(10);
    // An emulator needs the address space for itself.
    let limited = "[[ -v TEST_RUNNER ]] || ulimit -v 100000; ulimit -t 10; aegisx";
    // With no terminal, a prompt would have failed with exit 1.
    for name in ["limit-kdf-memory", "limit-kdf-passes"] {
        sandbox.refuses(&format!("{limited} verify '{}'", corpus(name)), 5, "--kdf-limit");
    }
    sandbox.refuses(
        &format!("{limited} verify -k key '{}'", corpus("damaged-header-length")),
        4,
        "length",
    );
    sandbox.refuses(&format!("{limited} verify -k /dev/zero f.aegisx"), 5, "1 MiB");
    sandbox.refuses(&format!("{limited} verify -k key /dev/zero"), 4, "not an aegisx file");
    sandbox.refuses(&format!("{limited} encrypt --passphrase-file /dev/zero f -o out"), 1, "4,096");
    sandbox.refuses(
        &format!("{limited} encrypt --passphrase-command 'yes 2>&-' f -o out"),
        1,
        "4,096",
    );
    sandbox.refuses(&format!("{limited} encrypt --kdf-memory 3G f -o out"), 5, "--kdf-limit");
    sandbox.ok("printf '%064d\n' {1..257} >many; head -256 many >most; aegisx encrypt -k most <f | aegisx verify -k most");
    sandbox.refuses(&format!("{limited} encrypt -k many f -o out"), 5, "256 slots");
    if std::env::var_os("TEST_RUNNER").is_none() {
        sandbox.refuses(
            &format!("{limited} encrypt --passphrase-file pass f -o out"),
            1,
            "out of memory",
        );
    }
}

#[test]
fn only_authentic_bytes_reach_stdout() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.edit("f.aegisx", "bad", |file| file[167 + 70 * SEALED + 9] ^= 1);
    for input in ["<bad", "< <(cat bad)"] {
        let ran = sandbox
            .run(&format!("aegisx decrypt -k key -j4 {input}"))
            .exits(4)
            .says("segment 70")
            .says("--salvage");
        assert!(ran.stdout == data(70 * SEGMENT));
    }
}

#[test]
fn verify_lists_all_damage_and_salvage_keeps_the_rest() {
    let sandbox = Sandbox::with_file(20 * SEGMENT + 7);
    sandbox.edit("f.aegisx", "bad", |file| {
        file[..4096].fill(0);
        file[167 + 5 * SEALED - 10..][..20].fill(0);
        file.drain(167 + 10 * SEALED + 1..167 + 12 * SEALED + 50);
        file.resize(file.len() + 10_000, 0);
    });
    let mut expected = sandbox.read("f");
    for (first, count) in [(0, 1), (4, 2), (10, 3)] {
        expected[first * SEGMENT..][..count * SEGMENT].fill(0);
    }
    for streams in ["bad -fo out", "< <(cat bad) >out"] {
        sandbox
            .run(&format!("aegisx decrypt -k key --salvage {streams}"))
            .exits(6)
            .says("lost 131072 bytes at offset 262144")
            .says("3 ranges");
        assert!(sandbox.read("out") == expected);
    }

    let range = |first: usize, count: usize| json!({ "offset": first * SEGMENT, "length": count * SEGMENT });
    sandbox.edit("f.aegisx", "bad", |file| {
        [3, 4, 17].iter().for_each(|index| file[167 + index * SEALED] ^= 1)
    });
    let report = sandbox.run("aegisx verify -k key --json bad").exits(4).json();
    assert_eq!(
        (&report["ok"], &report["damaged"]),
        (&json!(false), &json!([range(3, 2), range(17, 1)]))
    );
    assert_eq!(sandbox.run("aegisx verify -k key bad").exits(4).text().lines().count(), 2);
    sandbox.ok("aegisx verify -k key --quick bad; cat bad | aegisx verify -k key --quick");

    sandbox.edit("bad", "bad", |file| file[..4096].fill(0));
    let report = sandbox
        .run("aegisx verify -k key --json bad")
        .exits(4)
        .says("damaged header")
        .says("--salvage")
        .json();
    assert_eq!(report["damaged"], json!([range(0, 1), range(3, 2), range(17, 1)]));
    let report = sandbox.ok("aegisx verify -k key --json f.aegisx").json();
    assert_eq!(report, json!({ "file": "f.aegisx", "ok": true, "error": null, "damaged": [] }));
}

#[test]
fn salvage_exits_0_when_no_data_was_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(3 * SEGMENT + 5)).ok("cat f | aegisx encrypt -k key >x");
    let len = sandbox.read("x").len();
    for zeroed in [0..4096, len - 4096..len, len - 4100..len - 4000] {
        sandbox
            .edit("x", "bad", |file| file[zeroed].fill(0))
            .run("aegisx verify --quick -k key bad")
            .exits(4);
        sandbox.ok("aegisx decrypt -k key --salvage <bad | cmp - f");
    }
    sandbox.ok("(cat x; head -c 9999 /dev/zero) | aegisx decrypt -k key --salvage | cmp - f");
}

#[test]
fn armor_can_be_salvaged() {
    let sandbox = Sandbox::with_file(6 * SEGMENT);
    sandbox.ok("aegisx encrypt -k key -a f -o x");
    let salvages = |input: &str, lost: &[usize]| {
        let mut expected = sandbox.read("f");
        lost.iter().for_each(|index| expected[index * SEGMENT..][..SEGMENT].fill(0));
        let ran =
            sandbox.run(&format!("{input} >bad; aegisx decrypt -k key --salvage <bad")).exits(6);
        assert!(ran.stdout == expected, "{input}");
    };
    salvages("sed 2000d x", &[1]);
    for typo in ["*", "", "-", "=", "AA"] {
        salvages(&format!("sed '2000s/^./{typo}/; 6000s/^./{typo}/; s/^/> /' x"), &[1, 4]);
    }
    sandbox.edit("x", "sectors", |file| {
        [0, 50].iter().for_each(|sector| file[sector * 4096..][..4096].fill(0))
    });
    salvages("cat sectors", &[0, 2]);
}

#[test]
fn salvage_tells_two_files_apart() {
    let sandbox = Sandbox::with_file(3 * SEGMENT);
    sandbox.ok("head -c 100000 /dev/zero | aegisx encrypt -k key >second");
    let ran = sandbox
        .run("cat f.aegisx second | aegisx decrypt -k key --salvage")
        .exits(0)
        .says("may be another file");
    assert!(ran.stdout == data(3 * SEGMENT));
    let ran = sandbox
        .run("(head -c 4096 second; tail -c +4097 f.aegisx) | aegisx decrypt -k key --salvage")
        .exits(6);
    assert!(ran.stdout[SEGMENT..] == data(3 * SEGMENT)[SEGMENT..]);
}

#[test]
fn ranges() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let data = data(PARALLEL);
    sandbox.ok("aegisx encrypt -k key --pad f -o padded; head -c 2000000 f.aegisx >cut");
    let cases = [
        ("--offset 1M --length 100k", 1 << 20..(1 << 20) + 102_400),
        ("--length 1", 0..1),
        ("--offset 5", 5..PARALLEL),
        ("--offset 4M --length 1T", 4 << 20..PARALLEL),
        ("--offset 1T", 0..0),
    ];
    for (flags, range) in cases {
        for input in ["f.aegisx", "< <(cat f.aegisx)", "padded", "< <(cat padded)"] {
            assert!(
                sandbox.ok(&format!("aegisx decrypt -k key {flags} -o - {input}")).stdout
                    == data[range.clone()]
            );
        }
    }
    assert!(sandbox.ok("aegisx decrypt -k key --length 1M cut -o -").stdout == data[..1 << 20]);
    assert!(sandbox.ok("cat f.aegisx key | aegisx decrypt -k key --offset 5").stdout == data[5..]);
    // Few extra bytes follow the last segment into the tail; many put it in a batch.
    for (file, extra) in [("f.aegisx", "9"), ("f.aegisx", "1M"), ("padded", "9"), ("padded", "1M")]
    {
        sandbox.ok(&format!("head -c {extra} /dev/zero | cat {file} - >tape"));
        for input in ["tape", "< <(cat tape)"] {
            let range = sandbox.ok(&format!("aegisx decrypt -k key --offset 5 -o - {input}"));
            assert!(range.stdout == data[5..], "{file} and {extra} bytes, as {input}");
        }
        sandbox.refuses("aegisx decrypt -k key tape -o out", 4, "trailing");
    }
    sandbox.refuses("aegisx decrypt -k key --offset 1M --length 1M cut -o out", 4, "truncated");
    sandbox.refuses("aegisx decrypt -k key --offset 3M cut -o out", 4, "truncated");
    sandbox.refuses("aegisx decrypt -k key --offset 1 -f f.aegisx", 2, "need -o");
}

#[test]
fn inspect_needs_no_key() {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(100_000)).ok(
        "aegisx encrypt -k key --passphrase-file pass $CHEAP -c 128X2 --segment-size 8K f -o x",
    );
    let mut expected = json!({
        "file": "x", "version": 1, "cipher": "aegis-128x2", "segment_size": 8192, "plaintext_size": 100_000, "padded": false,
        "armored": false, "complete": true, "missing_bytes": 0, "extra_bytes": 0, "authenticated": false,
        "slots": [{ "number": 1, "type": "passphrase", "memory_kib": 64, "passes": 1, "lanes": 1 }, { "number": 2, "type": "symmetric" }],
    });
    assert_eq!(sandbox.ok("aegisx inspect --json x").json(), expected);
    expected["file"] = "-".into();
    assert_eq!(sandbox.ok("cat x | aegisx inspect --json").json(), expected);
    for (input, words) in [
        ("cat x", "None of this is authenticated"),
        ("head -c 9000 x", "cut short"),
        ("cat x key", "64 extra bytes"),
        ("head -c 500 x; tail -c +601 x", "lacks 100 bytes"),
    ] {
        assert!(sandbox.ok(&format!("({input}) >y; aegisx inspect y")).text().contains(words));
    }
    let report = sandbox.ok("aegisx encrypt -k key --pad -a <f | aegisx inspect --json").json();
    assert_eq!(
        ["padded", "armored", "complete", "plaintext_size"].map(|field| report[field].as_bool()),
        [Some(true), Some(true), Some(true), None]
    );
    assert!(report["plaintext_size"].is_null());
}

#[test]
fn padding_hides_the_length_and_keeps_the_zeros_of_the_data() {
    let sandbox = Sandbox::new();
    let sizes = sandbox.ok("for i in 1 2 3 4; do echo | aegisx encrypt -k key --pad | wc -c; done");
    let sizes: Vec<u32> =
        sizes.text().split_whitespace().map(|size| size.parse().unwrap()).collect();
    assert!(
        sizes.iter().all(|size| (100_000..420_000).contains(size))
            && sizes.iter().any(|&size| size != sizes[0])
    );
    sandbox.write("f", [data(10), vec![0; PARALLEL]].concat()).ok("
        aegisx encrypt -k key --pad f -o x; aegisx rekey -k key --new-key other x; aegisx verify -k other x; aegisx verify -k other --quick x
        aegisx decrypt -k other x -o out; cmp out f; aegisx decrypt -k other --salvage <x | cmp - f");
    // Far more zeros than there is memory to hold them back in.
    #[cfg(target_os = "linux")]
    sandbox.ok("size=20M; [[ -v TEST_RUNNER ]] || { size=2G; ulimit -d 100000; }
        head -c $size /dev/zero | aegisx encrypt -k key --pad -j2 | aegisx decrypt -k key -j2 | cmp - <(head -c $size /dev/zero)");
}
