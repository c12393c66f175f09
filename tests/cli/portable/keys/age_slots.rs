//! The slots of `age1…` and `age1pq1…` recipients, which hold age's own stanzas.

use aegisx::details::Slot;
use aegisx::{EncryptedFile, Source};

use crate::portable::run::*;

/// Each key of that part of the corpus, with the types of its old and its new slots.
const KEYS: [(&str, u8, u8); 2] = [("x25519", 3, 6), ("pq", 4, 7)];

fn with_corpus() -> Sandbox {
    let sandbox = super::with_corpus();
    for entry in std::fs::read_dir(format!("{ROOT}/tests/corpus/age-slots-v1")).unwrap() {
        let entry = entry.unwrap();
        sandbox.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    sandbox
}

fn slots(sandbox: &Sandbox, name: &str) -> Vec<Slot> {
    let bytes = sandbox.read(name);
    EncryptedFile::open(Source::storage(&bytes).unwrap()).unwrap().header().slots().to_vec()
}

fn type_numbers(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    slots(sandbox, name).iter().map(Slot::type_number).collect()
}

#[test]
fn the_files_of_the_corpus_have_their_outcomes() {
    let sandbox = with_corpus();
    for (key, stranger) in [("x25519", "pq"), ("pq", "x25519")] {
        for form in ["", "-in-plugin-slot", "-0.1.1"] {
            let file = format!("{key}{form}.aegisx");
            assert!(sandbox.decrypt(&format!("-k {key}"), &file) == data(1000));
            sandbox.aegisx(format!("verify -k {stranger} {file}")).refuses(3, "this file needs");
        }
        sandbox.aegisx(format!("verify -k {key} {key}-too-long.aegisx")).refuses(4, "wrong size");
    }
    sandbox.aegisx("verify -k ssh x25519.aegisx").refuses(3, "wrong key");
    sandbox.aegisx("verify -k ssh x25519-in-plugin-slot.aegisx").refuses(3, "wrong key");
}

#[test]
fn a_protected_key_is_opened_for_a_plugins_slot_only_if_it_may_fit() {
    let sandbox = with_corpus();
    sandbox.aegisx(format!("encrypt -a --passphrase-file pass {CHEAP} -o locked x25519")).ok();
    sandbox.aegisx("verify -k locked --key-passphrase-file pass x25519-in-plugin-slot.aegisx").ok();
    // Any attempt at the key would fail on this passphrase.
    let verify = sandbox.aegisx("verify -k ssh-protected pq-in-plugin-slot.aegisx");
    verify.env("AEGISX_KEY_PASSPHRASE", "").refuses(3, "this file needs");
}

#[test]
fn old_and_new_slots_show_the_same_type_and_owner() {
    let sandbox = with_corpus();
    for (key, ..) in KEYS {
        sandbox.aegisx(format!("encrypt -k key -R {key}.pub -fo new pass")).ok();
        // With its symmetric key, only the id of a slot can show the owner.
        for opened in [format!("key {key}-0.1.1.aegisx"), "key new".into()] {
            let report = sandbox.aegisx(format!("inspect --json -R {key}.pub -k {opened}")).ok();
            let slot = &report.json()["slots"][1];
            assert_eq!([&slot["type"], &slot["owner"]], [key, "owner"]);
        }
        let bytes = sandbox.read(&format!("{key}.aegisx"));
        let secret = aegisx::SecretKey::read_file(&sandbox.read(key)[..]).unwrap().remove(0);
        let mut file = EncryptedFile::open(Source::storage(&bytes).unwrap()).unwrap();
        let file = file.unlock(&aegisx::Decryptor::new().key(&secret)).unwrap();
        assert_eq!(file.slot_owners(&[secret.recipient().unwrap()]).unwrap(), [None, Some(0)]);
    }
}

#[test]
fn age_recipients_get_stanzas_and_ssh_keys_do_not() {
    let sandbox = with_corpus();
    let as_age = sandbox.aegisx("keygen -y ssh-as-x25519").ok().stdout;
    sandbox.write("as-age.pub", as_age);
    for (flags, key, number) in [
        ("-R x25519.pub", "x25519", 6),
        ("-k x25519", "x25519", 6),
        ("-R pq.pub", "pq", 7),
        ("-k pq", "pq", 7),
        ("-R ssh.pub", "ssh-as-x25519", 3),
        ("-k ssh", "ssh", 3),
        // One key under both of its names gets the one slot that serves both.
        ("-R ssh.pub -R as-age.pub", "ssh", 6),
        ("-R as-age.pub -R ssh.pub", "ssh", 6),
    ] {
        sandbox.aegisx(format!("encrypt {flags} -fo x pass")).ok();
        assert_eq!(type_numbers(&sandbox, "x"), [number], "{flags}");
        assert_eq!(sandbox.decrypt(&format!("-k {key}"), "x"), sandbox.read("pass"));
    }
}

#[test]
fn adding_an_age_recipient_again_replaces_its_old_slot_once() {
    let sandbox = with_corpus();
    for (key, old, new) in KEYS {
        let file = format!("{key}-0.1.1.aegisx");
        let others = if key == "x25519" { "--new-recipients-file ssh.pub" } else { "" };
        let add = format!("rekey -qk key --add --new-recipients-file {key}.pub {others} {file}");
        let mut kept = slots(&sandbox, &file);
        assert_eq!(kept.remove(1).type_number(), old);

        sandbox.aegisx(&add).ok();
        let renewed = slots(&sandbox, &file);
        let (last, rest) = renewed.split_last().unwrap();
        assert_eq!((rest, last.type_number()), (&kept[..], new));
        assert!(sandbox.decrypt(&format!("-k {key}"), &file) == data(1000));
        sandbox.aegisx(&add).ok();
        assert_eq!(slots(&sandbox, &file), renewed);
    }
}

#[test]
fn an_owner_is_removed_from_an_old_slot_as_from_a_new_one() {
    let sandbox = with_corpus();
    for (key, ..) in KEYS {
        sandbox.aegisx(format!("encrypt -k key -R {key}.pub -fo new pass")).ok();
        for file in [&format!("{key}-0.1.1.aegisx"), "new"] {
            let remove = format!("--remove-recipients-file {key}.pub --names ssh.pub");
            sandbox.aegisx(format!("rekey -qk key {remove} {file}")).ok();
            sandbox.aegisx(format!("verify -k {key} {file}")).run().exits(3);
        }
    }
}

#[test]
fn post_quantum_slots_stand_beside_no_classic_one_old_or_new() {
    let sandbox = with_corpus();
    for (key, other) in [("x25519", "pq"), ("pq", "x25519")] {
        for form in ["", "-0.1.1", "-in-plugin-slot"] {
            let add = format!("--add --new-recipients-file {other}.pub {key}{form}.aegisx");
            sandbox.aegisx(format!("rekey -k {key} {add}")).refuses(2, "cannot be mixed");
        }
    }
}
