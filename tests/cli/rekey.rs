//! `rekey`, both where it rewrites and where it works in place.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use crate::sandbox::*;

pub fn slot_types(sandbox: &Sandbox) -> String {
    let report = sandbox.ok("aegisx inspect --json f.aegisx").json();
    report["slots"]
        .as_array()
        .unwrap()
        .iter()
        .map(|slot| slot["type"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_mode_leaves_the_right_slots_and_no_trace_of_the_others() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let inode = || sandbox.path("f.aegisx").metadata().unwrap().ino();
        sandbox.ok("aegisx keygen -o id; aegisx keygen -y id >id.pub; chmod 640 f.aegisx; ln -s f.aegisx link");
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
            ("-k id --remove-slot 1", "pq passphrase", "-k id", Some("-k key")),
            (
                "-k id --only --new-key other",
                "symmetric",
                "-k other",
                Some("--passphrase-file pass2"),
            ),
        ];
        let first_slot = sandbox.read("f.aegisx")[39..119].to_vec();
        for (flags, types, opens, locked_out) in steps {
            let before = inode();
            sandbox.ok(&format!(
                "aegisx rekey $CHEAP {flags} link; aegisx decrypt {opens} <f.aegisx | cmp - f"
            ));
            assert_eq!((slot_types(&sandbox).as_str(), inode() == before), (types, len == LARGE));
            if let Some(flags) = locked_out {
                sandbox.run(&format!("aegisx verify {flags} f.aegisx")).exits(3);
            }
        }
        let file = sandbox.read("f.aegisx");
        assert!(first_slot.chunks(8).all(|part| memchr::memmem::find(&file, part).is_none()));
        assert_eq!(sandbox.path("f.aegisx").metadata().unwrap().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_header_with_too_little_room_is_rewritten_with_more() {
    let sandbox = Sandbox::with_file(LARGE);
    sandbox.ok("for id in a b c d; do aegisx keygen; done | cat >ids; aegisx rekey -k key --add --new-key ids f.aegisx
        tail -1 ids >last; aegisx decrypt -k last <f.aegisx | cmp - f");
    assert_eq!(sandbox.read("f.aegisx")[32..36], 8192u32.to_le_bytes());
}

#[test]
fn slots_of_unknown_types_are_kept() {
    let sandbox = Sandbox::new();
    sandbox
        .write("key", hex::encode(data(32)))
        .ok(&format!("cat '{ROOT}/tests/corpus/format-v1/slots-mixed.aegisx' >f.aegisx"));
    let before = slot_types(&sandbox);
    sandbox.ok("aegisx rekey --passphrase-file pass --new-key other f.aegisx");
    assert!(before.contains("unknown") && slot_types(&sandbox).contains("unknown"), "{before}");
}

#[test]
fn it_refuses_what_would_lose_data() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        sandbox.edit("f.aegisx", "cut", |file| file.truncate(file.len() - 1)).edit(
            "f.aegisx",
            "long",
            |file| file.push(0),
        );
        for mode in ["--new-key other", "--repair", "--reencrypt --new-key other"] {
            sandbox.refuses(&format!("aegisx rekey -k key {mode} cut"), 4, "truncated");
            sandbox.refuses(&format!("aegisx rekey -k key {mode} long"), 4, "trailing");
        }
        sandbox.refuses("aegisx rekey -k key --remove-slot 1 f.aegisx", 1, "last slot");
        sandbox.refuses("aegisx rekey -k key --remove-slot 2 f.aegisx", 2, "no slot 2");
        sandbox.refuses("aegisx rekey -k key --remove-slot 1 f.aegisx cut", 2, "one file");
        let holder = File::open(sandbox.path("f.aegisx")).unwrap();
        holder.lock().unwrap();
        sandbox.refuses("aegisx rekey -k key --new-key other f.aegisx", 1, "locked");
    }
}

#[test]
fn a_wrong_old_credential_never_passes_for_a_job_done() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt -k key --passphrase-file pass $CHEAP other; aegisx keygen -o id");
    for old in ["--passphrase-file pass2", "--passphrase-file pass2 -k key", "-k id"] {
        sandbox.refuses(&format!("aegisx rekey {old} --new-key key other.aegisx"), 3, "passphrase");
    }
}

#[test]
fn a_newer_backup_is_not_overwritten() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let meanwhile = "echo newer | aegisx encrypt -k key -fo f.aegisx; cat pass";
        sandbox
            .run(&format!(
                "aegisx rekey -k key $CHEAP --new-passphrase-command '{meanwhile}' f.aegisx"
            ))
            .exits(1)
            .says("meanwhile");
        assert_eq!(sandbox.ok("aegisx decrypt -k key <f.aegisx").text(), "newer\n");
    }
}

#[test]
fn repair_restores_either_copy_and_settles_a_difference() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let whole = sandbox.read("f.aegisx");
        for zeroed in [0..100, whole.len() - 150..whole.len() - 50, whole.len() - 100..whole.len()]
        {
            sandbox
                .edit("f.aegisx", "x", |file| file[zeroed].fill(0))
                .run("aegisx verify -k key x")
                .exits(4);
            assert!(sandbox.ok("aegisx rekey -k key --repair x; cat x").stdout == whole);
        }

        // The state between the two writes: an old header, and a new spare.
        sandbox.ok("aegisx rekey -k key --new-key other x");
        let rekeyed = sandbox.read("x");
        let header_len = if len == LARGE { 4096 } else { 167 };
        for (key, outcome) in [("key", &whole), ("other", &rekeyed)] {
            sandbox.write("x", [&whole[..header_len], &rekeyed[header_len..]].concat());
            sandbox.run("aegisx decrypt -k key <x | cmp - f").exits(0).says("headers differ");
            sandbox.refuses("aegisx verify -k key x", 4, "headers differ");
            sandbox.refuses("aegisx verify -k other x", 3, "--repair");
            assert!(
                sandbox.ok(&format!("aegisx rekey -k {key} --repair x; cat x")).stdout == *outcome
            );
        }
    }
}

#[test]
fn reencrypt_locks_out_a_kept_header_and_keeps_the_form() {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(PARALLEL)).ok("aegisx encrypt -k key --passphrase-file pass $CHEAP -c 128l --segment-size 1M f; cp f.aegisx old
        aegisx rekey -k key --reencrypt --new-key other f.aegisx; aegisx decrypt -k other <f.aegisx | cmp - f");
    let (old, new) = (sandbox.read("old"), sandbox.read("f.aegisx"));
    assert!(
        old[..16] == new[..16]
            && old[16..32] != new[16..32]
            && memchr::memmem::find(&new, &old[9000..9032]).is_none()
    );
    assert_eq!(slot_types(&sandbox), "symmetric");
    sandbox.edit("f.aegisx", "bad", |file| file[2 << 20] ^= 1).refuses(
        "aegisx rekey -k other --reencrypt --new-key key bad",
        4,
        "damaged segment 1",
    );

    for mode in ["", "--reencrypt"] {
        let script = format!(
            "aegisx encrypt -k key -a --pad pass -fo x; aegisx rekey -k key {mode} --new-key other x; aegisx decrypt -k other <x | cmp - pass; aegisx inspect --json x"
        );
        let report = sandbox.ok(&script).json();
        assert_eq!([&report["armored"], &report["padded"]], [true, true]);
    }
    sandbox.edit("x", "mail", |file| file.extend(b"Regards")).refuses(
        "aegisx rekey -k other --new-key key mail",
        1,
        "other text",
    );
}
