//! Parity files: making them, scrubbing and repairing with them, and reading through them.

mod undo;

use serde_json::json;

use super::run::*;

const LEN: usize = 1 << 20;
const H: usize = 167;
const FILE: &str = "f.aegisx";
const PARITY: &str = "f.aegisx.parity";

/// `f.aegisx` with 5% of parity, which is 52 blocks of 1 KiB, and a sound copy of it in `sound`.
pub fn protected(len: usize, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(len)).aegisx(format!("encrypt -k key --parity 5 f {flags}")).ok();
    sandbox.write("sound", sandbox.read(FILE));
    sandbox
}

impl Sandbox {
    pub fn wipe(&self, name: &str, offset: usize, len: usize) -> &Self {
        self.edit(name, name, |bytes| bytes[offset..][..len].fill(0))
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        assert!(self.read(FILE) == self.read("sound"));
        self.aegisx("verify --no-key f.aegisx").ok();
    }

    /// Gives the file parity that holds together, but was made of a copy with one bit changed.
    pub fn forge_parity(&self) -> &Self {
        self.edit("sound", "forged", |file| file[300_000] ^= 1);
        self.aegisx("protect -f forged").ok();
        self.write(PARITY, self.read("forged.parity"))
    }
}

type Damage = fn(&mut Vec<u8>);

const SURVIVED: [Damage; 6] = [
    |file| (1..10).for_each(|n| file[n * 100_000..][..4096].fill(0xff)),
    |file| file[500_000..][..LEN * 3 / 100].fill(0),
    |file| file.truncate(file.len() / 50 * 49),
    |file| file[..4096].fill(0),
    |file| file.iter_mut().rev().take(4096).for_each(|byte| *byte = 0),
    |file| *file.last_mut().unwrap() ^= 1,
];

#[test]
fn damage_is_found_read_past_and_repaired_with_a_bad_sector_in_the_parity_too() {
    let sandbox = protected(LEN, "");
    let parity = sandbox.read(PARITY);
    for (number, damage) in SURVIVED.into_iter().enumerate() {
        sandbox.edit("sound", FILE, damage).wipe(PARITY, number * (parity.len() - 4096) / 5, 4096);
        for check in ["--no-key", "-k key"] {
            let ran = sandbox
                .aegisx(format!("verify --json {check} f.aegisx"))
                .refuses(4, "can repair it");
            assert_eq!(ran.json()["repairable"], true);
        }
        let read = sandbox.aegisx("decrypt -k key f.aegisx -o -").refuses(0, "help of its parity");
        assert!(read.stdout == data(LEN));
        sandbox.aegisx("repair f.aegisx").run().exits(0).says("repaired").says("made anew");
        sandbox.assert_sound();
        assert!(sandbox.read(PARITY) == parity);
    }
}

#[test]
fn every_way_to_decrypt_goes_through_the_parity() {
    let sandbox = protected(LEN, "--pad --segment-size 4K");
    let len = sandbox.read(FILE).len();
    sandbox.wipe(FILE, 600_000, 5000).wipe(FILE, len - 1000, 500);
    for (flags, range) in [
        ("", 0..LEN),
        ("--salvage", 0..LEN),
        ("--verify-first", 0..LEN),
        ("--offset 500000 --length 200000", 500_000..700_000),
    ] {
        let decrypt =
            |output| sandbox.aegisx(format!("decrypt -k key f.aegisx {flags} -fo {output}"));
        assert!(decrypt("-").refuses(0, "help of its parity").stdout == data(LEN)[range.clone()]);
        decrypt("out").run().exits(0).says("help of its parity");
        assert!(sandbox.read("out") == data(LEN)[range]);
    }
    let from_stdin = || sandbox.aegisx("decrypt -k key --parity-file f.aegisx.parity");
    assert!(from_stdin().input(Via::Redirection, FILE).run().exits(0).stdout == data(LEN));
    from_stdin().input(Via::Pipe, FILE).refuses(4, "of no use to a pipe");

    sandbox.aegisx("decrypt -k key --rm f.aegisx -fo out").run().exits(0);
    assert!(sandbox.read("out") == data(LEN) && sandbox.names(FILE).is_empty());
}

#[test]
fn a_sound_file_is_read_without_a_look_at_its_parity() {
    let sandbox = protected(5000, "");
    sandbox.write(PARITY, "this would be named if it were looked at");
    for flags in ["", "--salvage", "--offset 10"] {
        sandbox.aegisx(format!("decrypt -k key f.aegisx -o - {flags}")).ok();
    }
    sandbox
        .wipe(FILE, 1000, 10)
        .aegisx("decrypt -k key f.aegisx -o -")
        .refuses(4, "is no parity file");
}

#[test]
fn verify_says_how_close_the_damage_came() {
    let sandbox = protected(LEN, "");
    let report = |flags: &str| sandbox.aegisx(format!("verify --json {flags}")).run().json();
    assert_eq!(report("-k key f.aegisx")["repairable"], true);
    assert_eq!(report("-k key sound")["repairable"], json!(null));
    for (blocks, repairable) in [(52, true), (53, false)] {
        sandbox.wipe(FILE, H + 2 * (SEGMENT + 1024), blocks * 1024);
        for flags in ["--no-key", "-k key", "-k key --quick"] {
            let report = report(&format!("{flags} f.aegisx"));
            if flags.contains("quick") {
                assert_eq!(report["ok"], true);
                continue;
            }
            assert_eq!(report["repairable"], repairable);
            assert_eq!(report["damaged"], json!([{ "offset": 2 * SEGMENT, "length": SEGMENT }]));
            let parity = json!({ "worst_group_damaged": blocks, "worst_group_parity": 52, "unchecked_bytes": 0, "needs_renewal": false });
            assert_eq!(report["parity"], parity);
        }
        sandbox
            .aegisx("verify --no-key f.aegisx")
            .refuses(4, &format!("{blocks} bad blocks and parity for 52"));
    }
    let inspected = sandbox.aegisx("inspect f.aegisx").ok();
    assert!(!inspected.text().contains("whole"), "{}", inspected.text());
}

#[test]
fn past_the_limit_every_other_group_is_mended_and_the_rest_is_listed() {
    // The frozen parity has three groups in each span of 32,256 bytes.
    let sandbox = Sandbox::new();
    let frozen =
        |name: &str| std::fs::read(format!("{ROOT}/tests/corpus/parity-v1/{name}")).unwrap();
    let header_len = (frozen("spans.aegisx").len() - 45_000 - 11 * 32 - 16) / 2;
    sandbox.write(FILE, frozen("spans.aegisx")).write(PARITY, frozen("spans.aegisx.parity"));
    let beyond_repair = sandbox.wipe(FILE, header_len, 5 * 4128).read(FILE);
    sandbox.wipe(FILE, 40_000, 3000).write("damaged", sandbox.read(FILE));

    let salvaged = sandbox
        .aegisx("decrypt -k key --salvage f.aegisx -o -")
        .refuses(6, "lost 20480 bytes at offset 0");
    assert!(salvaged.stdout[20_480..] == data(45_000)[20_480..]);
    sandbox.aegisx("decrypt -k key f.aegisx -o out").refuses(4, "cannot rebuild all");
    for (flags, result) in [("-o copy", "copy"), ("", FILE), ("-k key", FILE)] {
        let ran = sandbox
            .write(FILE, sandbox.read("damaged"))
            .aegisx(format!("repair f.aegisx {flags}"))
            .run();
        ran.exits(4).says("f.aegisx: beyond repair: 2").says("--salvage");
        assert!(sandbox.read(result) == beyond_repair);
    }
}

#[test]
fn a_file_with_no_header_takes_the_saved_one_only_when_asked_and_into_a_copy() {
    for len in [0, 50_000] {
        let sandbox = protected(len, "");
        sandbox.edit(FILE, FILE, |file| {
            let len = file.len();
            file[..len.min(4096)].fill(0);
            file[len.saturating_sub(300)..].fill(0);
        });
        sandbox.wipe(PARITY, 0, 4096);
        for command in [
            "repair",
            "repair -o out",
            "verify --no-key",
            "verify -k key",
            "decrypt -k key -o out",
            "decrypt -k key --salvage -o out",
        ] {
            sandbox.aegisx(format!("{command} f.aegisx")).refuses(4, "repair --saved-header");
        }
        sandbox.aegisx("repair --saved-header f.aegisx").refuses(2, "--output");
        sandbox.aegisx("repair --saved-header -k other f.aegisx -o out").refuses(3, "wrong key");
        sandbox
            .aegisx("repair --saved-header -k key f.aegisx -o out")
            .run()
            .exits(0)
            .says("slots that were removed");
        assert!(sandbox.read("out") == sandbox.read("sound"));
    }
}

#[test]
fn a_hundred_percent_brings_back_a_file_that_is_empty() {
    let sandbox = protected(50_000, "");
    sandbox.aegisx("protect -f --parity 100 f.aegisx").ok();
    let ran = sandbox.write(FILE, "").aegisx("repair --saved-header f.aegisx -o -").run();
    assert!(ran.exits(0).says("none of it matched").stdout == sandbox.read("sound"));
}

#[test]
fn a_rekey_behind_the_back_of_the_parity_moves_the_payload_and_nothing_else() {
    let sandbox = protected(100_000, "");
    sandbox.aegisx("rekey -q -k key --add --new-key other sound").ok();
    let rekeyed = sandbox.read("sound");
    sandbox.write(FILE, &rekeyed);
    for check in ["--no-key", "-k key"] {
        sandbox.aegisx(format!("verify {check} f.aegisx")).refuses(0, "may hold removed slots");
    }
    sandbox.wipe(FILE, 0, 1000).edit(FILE, "headless", |file| file.truncate(file.len() - 1000));
    sandbox.aegisx("repair --saved-header f.aegisx -o own").run().exits(0).never_says("saved");
    assert!(sandbox.read("own") == rekeyed);
    sandbox
        .wipe("headless", 0, 1000)
        .edit("headless", "headless", |file| file.resize(rekeyed.len(), 0));
    sandbox
        .aegisx("repair --saved-header headless --parity-file f.aegisx.parity -o old")
        .run()
        .exits(0);
    assert!(sandbox.decrypt("-k key", "old") == data(100_000));
    sandbox.aegisx("repair f.aegisx").run().exits(0);
    sandbox.assert_sound();
}

#[test]
fn every_rekey_leaves_the_parity_valid_with_no_old_slot_in_it() {
    for len in [1000, LARGE] {
        let sandbox = protected(len, "");
        let first = super::rekey::slot_id(&sandbox, FILE, 1);
        for change in [
            "-k key --add --new-key other",
            &format!("-k other --remove-slot {first}"),
            "-k other --new-key key",
            "-k key --reencrypt --new-key other",
        ] {
            sandbox.aegisx(format!("rekey -q {change} f.aegisx")).ok();
            sandbox.aegisx("verify --no-key f.aegisx").ok();
            let old_slot = &sandbox.read("sound")[39..119];
            let holds_it = |name| memchr::memmem::find(&sandbox.read(name), old_slot).is_some();
            assert_eq!(holds_it(PARITY), holds_it(FILE), "{change}");
        }
    }
}

#[test]
fn a_replaced_payload_gets_new_parity_of_the_same_amount() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d"]).write("d/f", data(200_000));
    sandbox.aegisx("encrypt -k key --parity 30% d/f").ok();
    for command in [
        "encrypt -k key -f d/f",
        "encrypt -k key -f --recursive d",
        "encrypt -k key -f --parity 30 --recursive d",
        "rekey -q -k key --reencrypt --new-key key d/f.aegisx",
    ] {
        let before = sandbox.read("d/f.aegisx.parity");
        sandbox.aegisx(command).run().exits(0).never_says("warning");
        sandbox.aegisx("verify --no-key --recursive d").run().exits(0).never_says("parity");
        let after = sandbox.read("d/f.aegisx.parity");
        assert!(after != before && after[12] == 30, "{command}");
    }
}

#[test]
fn encrypt_and_protect_write_the_same_parity_wherever_it_lies() {
    let sandbox = Sandbox::new();
    sandbox.aegisx("encrypt -k key --parity-file p -o f.aegisx").pipe(data(70_000)).ok();
    sandbox.aegisx("protect f.aegisx").ok();
    sandbox.aegisx("protect --parity-file q -").input(Via::Redirection, FILE).ok();
    assert!(sandbox.read("p") == sandbox.read(PARITY) && sandbox.read("p") == sandbox.read("q"));

    sandbox.aegisx("rekey -q -k key --new-key other f.aegisx --parity-file p").ok();
    assert!(sandbox.read("p") == sandbox.read(PARITY));
    sandbox
        .aegisx("rekey -q -k other --new-key key f.aegisx --parity-file missing")
        .refuses(1, "missing");
    sandbox.aegisx("decrypt -k other --rm f.aegisx --parity-file p").ok();
    assert!(!sandbox.has("p") && !sandbox.has(PARITY) && sandbox.has("q"));
}

#[test]
fn what_cannot_have_parity_is_refused_before_any_work() {
    let sandbox = protected(1000, "");
    sandbox.aegisx("encrypt -k key -a f -o text").ok();
    sandbox.write("new.parity", "a stranger").edit("sound", "cut", |file| file.truncate(900));
    sandbox.edit("sound", "wiped", |file| file[300..900].fill(0));
    for (command, code, message) in [
        ("encrypt -k key --parity 5 f -o -", 2, "regular file"),
        ("encrypt -k key --parity 5 -a f -o out", 2, "--armor"),
        ("encrypt -k key --parity 0 f -o out", 2, "1 to 100"),
        ("encrypt -k key --parity 101% f -o out", 2, "1 to 100"),
        ("encrypt -k key --parity 5 --rm f -o new", 1, "new.parity: already exists"),
        ("encrypt -k key --parity-file out f -o out", 1, "its own companion"),
        ("encrypt -k key -f --parity-file f f -o out", 1, "same file as an input"),
        ("protect -f --parity-file key -k key sound", 1, "key or passphrase file"),
        ("protect text", 2, "armored"),
        ("protect f", 4, "not an aegisx file"),
        ("protect f.aegisx.parity", 4, "parity file of one"),
        ("protect cut", 4, "truncated"),
        ("protect wiped", 4, "damaged segment 0"),
        ("protect sound f.aegisx --parity-file p", 2, "of one file"),
        ("repair sound", 1, "no parity file"),
        ("repair f.aegisx -fo f.aegisx", 1, "same file as an input"),
        ("repair f.aegisx -fo f.aegisx.parity", 1, "same file as the parity file"),
        ("repair f.aegisx -o sound", 1, "already exists"),
        ("repair -", 2, "stdin"),
    ] {
        sandbox.aegisx(command).refuses(code, message);
    }
    sandbox.aegisx("protect --parity-file p -").input(Via::Pipe, "sound").refuses(2, "a pipe");
}

#[test]
fn protect_never_gives_up_the_parity_that_could_repair_a_file() {
    let sandbox = protected(LEN, "");
    sandbox.aegisx("protect --parity 20 f.aegisx").refuses(0, "kept its 5%");
    sandbox.edit(FILE, FILE, |file| file[5000] ^= 1);
    for flags in ["", "-f", "-f -k key"] {
        sandbox
            .aegisx(format!("protect {flags} f.aegisx"))
            .refuses(4, "`aegisx repair` can repair it");
    }
    sandbox
        .write("bare", sandbox.read(FILE))
        .aegisx("protect -k key bare")
        .refuses(4, "damaged segment 0");
    sandbox.aegisx("protect -k other sound").refuses(3, "wrong key");
    sandbox.aegisx("protect sound").env("AEGISX_PASSPHRASE", "not used").ok();

    sandbox.write(FILE, sandbox.read("sound")).wipe(PARITY, 20_000, 100);
    sandbox.aegisx("verify --no-key f.aegisx").refuses(0, "its parity file is damaged");
    sandbox.aegisx("protect f.aegisx").run().exits(0).says("made anew");
    assert!(sandbox.read(PARITY) == sandbox.read("sound.parity"));
    sandbox.aegisx("protect -f --parity 20 f.aegisx").ok();
    assert!(sandbox.read(PARITY).len() > LEN / 5);
}

#[test]
fn stale_foreign_and_cut_parity_changes_nothing() {
    let sandbox = protected(LEN, "");
    sandbox.aegisx("encrypt -k key --parity 5 f -o another").ok();
    let own = sandbox.wipe(FILE, 70_000, 100).read(PARITY);
    for (parity, scrub_code, message) in [
        (sandbox.read("another.parity"), 1, "belongs to another file"),
        (data(5000), 1, "is no parity file"),
        (Vec::new(), 1, "is no parity file"),
        (own[..1000].to_vec(), 4, "too damaged to check"),
        (own[..9000].to_vec(), 4, "beyond repair"),
    ] {
        sandbox.write(PARITY, parity);
        sandbox.aegisx("verify --no-key f.aegisx").refuses(scrub_code, message);
        sandbox.aegisx("repair f.aegisx").refuses(4, message);
        sandbox.aegisx("protect f.aegisx").refuses(scrub_code, message);
        sandbox.aegisx("decrypt -k key f.aegisx -o out").refuses(4, "damaged segment 1");
    }
    sandbox.write(PARITY, &own[..20_000]).aegisx("repair f.aegisx").run().exits(0);
    sandbox.assert_sound();
    sandbox.write(PARITY, &own[..1000]).aegisx("repair -k key f.aegisx").run().exits(0);
    assert!(sandbox.read(PARITY) == own);
}

#[test]
fn tags_expose_parity_that_was_made_of_other_bytes() {
    let sandbox = protected(LEN, "");
    sandbox.forge_parity();
    for flags in ["", "-o out"] {
        sandbox
            .aegisx(format!("repair -k key f.aegisx {flags}"))
            .refuses(4, "would undo authentic data");
    }
    sandbox.aegisx("protect -k key f.aegisx").refuses(4, "which is therefore wrong");

    sandbox.wipe(FILE, 900_000, 100);
    let report =
        sandbox.aegisx("verify -k key --json f.aegisx").refuses(4, "does not rebuild authentic");
    assert_eq!(report.json()["repairable"], false);
    sandbox.aegisx("decrypt -k key f.aegisx -o out").refuses(4, "damaged segment 13");
    sandbox
        .aegisx("decrypt -k key --salvage f.aegisx -o -")
        .refuses(6, &format!("at offset {}", 13 * SEGMENT));

    sandbox.write(FILE, sandbox.read("sound")).aegisx("protect -k key -f f.aegisx").ok();
    sandbox.assert_sound();
}

#[test]
fn bytes_that_have_moved_or_were_added_are_never_lost() {
    let sandbox = protected(LEN, "");
    sandbox.edit("sound", FILE, |file| drop(file.drain(LEN - 9000..LEN - 8000)));
    sandbox.aegisx("repair f.aegisx").run().exits(0);
    sandbox.assert_sound();

    sandbox.edit("sound", FILE, |file| drop(file.drain(9000..10_000)));
    sandbox.aegisx("repair f.aegisx").refuses(4, "some of its bytes have moved");
    let ran =
        sandbox.aegisx("decrypt -k key --salvage f.aegisx -o -").refuses(6, "with 1 range lost");
    assert!(ran.stdout[SEGMENT..] == data(LEN)[SEGMENT..]);

    let joined = [sandbox.read("sound"), b"and something else".to_vec()].concat();
    sandbox.write(FILE, &joined).wipe(FILE, 5000, 10);
    sandbox.aegisx("repair f.aegisx").run().exits(4).says("18 extra bytes");
    assert!(sandbox.read(FILE) == joined);
    let copied = sandbox.aegisx("repair f.aegisx -o -").refuses(0, "18 extra bytes");
    assert!(copied.stdout == sandbox.read("sound"));
}

#[test]
fn parts_in_the_wrong_order_are_left_to_salvage() {
    let sandbox = protected(LEN, "--segment-size 4K");
    sandbox.edit("sound", FILE, |file| file[..600_000].rotate_left(300_000));
    sandbox.aegisx("verify --no-key f.aegisx").refuses(4, "bytes have moved");
    sandbox.aegisx("repair f.aegisx").refuses(4, "left as it is");
    sandbox.aegisx("repair f.aegisx -o -").refuses(4, "keep it as it is");
}

#[test]
fn a_parity_file_that_is_verified_by_mistake_is_not_called_damaged() {
    let sandbox = Sandbox::with_file(100);
    sandbox.aegisx("protect f.aegisx").ok();
    let ran = sandbox.aegisx("verify -k key f.aegisx.parity").refuses(4, "the parity file of one");
    assert_eq!(ran.text(), "");
}

#[test]
fn night_after_night_in_place_makes_no_parity_of_parity() {
    let sandbox = Sandbox::new();
    for day in ["mon", "tue"] {
        sandbox.folders(&["d"]).write(&format!("d/{day}"), day);
        sandbox.aegisx("encrypt -q -k key --parity 5 --rm --recursive d").ok();
    }
    assert_eq!(sandbox.path("d").read_dir().unwrap().count(), 4);
    sandbox.aegisx("verify --no-key --recursive d").ok();
}

#[test]
fn a_tree_is_protected_scrubbed_and_repaired_and_one_failure_stops_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .folders(&["d/e"])
        .write("d/a", data(9000))
        .write("d/b", data(90_000))
        .write("d/e/c", data(9000));
    sandbox.aegisx("encrypt -k key --rm --recursive d").ok();
    let shown =
        |command: &str| sandbox.aegisx(format!("{command} --progress always --recursive d")).run();
    shown("protect").exits(0).says("protecting").never_says("skipped");
    sandbox.wipe("d/a.aegisx", 500, 4000).wipe("d/b.aegisx", 500, 80_000).wipe(
        "d/e/c.aegisx",
        0,
        9,
    );
    shown("verify --no-key").exits(4).says("verifying").says("3 of 3 files failed");
    shown("repair").exits(4).says("repairing").says("1 of 3 files failed");
    sandbox.aegisx("verify -k key d/a.aegisx d/e/c.aegisx").ok();
}

#[test]
fn a_locked_file_is_left_alone() {
    let sandbox = protected(9000, "");
    let held = std::fs::File::open(sandbox.wipe(FILE, 500, 9).path(FILE)).unwrap();
    held.lock().unwrap();
    for command in ["repair", "protect"] {
        sandbox.aegisx(format!("{command} f.aegisx")).run().exits(1).says("has it locked");
    }
}

#[test]
fn the_frozen_parity_files_repair_their_files() {
    let sandbox = Sandbox::new();
    let frozen =
        |name: String| std::fs::read(format!("{ROOT}/tests/corpus/parity-v1/{name}")).unwrap();
    for (name, len) in [("empty", 0), ("small", 9000), ("spans", 45_000)] {
        sandbox.write("sound", frozen(format!("{name}.aegisx"))).write(FILE, sandbox.read("sound"));
        sandbox.write(PARITY, frozen(format!("{name}.aegisx.parity"))).assert_sound();
        sandbox.wipe(FILE, 0, 10).wipe(FILE, sandbox.read(FILE).len() / 2 - 16, 16 + len / 5);
        sandbox.aegisx("repair f.aegisx").run().exits(0);
        sandbox.assert_sound();
        assert!(sandbox.decrypt("-k key", FILE) == data(len));
    }
}
