//! The key that opens files when no credential flag is given.

use crate::sandbox::*;

/// With the default key `$ME`, its public half in `me.pub`, and `pass` encrypted to it as `mine`.
fn with_default_key() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "aegisx keygen --type x25519 -o {ME}; aegisx keygen -y {ME} >me.pub; aegisx encrypt -R me.pub pass -o mine"
    ));
    sandbox
}

const ME: &str = "$XDG_CONFIG_HOME/aegisx/me.key";

#[test]
fn every_command_that_reads_uses_it() {
    let sandbox = with_default_key();
    sandbox.ok("aegisx decrypt <mine | cmp - pass; aegisx verify mine
        mkdir d; cp pass d; aegisx pack -R me.pub d; aegisx list d.tar.aegisx; aegisx diff d.tar.aegisx
        aegisx unpack d.tar.aegisx -C out; cmp pass out/d/pass; aegisx filter -d <mine | cmp - pass
        aegisx rekey -q --add --new-key key mine; aegisx verify -k key mine");
    assert!(sandbox.ok("aegisx inspect -R me.pub mine").text().contains("(yours)"));
    assert_eq!(sandbox.ok("aegisx inspect --json mine").json()["authenticated"], false);
    sandbox.ok("mkdir home; mv $XDG_CONFIG_HOME home/.config; unset XDG_CONFIG_HOME
        HOME=$PWD/home aegisx verify mine");
    sandbox.refuses("aegisx verify mine", 3, "or keep it in").says("aegisx/me.key");
}

#[test]
fn it_never_chooses_who_a_new_file_is_for() {
    let sandbox = with_default_key();
    for command in ["encrypt key", "pack key -o x", "filter <key", "rekey mine"] {
        sandbox.refuses(&format!("aegisx {command}"), 1, "a passphrase is needed");
    }
    sandbox.ok("AEGISX_PASSPHRASE=secret aegisx encrypt $CHEAP key; aegisx encrypt -k key other");
    sandbox.refuses(&format!("aegisx verify -k {ME} key.aegisx other.aegisx"), 3, "2 of 2");
    sandbox.ok("AEGISX_PASSPHRASE=secret aegisx verify key.aegisx");
}

#[test]
fn a_flag_outranks_the_variable_and_the_variable_outranks_the_usual_place() {
    let sandbox = with_default_key();
    sandbox.ok("aegisx encrypt -k key other; AEGISX_KEY_FILE=key aegisx verify other.aegisx
        AEGISX_KEY_FILE= aegisx verify mine");
    sandbox.refuses("AEGISX_KEY_FILE=key aegisx verify mine", 3, "(tried the default key, key)");
    sandbox.refuses("aegisx verify -k key -k other mine", 3, "(tried key, other)");
    sandbox.refuses("aegisx verify --passphrase-file pass mine", 3, "name the key file with -k");
    sandbox.refuses("aegisx verify other.aegisx", 3, "tried the default key").says("aegisx/me.key");
}

#[test]
fn a_broken_one_hinders_only_the_files_that_need_a_key() {
    let sandbox = with_default_key();
    sandbox.ok(&format!(
        "echo junk >{ME}; export AEGISX_PASSPHRASE=secret
        aegisx encrypt $CHEAP key; aegisx verify key.aegisx"
    ));
    sandbox.refuses("aegisx verify mine", 1, "the default key").says("not a key");
    sandbox.refuses("AEGISX_KEY_FILE=absent aegisx verify mine", 1, "AEGISX_KEY_FILE: absent");
}

#[test]
fn no_output_replaces_it() {
    let sandbox = with_default_key();
    sandbox.refuses(&format!("aegisx decrypt mine -f -o {ME}"), 1, "a key or passphrase file");
    sandbox.ok("aegisx verify mine");
}

#[test]
fn changing_a_passphrase_leaves_its_slot() {
    let sandbox = with_default_key();
    sandbox.ok("aegisx encrypt -R me.pub --passphrase-file pass $CHEAP key");
    let rekey = "aegisx rekey -q $CHEAP --new-passphrase-file pass2 key.aegisx";
    sandbox.refuses(&format!("AEGISX_PASSPHRASE=wrong {rekey}"), 3, "wrong passphrase");
    sandbox.ok(&format!(
        "AEGISX_PASSPHRASE=$(<pass) {rekey}
        aegisx verify key.aegisx; aegisx verify --passphrase-file pass2 key.aegisx"
    ));
    sandbox.refuses("aegisx verify --passphrase-file pass key.aegisx", 3, "wrong passphrase");

    for mode in ["", "--reencrypt"] {
        let rekey = format!("aegisx rekey {mode} $CHEAP --new-passphrase-file pass mine");
        sandbox.refuses(&rekey, 1, "your default key would no longer open it");
    }
    sandbox.ok("aegisx rekey -q --new-key key mine; aegisx verify -k key mine");
    sandbox.refuses("aegisx verify mine", 3, "needs a symmetric key");
}
