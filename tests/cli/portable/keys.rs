//! SSH keys, protected keys, and keys from the environment or a command.

mod age_slots;
mod joined;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::credentials::saved_forms;
use super::run::*;

/// With every file of that part of the corpus.
fn with_corpus() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in std::fs::read_dir(format!("{ROOT}/tests/corpus/keys-v1")).unwrap() {
        let entry = entry.unwrap();
        sandbox.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    sandbox
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

/// The type and the base64 of the corpus's SSH key.
fn public_key(sandbox: &Sandbox) -> String {
    text(sandbox, "ssh.pub").rsplit_once(' ').unwrap().0.into()
}

#[test]
fn the_files_of_the_corpus_open_with_each_form_of_their_keys() {
    let sandbox = with_corpus();
    for key in ["ssh", "ssh-protected", "ssh-as-x25519", "protected"] {
        let flags = format!("-k {key} --key-passphrase-file pass");
        assert!(sandbox.decrypt(&flags, "ssh.aegisx") == data(1000));
        let indented = text(&sandbox, key).replace('\n', "\n  ");
        for form in saved_forms(&format!("# mine\n\n{indented}\n")) {
            sandbox.write("saved", form);
            sandbox.aegisx("verify -k saved --key-passphrase-file pass ssh.aegisx").ok();
        }
    }
    sandbox.write("symmetric", hex::encode(data(32)));
    assert!(sandbox.decrypt("-k symmetric", "plugin.aegisx") == data(1000));
}

#[test]
fn an_ssh_key_maps_to_the_x25519_key_that_libsodium_gives() {
    let sandbox = with_corpus();
    for flags in ["-R ssh.pub", "-k ssh", "-k ssh-protected", "-R ssh.pub -k ssh-as-x25519"] {
        sandbox.aegisx(format!("encrypt {flags} -fo x pass")).ok();
        let report = sandbox.aegisx("inspect --json -k ssh-as-x25519 -R ssh.pub x").ok().json();
        let [slot] = &report["slots"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!([&slot["type"], &slot["owner"]], ["x25519", "corpus@example"]);
    }
    assert_eq!(sandbox.aegisx("keygen -y ssh-protected").ok().text().trim(), public_key(&sandbox));
}

#[test]
fn an_ssh_recipient_is_read_from_each_kind_of_line_with_its_name() {
    let sandbox = with_corpus();
    let key = public_key(&sandbox);
    for (line, name) in [
        (key.clone(), key.as_str()),
        (format!("# Zoë\n{key}"), "Zoë"),
        (format!("{}\tme at #1", key.replace(' ', "\t")), "1"),
        (format!("{key} pc#2@home"), "pc#2@home"),
        (format!(r#"no-pty,command="echo \"a # ssh-ed25519 b\"" {key} backup"#), "backup"),
    ] {
        for form in saved_forms(&format!("# ssh-rsa AAAAB3 retired\n\n{line}\n")) {
            sandbox.write("saved", form).aegisx("encrypt -R saved -fo x pass").ok();
        }
        let report = sandbox.aegisx("inspect --json -k ssh -R saved x").ok().json();
        assert_eq!(report["slots"][0]["owner"], name);
    }
    sandbox.aegisx("encrypt -k key -fo x pass -r").args([&key]).ok();
    sandbox.aegisx("rekey -qk key x --remove-recipient").args([text(&sandbox, "ssh.pub")]).ok();
    sandbox.aegisx("verify -k ssh x").refuses(3, "needs a symmetric key");
}

#[test]
fn no_ssh_recipient_is_dropped_and_none_that_nobody_can_open_is_taken() {
    let sandbox = with_corpus();
    let (key, age) = (public_key(&sandbox), sandbox.aegisx("keygen -y ssh-as-x25519").ok());
    let with_point = |point: &str| {
        let blob = [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &hex::decode(point).unwrap()].concat();
        (format!("ssh-ed25519 {}", STANDARD.encode(blob)), "not a valid public key")
    };
    for (line, cause) in [
        (format!("{key} me{key} you"), "several keys"),
        (format!("{} {key}", age.text().trim()), "several keys"),
        (format!("{key} {}", age.text()), "several keys"),
        (format!("cert-authority {key}"), "certificate authority"),
        (format!("@revoked {key}"), "@revoked"),
        (key[..70].into(), "mistyped key"),
        ("sk-ssh-ed25519@openssh.com AAAA".into(), "of type sk-ssh-ed25519@openssh.com"),
        (text(&sandbox, "ssh"), "this is a secret key"),
        // Of order 1, 4 and 8; off the curve; and the corpus's key plus the point of order 2.
        with_point(&format!("01{}", "00".repeat(31))),
        with_point(&"00".repeat(32)),
        with_point("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"),
        with_point(&format!("02{}", "00".repeat(31))),
        with_point("d6baac4ba92220396f71354e3efe01954de1d455f9e886a482bc59cb7d66c02a"),
    ] {
        sandbox.write("saved", line).aegisx("encrypt -R saved pass").refuses(1, cause);
    }
    sandbox.aegisx("encrypt pass -r").args([format!("{key}\n{key}")]).refuses(1, "several keys");
    sandbox.aegisx("verify -k ssh.pub ssh.aegisx").refuses(1, "this is a public key");
    let private = text(&sandbox, "ssh");
    let pasted = sandbox.aegisx("verify ssh.aegisx").args([format!("--key={private}")]);
    pasted.refuses(1, "not the key itself").never_says(private.lines().nth(3).unwrap());
}

#[test]
fn a_protected_key_is_an_armored_file_that_rekey_and_decrypt_take() {
    let sandbox = Sandbox::new();
    sandbox.aegisx(format!("keygen --passphrase-file pass {CHEAP} -o id")).ok();
    let armor = text(&sandbox, "id");
    assert!(armor.starts_with("-----BEGIN AEGISX") && armor.ends_with("FILE-----\n"));
    sandbox.aegisx("encrypt -k id key").env("AEGISX_KEY_PASSPHRASE", "café au lait").ok();
    let new = format!("--new-passphrase-file pass2 {CHEAP}");
    sandbox.aegisx(format!("rekey -q --passphrase-file pass {new} id")).ok();
    let verify =
        |pass| sandbox.aegisx(format!("verify -k id --key-passphrase-file {pass} key.aegisx"));
    verify("pass").refuses(3, "id: wrong passphrase for this key");
    verify("pass2").env("AEGISX_KEY_PASSPHRASE", "outranked").ok();
    verify("pass2 --kdf-limit 32K").refuses(5, "--kdf-limit");
    sandbox.aegisx("decrypt --passphrase-file pass2 -o clear id").ok();
    sandbox.aegisx("verify -k clear key.aegisx").ok();
    let public = sandbox.aegisx("keygen -y id --key-passphrase-file pass2").ok();
    assert!(text(&sandbox, "clear").starts_with(&format!("# public key: {}", public.text())));

    for output in ["id", "pass2"] {
        let flags = format!("-k id --key-passphrase-file pass2 -fo {output}");
        sandbox
            .aegisx(format!("decrypt {flags} key.aegisx"))
            .refuses(1, "a key or passphrase file");
    }
    let plain =
        sandbox.aegisx("keygen").env("AEGISX_PASSPHRASE", "a").env("AEGISX_KEY_PASSPHRASE", "b");
    assert!(plain.ok().text().contains("AGE-SECRET-KEY-PQ-1"));
    for flags in ["--key-passphrase-file pass", "--kdf-passes 9", "-p -y id"] {
        sandbox.aegisx(format!("keygen {flags} -o new")).refuses(2, "");
    }
}

#[test]
fn a_protected_key_is_opened_only_if_needed_and_is_blamed_for_its_own_faults() {
    let sandbox = with_corpus();
    sandbox.aegisx(format!("encrypt -k key --passphrase-file pass2 {CHEAP} -o x pass")).ok();
    // Any attempt at a protected key would fail on this passphrase.
    let run = |flags| sandbox.aegisx(flags).env("AEGISX_KEY_PASSPHRASE", "");
    run("verify -k protected -k key x").ok();
    run("verify -k protected --passphrase-file pass2 x").ok();
    run("verify -k ssh-protected x").refuses(3, "this file needs");
    run("encrypt -k protected absent").refuses(1, "absent").never_says("empty");
    run("verify -k protected x").refuses(1, "AEGISX_KEY_PASSPHRASE: the passphrase is empty");

    let armor = text(&sandbox, "protected");
    let lines: Vec<_> = armor.lines().collect();
    let made = |flags: &str| sandbox.aegisx(format!("encrypt -a -o - {flags} pass")).ok().stdout;
    for (contents, cause) in [
        ([&lines[..6], &lines[7..]].concat().join("\n").into(), "protected key cannot be read"),
        (lines[..6].join("\n").into(), "protected key cannot be read"),
        (format!("{}{}", armor.trim(), text(&sandbox, "key")).into(), "other text follows"),
        (made("-k key"), "no passphrase opens it"),
        (made(&format!("--passphrase-file pass {CHEAP}")), "once decrypted: line 1: not a key"),
    ] {
        sandbox.write("saved", contents);
        sandbox.aegisx("verify -k saved --key-passphrase-file pass ssh.aegisx").refuses(1, cause);
    }
    sandbox.write("ring", [text(&sandbox, "ssh-protected"), armor, text(&sandbox, "key")].concat());
    sandbox.aegisx("verify -k ring --key-passphrase-file pass x ssh.aegisx").ok();
}

#[test]
fn a_protected_key_counts_as_the_users_own_in_a_rekey() {
    let sandbox = with_corpus();
    for key in ["protected", "ssh-protected"] {
        for new in ["--new-recipients-file ssh.pub", &format!("--new-key {key}")] {
            sandbox.aegisx(format!("encrypt -k ssh -r {} -fo x pass", joined::ALICE)).ok();
            let rekey = format!("rekey -k {key} --key-passphrase-file pass --only {new} x");
            sandbox.aegisx(rekey).run().exits(0).says("(yours); removed").never_says("warning");
        }
    }
}

#[test]
fn a_rekey_never_locks_a_key_inside_its_own_file() {
    let sandbox = with_corpus();
    sandbox.aegisx(format!("keygen --type symmetric --passphrase-file pass {CHEAP} -o id")).ok();
    sandbox.aegisx(format!("encrypt -a --passphrase-file pass {CHEAP} other")).ok();
    let rekey = |flags: &str| {
        sandbox.aegisx(format!("rekey --passphrase-file pass --key-passphrase-file pass {flags}"))
    };
    for mode in ["", "--only", "--reencrypt", "--dry-run"] {
        for new in ["--new-key id id", "--new-recipients-file ssh.pub protected"] {
            rekey(&format!("{mode} {new}")).refuses(1, "would be locked inside it");
        }
    }
    // Another key may guard it, and so may its own while the passphrase stays.
    rekey("-q --add --new-key id id").ok();
    rekey("-q --new-key id other.aegisx protected").ok();
    assert_eq!(
        sandbox.decrypt("-k id --key-passphrase-file pass", "other.aegisx"),
        b"22".repeat(32)
    );
}

#[test]
fn a_dry_run_foresees_a_stale_signature() {
    let sandbox = with_corpus();
    sandbox.aegisx("encrypt -k key --signing-key ssh pass").ok();
    let rekey = |mode| {
        sandbox.aegisx(format!("rekey -qk key --new-key other --dry-run {mode} pass.aegisx"))
    };
    rekey("--only").ok();
    rekey("--reencrypt").refuses(1, "--reencrypt removes the signature");
}

#[test]
fn rm_spares_the_key_that_opens_the_output_however_it_was_given() {
    let sandbox = with_corpus();
    let encrypt = |flags: &str| sandbox.aegisx(format!("encrypt --rm {flags}"));
    let refusal = "would remove the very key";
    for key in ["key", "ssh", "ssh-protected", "protected"] {
        let flags = format!("--key-env K --key-passphrase-file pass -o x {key}");
        encrypt(&flags).env("K", &text(&sandbox, key)).refuses(1, refusal);
    }
    for key in ["ssh", "ssh-protected", "ssh-as-x25519"] {
        encrypt(&format!("-R ssh.pub -o x {key}")).refuses(1, refusal);
    }
    encrypt("-R ssh.pub other").refuses(1, refusal);
    // With a key file or a passphrase that stays, no key is the last way in.
    encrypt("-R ssh.pub -k key other").ok();
    encrypt("-R ssh.pub -k key -fo x ssh").ok();
    encrypt(&format!("-R ssh.pub --passphrase-file pass {CHEAP} ssh-protected")).ok();
    assert_eq!(sandbox.decrypt("-k ssh-as-x25519", "other.aegisx"), b"22".repeat(32));
}

#[test]
fn a_key_file_that_was_mangled_on_its_way_is_refused_with_the_cause() {
    let sandbox = with_corpus();
    for (key, line_end, cause) in [
        ("ssh", "\\n", "spelled \\n"),
        ("ssh-as-x25519", "\\n", "spelled \\n"),
        ("ssh-as-x25519", " ", "lost its line ends"),
    ] {
        let text = text(&sandbox, key).replace('\n', line_end);
        sandbox.aegisx("verify --key-env K ssh.aegisx").env("K", &text).refuses(1, cause);
    }
}

#[test]
fn keys_come_from_the_environment_and_from_commands() {
    let sandbox = with_corpus();
    let verify = |flags| sandbox.aegisx(format!("verify ssh.aegisx {flags}"));
    // An unquoted expansion turns line ends into spaces.
    for key in [text(&sandbox, "ssh-as-x25519"), text(&sandbox, "ssh").replace('\n', " ")] {
        verify("--key-env K").env("K", &key).env("AEGISX_PASSPHRASE", "").ok();
    }
    let print = shell_line("decrypt --passphrase-file pass -o - protected");
    verify("--key-command").args([&print]).ok();
    verify("--key-command").args([format!("{print} && exit 3")]).refuses(1, "command failed");
    verify("--key-command")
        .args(["exit 0"])
        .refuses(1, "--key-command: not a key file: it is empty");
    verify("--key-env UNSET").refuses(1, "UNSET is not set");
    verify("--key-env K").env("K", "hunter2").refuses(1, "K: line 1").never_says("hunter2");
    let secret = "AB".repeat(32);
    verify("--key-env").args([&secret]).refuses(1, "is not set").never_says(&secret);

    sandbox.aegisx("encrypt --key-env K pass").env("K", &text(&sandbox, "key")).ok();
    let rekey = sandbox.aegisx("rekey -qk key --new-key-env K pass.aegisx");
    rekey.env("K", &text(&sandbox, "other")).ok();
    assert_eq!(sandbox.decrypt("-k other", "pass.aegisx"), sandbox.read("pass"));
}
