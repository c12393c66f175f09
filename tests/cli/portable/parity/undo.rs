//! What a repair with no key keeps, and `repair --undo`.

use super::*;

const UNDO: &str = "f.aegisx.undo";

impl Sandbox {
    #[track_caller]
    fn undo(&self, name: &str) -> &Self {
        self.aegisx(format!("repair -q --undo {name} f.aegisx")).run().exits(0);
        self
    }

    /// A sound file, into which a repair has put the damage of another copy.
    fn ruined() -> Self {
        let sandbox = protected(LEN, "");
        let ran = sandbox.forge_parity().aegisx("repair f.aegisx").run().exits(0);
        ran.says("kept in f.aegisx.undo").says("`aegisx repair --undo f.aegisx.undo f.aegisx`");
        assert!(sandbox.read(FILE) == sandbox.read("forged"));
        sandbox
    }
}

#[test]
fn parity_of_a_rotted_copy_does_not_cost_the_sound_one() {
    let sandbox = Sandbox::ruined();
    assert!(sandbox.read(UNDO).len() < 2000);
    sandbox.aegisx("verify -k key f.aegisx").refuses(4, "--undo f.aegisx.undo f.aegisx");
    let copy = sandbox.aegisx("repair --undo f.aegisx.undo f.aegisx -o -").ok();
    assert!(copy.stdout == sandbox.read("sound") && sandbox.read(FILE) != copy.stdout);
    for _ in 0..2 {
        assert!(sandbox.undo(UNDO).read(FILE) == sandbox.read("sound"));
        assert_eq!(sandbox.names(UNDO).len(), 2);
    }
    // An undo is as unconfirmed as a repair, so it can be taken back too.
    assert!(sandbox.undo("f.aegisx.undo2").read(FILE) == sandbox.read("forged"));
}

#[test]
fn every_kind_of_repair_is_taken_back_to_the_byte() {
    let others: [Damage; 3] = [
        |file| drop(file.drain(LEN - 9000..LEN - 8000)),
        |file| (file[5000] ^= 1, file.extend(b"extra")).0,
        |file| (file[40] ^= 1, file[100_000..400_000].fill(0)).0,
    ];
    for (number, damage) in SURVIVED.into_iter().chain(others).enumerate() {
        let sandbox = protected(LEN, "");
        let damaged = sandbox.edit("sound", FILE, damage).read(FILE);
        sandbox.aegisx("repair f.aegisx").run().exits(if number < 7 { 0 } else { 4 }).says(UNDO);
        let repaired = sandbox.read(FILE);
        assert!(repaired != damaged, "{number}");
        let copy = sandbox.aegisx("repair --undo f.aegisx.undo f.aegisx -o -").ok();
        assert!(copy.stdout == damaged && sandbox.undo(UNDO).read(FILE) == damaged, "{number}");
        sandbox.aegisx("repair f.aegisx").run();
        assert!(sandbox.read(FILE) == repaired, "{number}");
    }
}

#[test]
fn a_later_repair_has_its_own_undo_file_and_outlasts_the_undoing_of_the_first() {
    let sandbox = Sandbox::ruined();
    let first = sandbox.read(UNDO);
    sandbox.wipe(FILE, 700_000, 3000).aegisx("repair f.aegisx").run().exits(0).says("undo2");
    assert!(sandbox.read(UNDO) == first && sandbox.undo(UNDO).read(FILE) == sandbox.read("sound"));
}

#[test]
fn an_undo_file_holds_no_slot_and_outlasts_a_rekey() {
    let sandbox = protected(LEN, "");
    sandbox.forge_parity().edit(FILE, FILE, |file| file[3] ^= 1);
    sandbox.aegisx("repair f.aegisx").run().exits(0);
    let slot = &sandbox.read("sound")[70..100];
    assert!(memchr::memmem::find(&sandbox.read(UNDO), slot).is_none());
    sandbox.aegisx("rekey -q -k key --add --new-key other f.aegisx").ok();
    assert!(sandbox.undo(UNDO).decrypt("-k other", FILE) == data(LEN));
}

#[test]
fn only_a_key_leaves_nothing_to_undo() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.aegisx("protect f.aegisx").ok();
    sandbox.wipe(FILE, 5000, 100).aegisx("repair -q -k key f.aegisx").ok();
    assert!(!sandbox.has(UNDO));
    sandbox.wipe(FILE, 5000, 100).aegisx("repair -q f.aegisx").run().exits(0).says(UNDO);
    sandbox.aegisx("repair -k key f.aegisx").run().exits(0).says("f.aegisx.undo: removed");
    assert!(!sandbox.has(UNDO));
}

#[test]
fn a_wrong_undo_file_changes_nothing_and_none_is_ever_replaced() {
    let sandbox = Sandbox::ruined();
    sandbox.aegisx("repair -k key f.aegisx").refuses(4, "beyond repair");
    sandbox.aegisx("encrypt -k key f -o g").ok();
    sandbox.edit(UNDO, "rotted", |undo| undo[500] ^= 1).edit(UNDO, "cut", |undo| undo.truncate(90));
    // Its hash holds, but its record would end after the file.
    sandbox.edit(UNDO, "crafted", |undo| {
        undo.truncate(undo.len() - 32);
        undo[80..88].copy_from_slice(&u64::MAX.to_le_bytes());
        undo.extend(blake3::hash(undo).as_bytes());
    });
    for (flags, code, message) in [
        ("f.aegisx.undo g", 1, "belongs to another file"),
        ("rotted f.aegisx", 4, "is damaged"),
        ("cut f.aegisx", 4, "is damaged"),
        ("crafted f.aegisx", 4, "is damaged"),
        ("absent f.aegisx", 1, "no such undo file"),
        ("f.aegisx.undo f.aegisx g", 2, "of one file"),
        ("f.aegisx.undo f.aegisx -k key", 2, "with a credential"),
        ("f.aegisx.undo f.aegisx -fo f.aegisx.undo", 1, "same file as an undo file"),
    ] {
        sandbox.aegisx(format!("repair --undo {flags}")).refuses(code, message);
    }
    sandbox.write(UNDO, "a stranger").wipe(FILE, 5000, 10);
    sandbox.aegisx("repair f.aegisx").run().exits(0).says("f.aegisx.undo2");
    assert_eq!(sandbox.read(UNDO), b"a stranger");
}

#[test]
fn later_runs_take_no_notice_of_an_undo_file() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d"]).write("d/f", data(9000));
    let encrypt = || sandbox.aegisx("encrypt -q -k key --parity 5 --rm --recursive d").ok();
    encrypt();
    sandbox.wipe("d/f.aegisx", 500, 10).aegisx("repair -q --recursive d").run().exits(0);
    sandbox.write("d/g", "");
    encrypt();
    assert!(sandbox.has("d/f.aegisx.undo") && sandbox.tree("d").len() == 5);
    sandbox.aegisx("verify --no-key --recursive d").ok();
    sandbox.aegisx("verify -k key d/f.aegisx d/f.aegisx.undo").ok();
}

#[test]
fn a_partial_repair_replaces_no_file() {
    let sandbox = protected(LEN, "");
    sandbox.wipe(FILE, 100_000, 300_000);
    sandbox.aegisx("repair f.aegisx -fo sound").refuses(4, "sound was not replaced");
}

#[test]
fn a_copy_that_replaces_another_file_takes_its_companions_away() {
    let sandbox = Sandbox::with_signed_file(9000);
    sandbox.aegisx("protect f.aegisx").ok();
    sandbox.aegisx("encrypt -k key --parity 5 f -o g").ok();
    sandbox.aegisx("repair g -fo f.aegisx").run().exits(0).says("f.aegisx.sig: removed");
    assert_eq!(sandbox.names(FILE), [FILE]);
    sandbox.aegisx("protect f.aegisx").ok();
    sandbox.aegisx("repair g -fo f.aegisx").ok();
    assert!(sandbox.has(PARITY));
}

#[test]
fn the_frozen_undo_file_is_as_specified_and_still_works() {
    let frozen = |name: &str| std::fs::read(format!("{ROOT}/tests/corpus/{name}")).unwrap();
    let (sound, undo) = (frozen("parity-v1/small.aegisx"), frozen("undo-v1/small.aegisx.undo"));
    let payload_len = 9000 + 3 * 32;
    let header_len = (sound.len() - payload_len - 16) / 2;
    let mut damaged = sound[..sound.len() - 5].to_vec();
    (damaged[40], damaged[header_len + 1500]) = (!sound[40], !sound[header_len + 1500]);

    let record = |offset: usize, len: usize| {
        let start = [&(offset as u64).to_le_bytes()[..], &(len as u32).to_le_bytes()];
        [&start.concat(), &damaged[offset..][..len]].concat()
    };
    let hashed = [
        &b"\x89AGXUND\r\n\x1a\n\x01"[..],
        &sound[..32],
        &sound[header_len - 16..header_len],
        &(header_len as u32).to_le_bytes(),
        &(payload_len as u64).to_le_bytes(),
        &(damaged.len() as u64).to_le_bytes(),
        &record(40, 1),
        &record(header_len + 1024, 1024),
    ]
    .concat();
    assert!(undo == [&hashed[..], blake3::hash(&hashed).as_bytes()].concat());

    let sandbox = Sandbox::new();
    sandbox.write(FILE, &damaged).write(PARITY, frozen("parity-v1/small.aegisx.parity"));
    sandbox.aegisx("repair -q f.aegisx").run().exits(0);
    assert!(sandbox.read(UNDO) == undo && sandbox.undo(UNDO).read(FILE) == damaged);
}

#[test]
fn parity_and_a_signature_of_one_rotted_copy_do_not_cost_the_sound_one() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.write("sound", sandbox.read(FILE)).edit(FILE, "rotted", |file| file[5000] ^= 1);
    sandbox.aegisx("sign --signing-key web1 rotted").ok();
    sandbox.aegisx("protect rotted").ok();
    sandbox.write(PARITY, sandbox.read("rotted.parity"));
    sandbox.write("f.aegisx.sig", sandbox.read("rotted.sig"));
    sandbox.aegisx("repair f.aegisx").run().exits(0).says(UNDO);
    assert!(sandbox.undo(UNDO).read(FILE) == sandbox.read("sound"));
}

#[test]
fn a_repair_with_no_key_replaces_no_other_copy_of_the_file() {
    let sandbox = Sandbox::ruined();
    sandbox.aegisx("repair forged -fo sound").refuses(1, "another copy of this file");
    let undo = "repair --undo f.aegisx.undo f.aegisx -fo forged";
    sandbox.aegisx(undo).refuses(1, "another copy of this file");
    // The same bytes cost nothing, and a key can tell which copy is sound.
    sandbox.aegisx("repair forged -fo f.aegisx").ok();
    sandbox.aegisx("protect sound").ok();
    sandbox.aegisx("repair -k key sound -fo forged").ok();
    assert!(sandbox.read("forged") == sandbox.read("sound"));
}

#[test]
fn undo_files_after_a_gap_in_their_numbers_are_found() {
    let sandbox = protected(LEN, "");
    let repair = |offset| sandbox.wipe(FILE, offset, 10).aegisx("repair f.aegisx").run().exits(0);
    let _ = [5000, 50_000, 90_000].map(repair);
    for name in [UNDO, "f.aegisx.undo2"] {
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    repair(200_000).says("f.aegisx.undo4");
    sandbox.aegisx("encrypt -f -k key f").ok();
    assert_eq!(sandbox.names(FILE), [FILE, PARITY]);
}

#[test]
fn a_header_in_an_undo_file_stops_the_removal_of_a_slot() {
    let sandbox = protected(LEN, "");
    sandbox.edit(FILE, FILE, |file| drop(file.drain(LEN - 9000..LEN - 8000)));
    sandbox.aegisx("repair f.aegisx").run().exits(0).says(UNDO);
    let rekey = || sandbox.aegisx("rekey -q -k key --new-key other f.aegisx");
    rekey().refuses(1, "f.aegisx.undo holds a copy of the old header");
    sandbox.aegisx("repair -q -k key f.aegisx").ok();
    rekey().ok();
}
