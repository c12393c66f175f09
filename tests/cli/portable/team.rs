//! A team's changes: who owns each slot, what `rekey` says, and running it again.

mod refusals;

use bech32::{Bech32, Hrp};
use serde_json::{Value, json};

use super::rekey::slot_id;
use super::run::*;

const FILES: [&str; 3] = ["v/1.aegisx", "v/2.aegisx", "v/3.aegisx"];
const ALICE: &str = "rekey -k alice";

/// The keys `alice`, `bob`, `carol` and `dave`, and their `.pub`. `team` lists the first three, `rest`
/// is that without Bob, and `all` has Dave too. Each of `FILES` is encrypted to `team`.
fn team() -> Sandbox {
    let sandbox = Sandbox::new();
    let people = [("Alice", 0xa0), ("Bob", 0xb0), ("Carol", 0xc0), ("Dave", 0xd0)];
    let [alice, bob, carol, dave] = people.map(|(name, byte)| {
        let (file, prefix) = (name.to_lowercase(), Hrp::parse("age-secret-key-").unwrap());
        let secret = bech32::encode_upper::<Bech32>(prefix, &[byte; 32]).unwrap();
        let public = secret.parse::<aegisx::SecretKey>().unwrap().recipient().unwrap();
        let line = format!("{public} # {name}\n");
        sandbox.write(&file, secret).write(&format!("{file}.pub"), &line);
        line
    });
    sandbox.write("team", format!("{alice}{bob}{carol}")).write("rest", format!("{alice}{carol}"));
    sandbox.write("all", format!("{alice}{bob}{carol}{dave}")).folders(&["v"]);
    for file in FILES {
        sandbox.aegisx(format!("encrypt -R team pass -o {file}")).ok();
    }
    sandbox
}

fn key_of(sandbox: &Sandbox, who: &str) -> String {
    String::from_utf8(sandbox.read(&format!("{who}.pub"))[..62].to_vec()).unwrap()
}

/// What release 0.1.0 wrote for Alice, Bob and Carol.
fn old_file() -> Vec<u8> {
    std::fs::read(format!("{ROOT}/tests/corpus/slot-ids/release-0.1.0.aegisx")).unwrap()
}

fn names(slots: &Value) -> String {
    let name = |slot: &Value| slot["owner"].as_str().unwrap_or("?").to_owned();
    slots.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

fn owners(sandbox: &Sandbox, key: &str, file: &str) -> String {
    names(&sandbox.aegisx(format!("inspect -k {key} -R all --json {file}")).ok().json()["slots"])
}

/// Who can in fact open the file.
fn openers(sandbox: &Sandbox, file: &str) -> String {
    let opens = |key: &&str| sandbox.aegisx(format!("verify -k {key} {file}")).run().code() == 0;
    ["alice", "bob", "carol", "dave"].into_iter().filter(opens).collect::<Vec<_>>().join(" ")
}

fn contents(sandbox: &Sandbox) -> [Vec<u8>; 3] {
    FILES.map(|file| sandbox.read(file))
}

#[test]
fn inspect_names_the_owners_only_with_a_key() {
    let sandbox = team();
    let plain = sandbox.aegisx("inspect --json v/1.aegisx").env("AEGISX_PASSPHRASE", "x").ok();
    // The first slot follows 36 bytes, and has its id after its type, P and its params.
    let file = sandbox.read(FILES[0]);
    let params = usize::from(u16::from_le_bytes([file[37], file[38]]));
    let ids = [0, 1, 2].map(|n| hex::encode(&file[39 + params + n * (83 + params)..][..4]));
    assert_eq!(plain.json()["slots"][1], json!({ "number": 2, "id": ids[1], "type": "x25519" }));
    assert_eq!(plain.json()["authenticated"], false);

    let (alice, carol) = (key_of(&sandbox, "alice"), key_of(&sandbox, "carol"));
    for via in [Via::Name, Via::Redirection, Via::Pipe] {
        let inspect = sandbox.aegisx("inspect --json -k alice -R carol.pub");
        let report = inspect.input(via, FILES[0]).ok().json();
        let expected = json!([
            { "number": 1, "id": ids[0], "type": "x25519", "owner": alice, "recipient": alice, "yours": true },
            { "number": 2, "id": ids[1], "type": "x25519", "owner": null, "recipient": null, "yours": false },
            { "number": 3, "id": ids[2], "type": "x25519", "owner": "Carol", "recipient": carol, "yours": false },
        ]);
        assert_eq!(report["slots"], expected);
        assert_eq!([&report["authenticated"], &report["complete"]], [true, true]);
    }

    sandbox.write("odd", format!("# \u{1b}[2J{}\n{carol}", "é".repeat(999)));
    let text = sandbox.aegisx("inspect -k alice -R odd v/1.aegisx").ok().text().to_owned();
    assert!(
        text.contains("x25519, owner unknown") && text.contains("x25519, \\u{1b}[2Jéé"),
        "{text}"
    );
    assert!(text.contains("(yours)") && text.len() < 750, "{text}");
    assert!(text.contains(&format!("owner unknown, id {}\n", ids[1])), "{text}");

    sandbox.aegisx("inspect -k dave -R team v/1.aegisx").refuses(3, "wrong key");
    sandbox.aegisx("inspect -R team v/1.aegisx").refuses(2, "with -k");
    sandbox.write("forged", corpus_file("damaged-header-mac"));
    sandbox.write("theirs", hex::encode(data(32)));
    sandbox.aegisx("inspect -k theirs forged").refuses(4, "mac is wrong");
}

#[test]
fn the_default_mode_when_forced_says_who_stays_and_who_is_locked_out() {
    let sandbox = team();
    let before = contents(&sandbox);
    let ran =
        sandbox.aegisx(format!("{ALICE} -f --new-recipients-file rest --names team --recursive v"));
    let ran = ran
        .run()
        .exits(0)
        .says("besides the new credentials, it still opens for Bob\nhint: --only");
    ran.says("nothing to change");
    assert!(contents(&sandbox) == before);

    let ran = sandbox
        .aegisx(format!("{ALICE} -f --new-recipients-file dave.pub --names team --recursive v"));
    let ran = ran.run().exits(0).says("kept Bob, Carol; removed Alice (yours); added Dave\n");
    let ran = ran.says("locks you out").says("hint: --add").never_says("--only");
    // The first warning does not wait for the end, and the count follows.
    assert!(ran.stderr.starts_with(&format!("aegisx: warning: {}: this locks", native(FILES[0]))));
    assert_eq!(ran.says("and 2 more files: this locks").stderr.lines().count(), 4);
    assert_eq!(openers(&sandbox, FILES[2]), "bob carol dave");

    // Warnings outlast -q, and a new key of one's own needs none.
    let quiet = "rekey -qf -k bob --new-recipients-file rest v/1.aegisx";
    let ran = sandbox.aegisx(quiet).run().exits(0).says("1 x25519 slot of unknown owner");
    ran.says("locks you out").never_says("kept");
    assert_eq!(owners(&sandbox, "carol", FILES[0]), "Carol Dave Alice");
    sandbox.aegisx("rekey -q -k bob --new-key alice v/2.aegisx").ok();
}

#[test]
fn only_and_reencrypt_make_every_slot_anew() {
    for mode in ["--only", "--reencrypt"] {
        let sandbox = team();
        let rekey = format!("{ALICE} {mode} --new-recipients-file rest --names all v/1.aegisx");
        let ran = sandbox.aegisx(&rekey).run().exits(0);
        ran.says("kept Alice (yours), Carol; removed Bob; added none").never_says("warning");
        assert_eq!(openers(&sandbox, FILES[0]), "alice carol");

        let first = sandbox.read(FILES[0]);
        sandbox.aegisx(&rekey).run().exits(0).never_says("warning");
        assert!(sandbox.read(FILES[0]) != first);
        let rekey = format!("{ALICE} -f {mode} --new-recipients-file carol.pub v/1.aegisx");
        sandbox.aegisx(rekey).run().exits(0).says("locks you out");
    }
}

#[test]
fn a_dry_run_says_what_the_real_one_does_and_changes_nothing() {
    for flags in [
        "-f --new-recipients-file dave.pub",
        "--add --new-recipients-file all --new-key key --new-passphrase-file pass",
        "--only --new-recipients-file rest",
        "-f --reencrypt --new-key key",
        "--remove-recipients-file bob.pub",
        "--remove-slot ID",
    ] {
        let sandbox = team();
        let flags = flags.replace("ID", &slot_id(&sandbox, FILES[0], 2));
        let (before, rekey) = (contents(&sandbox), format!("{ALICE} {CHEAP} {flags} v/1.aegisx"));
        sandbox.aegisx(format!("{rekey} --dry-run")).run().exits(0).says("would keep");
        let dry = sandbox.aegisx(format!("{rekey} --dry-run --json")).run().exits(0);
        assert!(contents(&sandbox) == before);
        let real = sandbox.aegisx(format!("{rekey} --json")).run().exits(0);
        assert!(contents(&sandbox) != before);
        let mut expected = real.json();
        expected["dry_run"] = true.into();
        assert_eq!((dry.json(), dry.stderr), (expected, real.stderr));
    }
    let sandbox = team();
    sandbox.aegisx("keygen -o pq").ok();
    sandbox.aegisx(format!("{ALICE} --dry-run --add --new-key pq v/1.aegisx")).refuses(2, "mixed");
}

#[test]
fn json_has_a_line_for_each_file() {
    let sandbox = team();
    sandbox.write(FILES[1], "no");
    let rekey =
        format!("{ALICE} -f --json --new-recipients-file dave.pub --names bob.pub --recursive v");
    let ran = sandbox.aegisx(rekey).run().exits(4).says("1 of 3 files failed");
    let lines: Vec<Value> =
        ran.text().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let [done, failed, _] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!(
        [&done["ok"], &done["changed"], &failed["ok"], &failed["changed"]],
        [true, true, false, false]
    );
    assert!(failed["file"] == native(FILES[1]) && failed["error"].is_string());
    assert_eq!(names(&done["kept"]), "Bob ?");
    assert_eq!(done["removed"][0]["owner"], key_of(&sandbox, "alice"));
    let dave = key_of(&sandbox, "dave");
    let added = json!([{ "number": 3, "type": "x25519", "owner": "Dave", "recipient": dave, "yours": false }]);
    assert_eq!((&done["added"], done["warnings"].as_array().unwrap().len()), (&added, 1));
}

#[test]
fn adding_again_gives_nobody_a_second_slot() {
    let sandbox = team();
    let add = format!(
        "{ALICE} {CHEAP} --add --new-recipients-file all --new-key key --new-key bob --new-passphrase-file pass"
    );
    sandbox.aegisx(format!("{add} v/1.aegisx")).run().exits(0);
    let first = sandbox.read(FILES[0]);
    let ran = sandbox.aegisx(format!("{add} --recursive v")).run().exits(0);
    ran.says("nothing to change")
        .says("added 1 passphrase slot (yours), 1 symmetric slot (yours), Dave\n");
    assert!(sandbox.read(FILES[0]) == first);
    for file in FILES {
        assert_eq!(owners(&sandbox, "key", file), "Alice Bob Carol ? ? Dave");
    }
    let another = format!("{ALICE} -q {CHEAP} --add --new-passphrase-file pass2 v/1.aegisx");
    sandbox.aegisx(another).ok();
    assert_eq!(sandbox.decrypt("--passphrase-file pass2", FILES[0]), sandbox.read("pass"));
}

#[test]
fn remove_recipient_drops_just_that_slot() {
    let sandbox = team();
    let [bob, dave] =
        ["bob", "dave"].map(|who| format!("--remove-recipient {}", key_of(&sandbox, who)));
    let before = contents(&sandbox);
    for absent in [dave.clone(), format!("{bob} {dave}")] {
        let ran =
            sandbox.aegisx(format!("{ALICE} {absent} --names team --recursive v")).run().exits(1);
        ran.says("and 2 more files: no slot is known to belong to age1")
            .says("3 of 3 files failed");
    }
    sandbox
        .aegisx(format!("{ALICE} --remove-recipients-file team v/1.aegisx"))
        .refuses(1, "last slot");
    for other in ["--add", "--only", "--remove-slot 0123abcd", "--new-key key"] {
        sandbox.aegisx(format!("{ALICE} {bob} {other} v/1.aegisx")).refuses(2, "cannot be used");
    }
    assert!(contents(&sandbox) == before);

    let ran = sandbox.aegisx(format!("{ALICE} -q {bob} v/1.aegisx")).run().exits(0);
    ran.says("may still open it by a slot of unknown owner: slot 2 (x25519)")
        .says("only --only is certain");
    sandbox.aegisx(format!("{ALICE} {bob} v/1.aegisx")).run().exits(1).says("no slot is known");
    let unsure = sandbox.aegisx(format!("{ALICE} {bob} --dry-run --recursive v")).run().exits(1);
    unsure.says("an earlier run may have removed it").says("1 of 3 files failed");
    // With files that still have him, the first is one that an earlier run has finished.
    sandbox.aegisx(format!("{ALICE} -q {bob} --names team --recursive v")).ok();
    assert_eq!(FILES.map(|file| openers(&sandbox, file)), ["alice carol"; 3]);

    let own = format!("{ALICE} -f --remove-recipients-file alice.pub v/1.aegisx");
    sandbox.aegisx(&own).run().exits(0).says("locks you out");
    sandbox.aegisx(&own).run().exits(3).says("cannot be told from a stranger's");
}

#[test]
fn of_several_keys_a_file_loses_those_that_it_has() {
    let sandbox = team();
    let remove = format!(
        "{ALICE} --remove-recipients-file bob.pub --remove-recipients-file dave.pub --recursive v"
    );
    let ran = sandbox.aegisx(&remove).run().exits(1);
    ran.says("belong to Dave, so nothing is removed: it still opens for Bob");
    sandbox.aegisx("encrypt -R all pass -fo v/2.aegisx").ok();
    sandbox.aegisx(&remove).run().exits(0);
    assert_eq!(FILES.map(|file| openers(&sandbox, file)), ["alice carol"; 3]);
}

#[test]
fn a_key_that_could_not_be_opened_is_no_sign_of_an_earlier_run() {
    let sandbox = team();
    sandbox.aegisx(format!("encrypt -a --passphrase-file pass {CHEAP} alice")).ok();
    sandbox.aegisx("encrypt -k key pass -fo v/3.aegisx").ok();
    for flags in ["--new-recipients-file dave.pub v/1.aegisx", "-k key --new-key bob --recursive v"]
    {
        let ran = sandbox
            .aegisx(format!("rekey -k alice.aegisx --key-passphrase-file pass2 {flags}"))
            .run();
        ran.exits(3)
            .says("1.aegisx: alice.aegisx: wrong passphrase for this key")
            .never_says("earlier");
    }
}

#[test]
fn the_slots_of_release_0_1_0_are_never_taken_for_gone() {
    let sandbox = team();
    sandbox.write(FILES[1], old_file());
    assert_eq!(owners(&sandbox, "alice", FILES[1]), "Alice ? ?");
    let remove = format!("{ALICE} --remove-recipients-file bob.pub --names team --recursive v");
    sandbox
        .aegisx(remove)
        .run()
        .exits(1)
        .says("2.aegisx: no slot is known to belong to Bob")
        .says("--only");
    assert!(sandbox.read(FILES[1]) == old_file());

    // Alice's key shows which slot is hers. Nothing shows Carol's.
    let add = format!("{ALICE} --add --new-recipients-file rest v/2.aegisx");
    sandbox.aegisx(&add).refuses(1, "may get a second one").says("--only");
    sandbox.aegisx(add + " -f").run().exits(0).says("may get a second one");
    assert_eq!(owners(&sandbox, "dave -k bob", FILES[1]), "Bob ? Alice Carol");

    // That Alice's slot shows its owner now says nothing of the others.
    sandbox.aegisx("encrypt -R team pass -fo v/1.aegisx").ok();
    let remove = format!("{ALICE} --remove-recipients-file bob.pub --names team --recursive v");
    sandbox.aegisx(remove).run().exits(1).says("2.aegisx: no slot is known to belong to Bob");
    let add = format!("{ALICE} --add --new-recipients-file bob.pub v/2.aegisx");
    sandbox.aegisx(add).run().exits(0).says("may get a second one");
    let remove = format!("{ALICE} -q --remove-recipients-file bob.pub --names team v/2.aegisx");
    sandbox.aegisx(&remove).refuses(1, "Bob may still open it").says("--only");
    let ran = sandbox.aegisx(remove + " -f").run().exits(0);
    ran.says("Bob may still open it by a slot of unknown owner: slot 1 (x25519), slot 2 (x25519)");

    let only = format!("{ALICE} --only --new-recipients-file rest v/2.aegisx");
    sandbox.aegisx(only).run().exits(0).says("removed 2 x25519 slots of unknown owner");
    assert_eq!(openers(&sandbox, FILES[1]), "alice carol");
    assert_eq!(owners(&sandbox, "alice", FILES[1]), "Alice Carol");
}

#[test]
fn a_finished_file_is_told_by_its_slots_or_said_to_be_in_doubt() {
    let stranger = "cannot be told from a stranger's";
    for (flags, code, message) in [
        ("--new-key dave", 0, "the new credentials open it and the old do not"),
        ("-f --new-passphrase-file pass --new-recipients-file dave.pub", 0, "its other slots stay"),
        ("--only --new-key dave --new-recipients-file carol.pub", 0, "removed none; added none"),
        ("-f --new-recipients-file dave.pub", 3, stranger),
        ("-f --only --new-recipients-file dave.pub", 3, stranger),
        ("-f --reencrypt --new-key dave", 0, "removed none; added none"),
    ] {
        let sandbox = team();
        let rekey = format!("{ALICE} {CHEAP} {flags}");
        sandbox.aegisx(format!("{rekey} v/1.aegisx v/2.aegisx")).run().exits(0);
        let ran = sandbox.aegisx(format!("{rekey} --recursive v")).run().never_says("wrong key");
        ran.exits(code).says(message).says("1.aegisx and 1 more file");
        assert_eq!(owners(&sandbox, "dave", FILES[2]), owners(&sandbox, "dave", FILES[0]));
    }
    // This command cannot have left these files.
    let sandbox = team();
    for flags in ["--only --new-recipients-file rest", "--new-recipients-file all", "--new-key bob"]
    {
        let ran = sandbox.aegisx(format!("rekey -k dave {flags} --recursive v")).run();
        ran.exits(3).says("wrong key").never_says("earlier");
    }
    // With no file that the old key opens, a finished file cannot be told from a mistaken key.
    let rekey = format!("{ALICE} --new-key dave v/1.aegisx");
    sandbox.aegisx(&rekey).run().exits(0);
    sandbox.aegisx(&rekey).refuses(3, "the new credentials open it");
}

#[test]
fn files_that_all_differ_still_make_a_short_report() {
    let sandbox = team();
    let mut list = String::new();
    for number in 1..=16 {
        let key = aegisx::SecretKey::generate(aegisx::KeyType::X25519).unwrap();
        list += &format!("{} # Guest {number}\n", key.recipient().unwrap());
        let encrypt = format!("encrypt -k alice -R guests pass -fo v/{number}.aegisx");
        sandbox.write("guests", &list).aegisx(encrypt).ok();
    }
    let rekey =
        format!("{ALICE} -f --dry-run --reencrypt --new-key alice --names guests --recursive v");
    let ran = sandbox.aegisx(&rekey).run().exits(0).says("12 more files, in 12 other ways");
    assert_eq!(ran.stderr.lines().count(), 11);
    let ran = sandbox.aegisx(format!("{rekey} -v")).run().exits(0).says(" and 4 more\n");
    assert_eq!(ran.stderr.matches("would keep").count(), 16);
}

#[test]
fn a_protected_key_is_known_as_ones_own_once_it_is_open() {
    let sandbox = team();
    sandbox.aegisx(format!("encrypt -a {CHEAP} --passphrase-file pass alice -o locked")).ok();
    let rekey = |flags| {
        sandbox.aegisx(format!("rekey -k locked --key-passphrase-file pass {flags} --recursive v"))
    };
    sandbox.write(FILES[1], old_file());
    rekey("--add --new-recipients-file alice.pub").run().exits(0).never_says("warning");
    assert_eq!(owners(&sandbox, "alice", FILES[1]), "? ? Alice");
    sandbox.write(FILES[1], old_file());
    rekey("--only --new-recipients-file team").run().exits(0).never_says("warning");

    rekey("--remove-recipients-file bob.pub --names carol.pub")
        .run()
        .exits(0)
        .never_says("warning");
    // It is not opened just for the report.
    sandbox.aegisx("rekey -q -k carol -k locked --add --new-recipients-file all v/1.aegisx").ok();
}

#[test]
fn a_passphrase_beside_a_key_is_ones_own_too() {
    let sandbox = team();
    let both = "-k alice --passphrase-file pass";
    sandbox.aegisx(format!("encrypt {both} {CHEAP} key -o x")).ok();
    let report = sandbox.aegisx(format!("inspect {both} --json x")).ok().json();
    assert_eq!([&report["slots"][0]["yours"], &report["slots"][1]["yours"]], [true, true]);
    sandbox.aegisx(format!("rekey -q {both} --remove-recipients-file alice.pub x")).ok();
}

#[test]
fn whoever_is_only_in_the_spare_header_is_not_overlooked() {
    let sandbox = team();
    let before = sandbox.read(FILES[0]);
    sandbox.aegisx(format!("{ALICE} -f --new-recipients-file dave.pub v/1.aegisx")).run().exits(0);
    let header_len = u32::from_le_bytes(before[32..36].try_into().unwrap()) as usize;
    sandbox.edit(FILES[0], "x", |file| file[..header_len].copy_from_slice(&before[..header_len]));

    let inspect = |flags: &str| sandbox.aegisx(format!("inspect -k carol {flags} x")).ok();
    assert!(inspect("").text().contains("The spare header differs"));
    assert_eq!(inspect("--json").json()["headers_differ"], true);
    sandbox.aegisx("rekey -k carol --remove-recipients-file dave.pub x").refuses(1, "--repair");
    sandbox.aegisx("rekey -k carol --add --new-key key x").refuses(1, "that it was removing");
    let undo = sandbox.aegisx(format!("{ALICE} --repair --names all --dry-run x")).run().exits(0);
    undo.says("would keep Bob, Carol; remove Dave; add Alice (yours)");
    let finish = sandbox.aegisx("rekey -k carol --repair --names all x").run().exits(0);
    finish.says("kept Carol (yours), Bob; removed Alice; added Dave");
    assert_eq!(inspect("--json").json()["headers_differ"], false);
}

#[test]
fn a_hard_link_that_keeps_the_old_slots_is_foreseen() {
    let sandbox = team();
    sandbox.hard_link(FILES[0], "twin");
    for flag in ["--dry-run", ""] {
        let rekey =
            format!("{ALICE} -f --only --new-recipients-file rest --json {flag} v/1.aegisx");
        let ran = sandbox.aegisx(rekey).run().exits(0);
        assert!(ran.json()["warnings"][0].as_str().unwrap().contains("hard links"));
        assert_eq!(ran.stderr.matches("hard links").count(), 1);
    }
}
