//! What is said about a damaged file, and what can be had from it.

use serde_json::json;

use super::run::*;

const SEALED: usize = SEGMENT + 32;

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
        sandbox.write("x", corpus_file(name));
        for via in [Via::Name, Via::Pipe] {
            sandbox.aegisx("decrypt -k key -o out").input(via, "x").refuses(code, message);
        }
    }
}

#[test]
fn a_lost_start_is_damage_whatever_it_now_looks_like() {
    for len in [100, 2 * SEGMENT] {
        let sandbox = Sandbox::with_file(len);
        for start in [&[0; 50][..], b"{\"", b"\x1f\x8b\x08", b"\x8c\x0d\x04"] {
            sandbox.edit("f.aegisx", "x", |file| file[..start.len()].copy_from_slice(start));
            sandbox.aegisx("verify -k key x").refuses(4, "damaged header").says("rekey --repair");
            sandbox.edit("f.aegisx", "x", |file| drop(file.splice(..100, start.iter().copied())));
            sandbox.aegisx("verify -k key x").refuses(4, "damaged header");
        }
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
        sandbox.write("x", bytes).aegisx("decrypt -k key x -o out").refuses(4, message);
    }
}

#[test]
fn only_authentic_bytes_reach_stdout() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.edit("f.aegisx", "bad", |file| file[167 + 70 * SEALED + 9] ^= 1);
    for via in [Via::Redirection, Via::Pipe] {
        let ran = sandbox
            .aegisx("decrypt -k key -j4")
            .input(via, "bad")
            .run()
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
    let salvage = || sandbox.aegisx("decrypt -k key --salvage");
    let runs = [
        (salvage().args(["bad", "-o", "named"]), "named"),
        (salvage().input(Via::Pipe, "bad").append_to("redirected"), "redirected"),
    ];
    for (run, output) in runs {
        run.run().exits(6).says("lost 131072 bytes at offset 262144").says("3 ranges");
        assert!(sandbox.read(output) == expected);
    }

    let range = |first: usize, count: usize| json!({ "offset": first * SEGMENT, "length": count * SEGMENT });
    sandbox.edit("f.aegisx", "bad", |file| {
        [3, 4, 17].iter().for_each(|index| file[167 + index * SEALED] ^= 1)
    });
    let report = sandbox.aegisx("verify -k key --json bad").run().exits(4).json();
    assert_eq!(
        (&report["ok"], &report["damaged"]),
        (&json!(false), &json!([range(3, 2), range(17, 1)]))
    );
    assert_eq!(sandbox.aegisx("verify -k key bad").run().exits(4).text().lines().count(), 2);
    for via in [Via::Name, Via::Pipe] {
        sandbox.aegisx("verify -k key --quick").input(via, "bad").ok();
    }

    sandbox.edit("bad", "bad", |file| file[..4096].fill(0));
    let report = sandbox
        .aegisx("verify -k key --json bad")
        .run()
        .exits(4)
        .says("damaged header")
        .says("--salvage")
        .json();
    assert_eq!(report["damaged"], json!([range(0, 1), range(3, 2), range(17, 1)]));
    let report = sandbox.aegisx("verify -k key --json f.aegisx").ok().json();
    assert_eq!(
        report,
        json!({ "file": "f.aegisx", "ok": true, "exit_code": 0, "error": null, "damaged": [], "repairable": null })
    );
}

#[test]
fn salvage_exits_0_when_no_data_was_lost() {
    let (sandbox, data) = (Sandbox::new(), data(3 * SEGMENT + 5));
    sandbox.aegisx("encrypt -k key -o x").pipe(&*data).ok();
    let len = sandbox.read("x").len();
    let salvage = |via| sandbox.aegisx("decrypt -k key --salvage").input(via, "bad").ok().stdout;
    for zeroed in [0..4096, len - 4096..len, len - 4100..len - 4000] {
        sandbox.edit("x", "bad", |file| file[zeroed].fill(0));
        sandbox.aegisx("verify --quick -k key bad").run().exits(4);
        assert!(salvage(Via::Redirection) == data);
    }
    sandbox.edit("x", "bad", |file| file.extend([0; 9999]));
    assert!(salvage(Via::Pipe) == data);
}

#[test]
fn armor_can_be_salvaged() {
    let sandbox = Sandbox::with_file(6 * SEGMENT);
    let armor = sandbox.aegisx("encrypt -k key -a f -o -").ok();
    let salvages = |text: &[u8], lost: &[usize]| {
        let mut expected = sandbox.read("f");
        lost.iter().for_each(|index| expected[index * SEGMENT..][..SEGMENT].fill(0));
        let run = sandbox.write("bad", text).aegisx("decrypt -k key --salvage bad -o -");
        assert!(run.run().exits(6).stdout == expected, "{lost:?}");
    };
    let lines: Vec<_> = armor.text().split_inclusive('\n').map(str::to_owned).collect();
    salvages([&lines[..1999], &lines[2000..]].concat().concat().as_bytes(), &[1]);
    for typo in ["*", "", "-", "=", "AA"] {
        let mut lines = lines.clone();
        [1999, 5999].iter().for_each(|&index| lines[index].replace_range(..1, typo));
        salvages(format!("> {}", lines.join("> ")).as_bytes(), &[1, 4]);
    }
    let mut sectors = armor.stdout;
    [0, 50].iter().for_each(|sector| sectors[sector * 4096..][..4096].fill(0));
    salvages(&sectors, &[0, 2]);
}

#[test]
fn salvage_tells_two_files_apart() {
    let sandbox = Sandbox::with_file(3 * SEGMENT);
    let first = sandbox.read("f.aegisx");
    let second = sandbox.aegisx("encrypt -k key").pipe([0; 100_000]).ok().stdout;
    let salvage =
        |parts: [&[u8]; 2]| sandbox.aegisx("decrypt -k key --salvage").pipe(parts.concat()).run();
    let ran = salvage([&first, &second]).exits(0).says("may be another file");
    assert!(ran.stdout == data(3 * SEGMENT));
    let ran = salvage([&second[..4096], &first[4096..]]).exits(6);
    assert!(ran.stdout[SEGMENT..] == data(3 * SEGMENT)[SEGMENT..]);
}

#[test]
fn ranges() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let data = data(PARALLEL);
    sandbox.aegisx("encrypt -k key --pad f -o padded").ok();
    sandbox.edit("f.aegisx", "cut", |file| file.truncate(2_000_000));
    let assert_range = |flags: &str, file: &str, expected: &[u8]| {
        for via in [Via::Name, Via::Pipe] {
            let ran = sandbox.aegisx(format!("decrypt -k key {flags} -o -")).input(via, file).ok();
            assert!(ran.stdout == expected, "{flags} of {file}, by {via:?}");
        }
    };
    let cases = [
        ("--offset 1M --length 100k", 1 << 20..(1 << 20) + 102_400),
        ("--length 1", 0..1),
        ("--offset 5", 5..PARALLEL),
        ("--offset 4M --length 1T", 4 << 20..PARALLEL),
        ("--offset 1T", 0..0),
    ];
    for (flags, range) in cases {
        assert_range(flags, "f.aegisx", &data[range.clone()]);
        assert_range(flags, "padded", &data[range]);
    }
    assert!(sandbox.decrypt("-k key --length 1M", "cut") == data[..1 << 20]);
    sandbox.edit("f.aegisx", "tape", |file| file.extend(sandbox.read("key")));
    assert_range("--offset 5", "tape", &data[5..]);
    // Few extra bytes follow the last segment into the tail; many put it in a batch.
    for (file, extra) in
        [("f.aegisx", 9), ("f.aegisx", 1 << 20), ("padded", 9), ("padded", 1 << 20)]
    {
        sandbox.edit(file, "tape", |file| file.resize(file.len() + extra, 0));
        assert_range("--offset 5", "tape", &data[5..]);
        sandbox.aegisx("decrypt -k key tape -o out").refuses(4, "trailing");
    }
    sandbox.aegisx("decrypt -k key --offset 1M --length 1M cut -o out").refuses(4, "truncated");
    sandbox.aegisx("decrypt -k key --offset 3M cut -o out").refuses(4, "truncated");
    sandbox.aegisx("decrypt -k key --offset 1 -f f.aegisx").refuses(2, "need -o");
}

#[test]
fn inspect_needs_no_key() {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(100_000));
    sandbox
        .aegisx(format!(
            "encrypt -k key --passphrase-file pass {CHEAP} -c 128X2 --segment-size 8K f -o x"
        ))
        .ok();
    let ids = [67, 67 + 80 + 3].map(|offset| hex::encode(&sandbox.read("x")[offset..][..4]));
    let mut expected = json!({
        "file": "x", "version": 1, "cipher": "aegis-128x2", "segment_size": 8192, "plaintext_size": 100_000, "padded": false,
        "armored": false, "complete": true, "missing_bytes": 0, "extra_bytes": 0, "authenticated": false,
        "slots": [{ "number": 1, "id": ids[0], "type": "passphrase", "memory_kib": 64, "passes": 1, "lanes": 1 }, { "number": 2, "id": ids[1], "type": "symmetric" }],
    });
    assert_eq!(sandbox.aegisx("inspect --json x").ok().json(), expected);
    expected["file"] = "-".into();
    let file = sandbox.read("x");
    assert_eq!(sandbox.aegisx("inspect --json").pipe(&*file).ok().json(), expected);
    for (bytes, words) in [
        (file.clone(), "None of this is authenticated"),
        (file[..9000].to_vec(), "cut short"),
        ([&*file, &sandbox.read("key")].concat(), "64 extra bytes"),
        ([&file[..500], &file[600..]].concat(), "lacks 100 bytes"),
    ] {
        assert!(sandbox.write("y", bytes).aegisx("inspect y").ok().text().contains(words));
    }
    let armor = sandbox.aegisx("encrypt -k key --pad -a f -o -").ok().stdout;
    let report = sandbox.aegisx("inspect --json").pipe(armor).ok().json();
    assert_eq!(
        ["padded", "armored", "complete", "plaintext_size"].map(|field| report[field].as_bool()),
        [Some(true), Some(true), Some(true), None]
    );
    assert!(report["plaintext_size"].is_null());
}

#[test]
fn padding_hides_the_length_and_keeps_the_zeros_of_the_data() {
    let sandbox = Sandbox::new();
    let sizes =
        [(); 4].map(|()| sandbox.aegisx("encrypt -k key --pad").pipe("\n").ok().stdout.len());
    assert!(
        sizes.iter().all(|size| (100_000..420_000).contains(size))
            && sizes.iter().any(|&size| size != sizes[0])
    );
    let data = [data(10), vec![0; PARALLEL]].concat();
    sandbox.write("f", &data);
    for arguments in [
        "encrypt -k key --pad f -o x",
        "rekey -qk key --new-key other x",
        "verify -k other x",
        "verify -k other --quick x",
        "decrypt -k other x -o out",
    ] {
        sandbox.aegisx(arguments).ok();
    }
    assert!(sandbox.read("out") == data && sandbox.decrypt("-k other --salvage", "x") == data);
}

#[test]
fn a_part_of_a_file_never_replaces_the_whole() {
    let sandbox = Sandbox::with_file(3 * SEGMENT);
    sandbox
        .aegisx("decrypt -k key --offset 1M f.aegisx -fo f")
        .refuses(1, "the range holds no data");
    sandbox.edit("f.aegisx", "f.aegisx", |bytes| bytes[2 * SEGMENT] ^= 1);
    sandbox
        .aegisx("decrypt -k key --salvage -f f.aegisx")
        .run()
        .exits(6)
        .says("salvaged to f.incomplete");
    assert!(sandbox.read("f") == data(3 * SEGMENT));
    assert!(sandbox.read("f.incomplete")[..SEGMENT] == data(SEGMENT));
}
