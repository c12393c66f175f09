//! The changes that `rekey` refuses unless it is forced, and their near misses, which it must make.

use super::*;

const RECOVERY: &str = "--passphrase-file pass";

/// A dry run and a real one refuse alike and change nothing. With `--force`, the reason is a warning.
#[track_caller]
fn refuses_unless_forced(sandbox: &Sandbox, rekey: &str, reason: &str, hint: &str) {
    let [dry, real] = ["--dry-run", ""].map(|flag| {
        sandbox
            .aegisx(format!("{rekey} --json {flag}"))
            .refuses(1, reason)
            .says(hint)
            .says("--force")
    });
    let mut report = real.json();
    assert_eq!([&report["ok"], &report["changed"]], [false, false]);
    assert!(report["error"].as_str().unwrap().contains(reason));
    report["dry_run"] = true.into();
    assert_eq!((dry.json(), dry.stderr), (report, real.stderr));

    let forced = sandbox.aegisx(format!("{rekey} --json --force")).run().exits(0).json();
    assert!(forced["warnings"].to_string().contains(reason), "{forced}");
}

fn with_recovery_passphrase() -> Sandbox {
    let sandbox = team();
    sandbox.aegisx(format!("encrypt -R team {RECOVERY} {CHEAP} key -o x")).ok();
    sandbox
}

#[test]
fn a_result_that_no_secret_of_the_run_opens() {
    for (flags, hint, left) in [
        ("--new-recipients-file dave.pub", "--add", "bob carol dave"),
        ("--only --new-recipients-file dave.pub", "to stay in", "dave"),
        ("--reencrypt --new-recipients-file bob.pub", "to stay in", "bob"),
        ("--remove-recipients-file alice.pub", "someone who stays", "bob carol"),
        ("--remove-slot ID", "someone who stays", "bob carol"),
    ] {
        let sandbox = team();
        let flags = flags.replace("ID", &slot_id(&sandbox, FILES[0], 1));
        let rekey = format!("{ALICE} {flags} v/1.aegisx");
        refuses_unless_forced(&sandbox, &rekey, "locks you out", hint);
        assert_eq!(openers(&sandbox, FILES[0]), left);
    }
}

#[test]
fn any_secret_of_the_run_keeps_the_user_in() {
    let sandbox = with_recovery_passphrase();
    sandbox.aegisx(format!("encrypt -a {CHEAP} --passphrase-file pass2 bob -o locked")).ok();
    let protected = "-k locked --key-passphrase-file pass2";
    for flags in [
        "-k dave --new-recipients-file dave.pub --only",
        "--new-passphrase-file pass",
        "-k bob --remove-recipients-file alice.pub --names team",
        &format!("{protected} --remove-slot {}", slot_id(&sandbox, "x", 2)),
        &format!("{protected} --new-recipients-file bob.pub --only"),
    ] {
        let file = if flags.ends_with("--only") { FILES[0] } else { "x" };
        let rekey = format!("{ALICE} {CHEAP} --dry-run {flags} {file}");
        sandbox.aegisx(rekey).run().exits(0).says("remove ").never_says("locks you out");
    }
}

#[test]
fn a_list_that_would_leave_someone_in() {
    for list in ["rest", "alice.pub"] {
        let rekey = format!("{ALICE} --new-recipients-file {list} --names team v/1.aegisx");
        let hint = "--only leaves just the new credentials, and --add";
        refuses_unless_forced(&team(), &rekey, "still opens for Bob", hint);
    }
    let sandbox = team();
    sandbox.aegisx(format!("{ALICE} -q --new-recipients-file all v/1.aegisx")).ok();
    assert_eq!(openers(&sandbox, FILES[0]), "alice bob carol dave");

    // A file that looks finished is held to the same rule.
    sandbox.aegisx(format!("{ALICE} -q --new-key dave v/2.aegisx")).ok();
    let rekey = format!("{ALICE} --new-key dave --new-recipients-file carol.pub --names team");
    let ran = sandbox.aegisx(format!("{rekey} v/2.aegisx v/3.aegisx")).refuses(1, "opens for Bob");
    ran.says("2 of 2 files failed");
}

#[test]
fn dropping_the_recovery_passphrase_or_key() {
    for mode in ["--only", "--reencrypt"] {
        // To give it as an old credential is a likely slip, and does not keep it.
        for old in ["", RECOVERY] {
            let sandbox = with_recovery_passphrase();
            let rekey = format!("{ALICE} {old} {mode} --new-recipients-file rest x");
            refuses_unless_forced(&sandbox, &rekey, "drops 1 passphrase slot", "--new-passphrase");
            sandbox.aegisx(format!("verify {RECOVERY} x")).run().exits(3);
        }
        let sandbox = with_recovery_passphrase();
        let rekey = format!("{ALICE} -q {CHEAP} {mode} --new-recipients-file rest");
        sandbox.aegisx(format!("{rekey} --new-passphrase-file pass x")).ok();
        sandbox.aegisx(format!("verify {RECOVERY} x")).ok();
        assert_eq!(openers(&sandbox, "x"), "alice carol");

        sandbox.aegisx("encrypt -R team -k key pass -o y").ok();
        sandbox.aegisx(format!("{rekey} --new-key key y")).ok();
        refuses_unless_forced(&sandbox, &format!("{rekey} y"), "1 symmetric slot", "--new-key");

        // One new passphrase cannot stand for both the user's own and another.
        sandbox.aegisx(format!("{ALICE} -q {CHEAP} --add --new-passphrase-file pass2 x")).ok();
        let rekey =
            format!("rekey {CHEAP} {mode} --passphrase-file pass2 --new-recipients-file rest");
        sandbox.aegisx(format!("{rekey} --new-passphrase-file pass2 x")).refuses(1, "1 passphrase");
    }
}

#[test]
fn reencrypt_without_the_teams_list() {
    for new in [
        "--new-key alice",
        "--new-recipients-file alice.pub",
        "--new-key alice --new-recipients-file dave.pub",
    ] {
        let rekey = format!("{ALICE} --reencrypt {new} --names team v/1.aegisx");
        refuses_unless_forced(&team(), &rekey, "drops Bob, Carol", "--new-recipients-file");
    }
    let sandbox = team();
    sandbox.aegisx(format!("{ALICE} -q --only --new-key alice v/1.aegisx")).ok();
    sandbox.aegisx(format!("{ALICE} -q --reencrypt --new-key dave v/1.aegisx")).ok();
    sandbox.write("old", old_file());
    sandbox.aegisx(format!("{ALICE} -q --reencrypt --new-recipients-file team old")).ok();
}

#[test]
fn the_same_removal_twice_removes_one_person() {
    let sandbox = team();
    let id = slot_id(&sandbox, FILES[0], 2);
    let remove = |id: &str| sandbox.aegisx(format!("{ALICE} -q --remove-slot {id} v/1.aegisx"));
    for bad in ["2", &id[..7], "+1234567", "0123456g", &"0".repeat(33)] {
        remove(bad).refuses(2, "not its number");
    }
    remove(&id.to_uppercase()).ok();
    remove(&id).refuses(1, &format!("no slot has the id {id}"));
    remove(&format!("{id} --force")).refuses(1, "no slot has the id");
    assert_eq!(openers(&sandbox, FILES[0]), "alice carol");
}

#[test]
fn a_key_file_never_loses_the_passphrase_that_guards_its_own_key() {
    let sandbox = team();
    sandbox.aegisx(format!("encrypt -a {CHEAP} {RECOVERY} -R alice.pub alice -o locked")).ok();
    let id = slot_id(&sandbox, "locked", 1);
    let rekey = format!("rekey -k locked --key-passphrase-file pass --remove-slot {id} locked");
    refuses_unless_forced(&sandbox, &rekey, "would be locked inside it", "new passphrase");
}

#[test]
fn hard_links_that_would_keep_a_removed_slot() {
    let sandbox = team();
    let only = format!("{ALICE} -q --only --new-recipients-file rest");
    sandbox.hard_link(FILES[0], "twin");
    for flag in ["", "--dry-run", "./v/1.aegisx"] {
        sandbox.aegisx(format!("{only} {flag} v/1.aegisx")).refuses(1, "hard links");
    }
    sandbox.aegisx(format!("{only} v/1.aegisx twin")).run().exits(0);
    assert_eq!([FILES[0], "twin"].map(|file| openers(&sandbox, file)), ["alice carol"; 2]);

    sandbox.aegisx("protect v/2.aegisx").ok();
    sandbox.hard_link("v/2.aegisx.parity", "kept");
    sandbox.aegisx(format!("{only} v/2.aegisx")).refuses(1, "or to its parity");
    sandbox.aegisx(format!("{ALICE} --add --new-key dave v/2.aegisx")).run().exits(0);
}

#[test]
fn parity_of_an_earlier_version_is_made_anew_or_stops_a_removal() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.aegisx("protect f.aegisx").ok();
    let stale = sandbox.read("f.aegisx.parity");
    sandbox.aegisx("encrypt -k key f -o g").ok();
    sandbox.write("g.parity", &stale).write("named", &stale);
    let rekey = "rekey -k key --new-key other g";
    refuses_unless_forced(&sandbox, rekey, "belongs to another file", "protect -f");

    let reencrypt = "rekey -qk other --reencrypt --new-key other g";
    sandbox.aegisx(reencrypt).ok();
    sandbox.aegisx("verify -q --no-key g").ok();
    sandbox.aegisx(format!("{reencrypt} --parity-file named")).refuses(1, "not its parity file");
    sandbox.aegisx(format!("{reencrypt} --parity-file named -f")).ok();
    assert!(sandbox.read("named") == sandbox.read("g.parity"));

    // Armor can have no parity.
    sandbox.aegisx("encrypt -ak other f -o text").ok();
    sandbox.write("text.parity", &stale);
    sandbox.aegisx("rekey -qk other --reencrypt --new-key key text").ok();
    assert!(!sandbox.has("text.parity"));
}

#[test]
fn undo_files_go_with_the_old_payload() {
    let sandbox = Sandbox::with_file(9000);
    sandbox.aegisx("protect f.aegisx").ok();
    for offset in [1000, 6000] {
        sandbox.edit("f.aegisx", "f.aegisx", |file| file[offset] ^= 1);
        sandbox.aegisx("repair f.aegisx").run().exits(0);
    }
    for (mode, left) in [("--add", 2), ("--reencrypt", 0)] {
        sandbox.aegisx(format!("rekey -qk key {mode} --new-key other f.aegisx")).ok();
        assert_eq!(sandbox.names("f.aegisx.undo").len(), left);
    }
}

#[test]
fn reencrypt_of_a_signed_file() {
    let sandbox = Sandbox::with_signed_file(100);
    let rekey = "rekey -k key --reencrypt --new-key other f.aegisx";
    refuses_unless_forced(&sandbox, rekey, "it is signed", "--signing-key");
    assert_eq!(sandbox.names("f.aegisx"), ["f.aegisx"]);
}

#[test]
fn a_new_signature_keeps_the_label_and_the_time() {
    let corpus = |name| std::fs::read(format!("{ROOT}/tests/corpus/signature-v1/{name}")).unwrap();
    let stated = |signature: Vec<u8>| {
        let text = String::from_utf8(signature).unwrap();
        let lines = text.lines().filter(|it| it.starts_with("time:") || it.starts_with("label:"));
        lines.map(String::from).collect::<Vec<_>>()
    };
    let sandbox = Sandbox::with_signed_file(LARGE);
    sandbox.aegisx("encrypt -ak key --signing-key web1 --label a --signature p pass -o text").ok();
    sandbox.write("theirs", hex::encode(data(32)));
    sandbox.write("old", corpus("signed.aegisx")).write("old.sig", corpus("signed.aegisx.sig"));
    for (file, signature) in
        [("f.aegisx", "f.aegisx.sig"), ("text --signature p", "p"), ("old", "old.sig")]
    {
        let before = stated(sandbox.read(signature));
        let sign = "--signer web1.pub --signing-key web2";
        sandbox
            .aegisx(format!("rekey -qk key -k theirs --reencrypt --new-key other {sign} {file}"))
            .ok();
        sandbox.aegisx(format!("verify -k other --signer web2.pub {file}")).ok();
        assert_eq!(stated(sandbox.read(signature)), before);
    }
    assert!(sandbox.decrypt("-k other", "f.aegisx") == data(LARGE));
}

#[test]
fn only_what_has_passed_the_signer_is_signed() {
    let sandbox = Sandbox::with_signed_file(100);
    let rekey = |flags: &str| sandbox.aegisx(format!("rekey -fk key --new-key other {flags}"));
    rekey("--reencrypt --signing-key web1 f.aegisx").refuses(2, "--signer");
    rekey("--reencrypt --signer web1.pub f.aegisx").refuses(2, "--signing-key");
    rekey("--signer web1.pub --signing-key web1 f.aegisx").refuses(2, "needs --reencrypt");

    sandbox.aegisx("encrypt -k key pass -o unsigned").ok();
    sandbox.write("swapped", sandbox.read("unsigned"));
    sandbox.write("swapped.sig", sandbox.read("f.aegisx.sig"));
    for flags in [
        "--signer web2.pub f.aegisx",
        "--signer web1.pub --label other f.aegisx",
        "--signer web1.pub unsigned",
        "--signer web1.pub swapped",
    ] {
        for dry in ["", "--dry-run"] {
            rekey(&format!("--reencrypt --signing-key web1 {flags} {dry}")).refuses(7, "sign");
        }
    }
}
