//! `rekey`, both where it rewrites and where it works in place.

use std::fs::File;

use super::run::*;

pub fn slot_types(sandbox: &Sandbox) -> String {
    let report = sandbox.aegisx("inspect --json f.aegisx").ok().json();
    let slots = report["slots"].as_array().unwrap();
    slots.iter().map(|slot| slot["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// What `--remove-slot` takes for the slot that has this number, from 1.
pub fn slot_id(sandbox: &Sandbox, file: &str, number: usize) -> String {
    let report = sandbox.aegisx(format!("inspect --json {file}")).ok().json();
    report["slots"][number - 1]["id"].as_str().unwrap().into()
}

#[test]
fn each_mode_leaves_the_right_slots_and_no_trace_of_the_others() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        sandbox.aegisx("keygen -o id").ok();
        sandbox.aegisx("keygen -y id -o id.pub").ok();
        let remove = format!("-k id --remove-slot {}", slot_id(&sandbox, "f.aegisx", 1));
        let steps = [
            (
                "-k key --add --new-passphrase-file pass --new-recipients-file id.pub",
                "symmetric passphrase pq",
                "-k id",
                None,
            ),
            (
                "--passphrase-file pass --new-passphrase-file pass2",
                "symmetric pq passphrase",
                "--passphrase-file pass2",
                Some("--passphrase-file pass"),
            ),
            (&remove, "pq passphrase", "-k id", Some("-k key")),
            (
                "-k id --only --new-key other --force",
                "symmetric",
                "-k other",
                Some("--passphrase-file pass2"),
            ),
        ];
        let first_slot = sandbox.read("f.aegisx")[39..119].to_vec();
        for (flags, types, opens, locked_out) in steps {
            // A second name follows a change in place, and is left behind by a rewrite.
            sandbox.hard_link("f.aegisx", "twin");
            let force = if len == LARGE || flags.ends_with("--force") { "" } else { "--force" };
            let ran = sandbox.aegisx(format!("rekey -q {CHEAP} {flags} {force} f.aegisx")).run();
            assert_eq!(ran.exits(0).stderr.contains("hard links"), len != LARGE);
            assert_eq!(sandbox.read("twin") == sandbox.read("f.aegisx"), len == LARGE);
            std::fs::remove_file(sandbox.path("twin")).unwrap();

            assert!(sandbox.decrypt(opens, "f.aegisx") == data(len));
            assert_eq!(slot_types(&sandbox), types);
            if let Some(flags) = locked_out {
                sandbox.aegisx(format!("verify {flags} f.aegisx")).run().exits(3);
            }
        }
        let file = sandbox.read("f.aegisx");
        assert!(first_slot.chunks(8).all(|part| memchr::memmem::find(&file, part).is_none()));
    }
}

#[test]
fn a_header_with_too_little_room_is_rewritten_with_more() {
    let sandbox = Sandbox::with_file(LARGE);
    let ids = [(); 4].map(|()| sandbox.aegisx("keygen").ok().stdout);
    sandbox.write("ids", ids.concat()).write("last", &ids[3]);
    sandbox.aegisx("rekey -q -k key --add --new-key ids f.aegisx").ok();
    assert!(sandbox.decrypt("-k last", "f.aegisx") == data(LARGE));
    assert_eq!(sandbox.read("f.aegisx")[32..36], 8192u32.to_le_bytes());
}

#[test]
fn slots_of_unknown_types_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("f.aegisx", corpus_file("slots-mixed"));
    let before = slot_types(&sandbox);
    sandbox.aegisx("rekey -q --passphrase-file pass --new-key other f.aegisx").ok();
    assert!(before.contains("unknown") && slot_types(&sandbox).contains("unknown"), "{before}");
}

#[test]
fn it_refuses_what_would_lose_data() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let rekey = |arguments: &str| sandbox.aegisx(format!("rekey -k key {arguments}"));
        sandbox.edit("f.aegisx", "cut", |file| file.truncate(file.len() - 1));
        sandbox.edit("f.aegisx", "long", |file| file.push(0));
        for mode in ["--new-key other", "--repair", "--reencrypt --new-key other"] {
            rekey(mode).args(["cut"]).refuses(4, "truncated");
            rekey(mode).args(["long"]).refuses(4, "trailing");
        }
        let remove = format!("--force --remove-slot {}", slot_id(&sandbox, "f.aegisx", 1));
        rekey(&format!("{remove} f.aegisx")).refuses(1, "last slot");
        rekey(&format!("{remove} f.aegisx cut")).refuses(2, "one file");

        // On Windows the lock keeps this test from reading too.
        let (before, holder) = (sandbox.snapshot(), File::open(sandbox.path("f.aegisx")).unwrap());
        holder.lock().unwrap();
        rekey("--new-key other f.aegisx").run().exits(1).says("locked");
        drop(holder);
        assert!(sandbox.snapshot() == before);
    }
}

#[test]
fn a_wrong_old_credential_never_passes_for_a_job_done() {
    let sandbox = Sandbox::new();
    sandbox.aegisx(format!("encrypt -k key --passphrase-file pass {CHEAP} other")).ok();
    sandbox.aegisx("keygen -o id").ok();
    for old in ["--passphrase-file pass2", "--passphrase-file pass2 -k key", "-k id"] {
        sandbox.aegisx(format!("rekey {old} --new-key key other.aegisx")).refuses(3, "passphrase");
    }
}

#[test]
fn a_newer_backup_is_not_overwritten() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        sandbox.aegisx("encrypt -k key -o newer").pipe("newer").ok();
        let (rename, print) = if cfg!(windows) { ("ren", "type") } else { ("mv", "cat") };
        let meanwhile =
            format!("{rename} f.aegisx older && {rename} newer f.aegisx && {print} pass");
        let rekey =
            sandbox.aegisx(format!("rekey -k key {CHEAP} f.aegisx --new-passphrase-command"));
        rekey.args([meanwhile]).run().exits(1).says("meanwhile");
        assert_eq!(sandbox.decrypt("-k key", "f.aegisx"), b"newer");
    }
}

#[test]
fn repair_restores_either_copy_and_settles_a_difference() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let whole = sandbox.read("f.aegisx");
        for zeroed in [0..100, whole.len() - 150..whole.len() - 50, whole.len() - 100..whole.len()]
        {
            sandbox.edit("f.aegisx", "x", |file| file[zeroed].fill(0));
            sandbox.aegisx("verify -k key x").run().exits(4);
            sandbox.aegisx("rekey -k key --repair x").ok();
            assert!(sandbox.read("x") == whole);
        }

        // The state between the two writes: an old header, and a new spare.
        sandbox.aegisx("rekey -q -k key --new-key other x").ok();
        let rekeyed = sandbox.read("x");
        let header_len = if len == LARGE { 4096 } else { 167 };
        for (key, outcome) in [("key", &whole), ("other", &rekeyed)] {
            sandbox.write("x", [&whole[..header_len], &rekeyed[header_len..]].concat());
            let ran = sandbox.aegisx("decrypt -k key x -o -").run().exits(0).says("headers differ");
            assert!(ran.stdout == data(len));
            sandbox.aegisx("verify -k key x").refuses(4, "headers differ");
            sandbox.aegisx("verify -k other x").refuses(3, "--repair");
            sandbox.aegisx(format!("rekey -q -k {key} --repair x")).ok();
            assert!(sandbox.read("x") == *outcome);
        }
    }
}

#[test]
fn reencrypt_locks_out_a_kept_header_and_keeps_the_form() {
    let sandbox = Sandbox::new();
    let form = "-c 128l --segment-size 1M";
    sandbox.write("f", data(PARALLEL));
    sandbox.aegisx(format!("encrypt -k key --passphrase-file pass {CHEAP} {form} f")).ok();
    let old = sandbox.read("f.aegisx");
    let ran = sandbox.aegisx("rekey -fk key --reencrypt --new-key other f.aegisx").run();
    ran.exits(0).says("this drops 1 passphrase slot");
    assert!(sandbox.decrypt("-k other", "f.aegisx") == data(PARALLEL));
    let new = sandbox.read("f.aegisx");
    assert!(
        old[..16] == new[..16]
            && old[16..32] != new[16..32]
            && memchr::memmem::find(&new, &old[9000..9032]).is_none()
    );
    assert_eq!(slot_types(&sandbox), "symmetric");
    sandbox.edit("f.aegisx", "bad", |file| file[2 << 20] ^= 1);
    sandbox.aegisx("rekey -k other --reencrypt --new-key key bad").refuses(4, "damaged segment 1");

    for mode in ["", "--reencrypt"] {
        sandbox.aegisx("encrypt -k key -a --pad pass -fo x").ok();
        sandbox.aegisx(format!("rekey -q -k key {mode} --new-key other x")).ok();
        assert_eq!(sandbox.decrypt("-k other", "x"), sandbox.read("pass"));
        let report = sandbox.aegisx("inspect --json x").ok().json();
        assert_eq!([&report["armored"], &report["padded"]], [true, true]);
    }
    sandbox.edit("x", "mail", |file| file.extend(b"Regards"));
    sandbox.aegisx("rekey -k other --new-key key mail").refuses(1, "other text");
}

#[test]
fn the_files_that_once_had_receipts_still_open() {
    for name in ["add", "remove"] {
        let file = format!("{ROOT}/tests/corpus/receipts-0.1.0/{name}.aegisx");
        let sandbox = Sandbox::new();
        sandbox.write("x", std::fs::read(file).unwrap());
        sandbox.write("theirs", hex::encode((0..32).collect::<Vec<u8>>()));
        assert_eq!(sandbox.decrypt("-k theirs", "x").len(), 100);
    }
}
