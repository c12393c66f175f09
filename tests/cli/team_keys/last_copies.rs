//! No run loses the last copy of a key or a passphrase, or a file's way to be recovered.

use crate::sandbox::*;

const CHEAP: &str = "--kdf-memory 64K --kdf-passes 1 --kdf-lanes 1";

fn with_keys() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("for who in alice bob carol; do
            aegisx keygen --type x25519 -o $who; aegisx keygen -y $who >$who.pub
        done
        cat alice.pub carol.pub >nobob; cat nobob bob.pub >team; mkdir v; echo data >f");
    sandbox
}

#[test]
fn rekey_never_locks_a_key_inside_the_file_that_holds_it() {
    let sandbox = with_keys();
    let by_passphrase = format!("--passphrase-file pass {CHEAP}");
    for (old, form) in [(&by_passphrase[..], ""), ("-k key", ""), ("-k key", "-a")] {
        sandbox.ok(&format!("aegisx encrypt -f {old} {form} alice -o v/me.aegisx"));
        let new = format!(
            "--new-key-command 'aegisx decrypt {} -o - v/me.aegisx'",
            old.replace(CHEAP, "")
        );
        for mode in ["", "--only", "--reencrypt", "--dry-run"] {
            let rekey = format!("aegisx rekey {old} {mode} --recursive v {new}");
            sandbox.refuses(&rekey, 1, "would be locked inside it");
        }
        // Another way in may be added, or take the old one's place.
        sandbox.ok(&format!(
            "aegisx rekey -q {old} --add {new} v/me.aegisx
            aegisx rekey -q {old} --new-key alice --new-key bob v/me.aegisx
            aegisx decrypt -k bob -o - v/me.aegisx | cmp - alice"
        ));
        let remove_bob = r#"aegisx rekey -k alice --remove-recipient "$(<bob.pub)" v/me.aegisx"#;
        sandbox.refuses(remove_bob, 1, "would be locked inside it");
    }
}

#[test]
fn rekey_never_locks_a_passphrase_inside_the_file_that_holds_it() {
    let sandbox = with_keys();
    sandbox.ok("{ cat pass2; echo 'user: me'; } | aegisx encrypt -k key -o v/pw.aegisx
        aegisx encrypt -k key f -o v/f.aegisx");
    let rekey = format!(
        "aegisx rekey -q -k key {CHEAP} --new-passphrase-command 'aegisx decrypt -k key -o - v/pw.aegisx | sed 1q'"
    );
    sandbox.refuses(&format!("{rekey} v/pw.aegisx"), 1, "would be locked inside it");
    sandbox.run(&format!("{rekey} --recursive v")).exits(1).says("1 of 2 files failed");
    sandbox.ok(
        "aegisx verify -q -k key v/pw.aegisx; aegisx verify -q --passphrase-file pass2 v/f.aegisx",
    );
}

#[test]
fn rekey_keeps_a_recovery_key_that_the_user_gave() {
    let sandbox = with_keys();
    sandbox.ok("aegisx encrypt -R team -k key f");
    let rekey = "aegisx rekey -q --new-recipients-file nobob f.aegisx";
    for mode in ["--only", "--reencrypt"] {
        for keys in ["-k alice -k key", "-k key --new-key alice"] {
            sandbox.refuses(&format!("{rekey} {mode} {keys}"), 1, "may be there for recovery");
        }
    }
    sandbox.ok(&format!(
        "{rekey} --only -k alice -k key --new-key key; aegisx verify -q -k key f.aegisx"
    ));
    sandbox.ok(&format!(
        "{rekey} --only -k alice -k key --new-key other; aegisx verify -q -k other f.aegisx"
    ));
}

#[test]
fn rm_keeps_the_file_that_a_passphrase_came_from() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("aegisx keygen --type symmetric --passphrase-file pass {CHEAP} -o id"));
    sandbox.write("getpw", "sed 1q home/pw");
    for source in [
        "--passphrase-file <(sh getpw)",
        "--passphrase-fd 3 3< <(sh getpw)",
        "--passphrase-env PW",
        "--passphrase-command 'sh getpw'",
        "-k id --key-passphrase-file <(sh getpw)",
    ] {
        sandbox.ok("rm -rf home; mkdir home; echo data >home/z; { cat pass; echo note; } >home/pw");
        let encrypt = format!("PW=$(<pass) aegisx encrypt {CHEAP} --rm --recursive home {source}");
        let alone = encrypt.replace("--recursive home", "home/pw");
        sandbox.refuses(&alone, 1, "it holds the passphrase");
        sandbox.run(&encrypt).exits(1).says("it holds the passphrase");
        sandbox.ok("test \"$(echo home/*)\" = 'home/pw home/z.aegisx'");
    }
    // A passphrase file stays, so a copy of it may go.
    sandbox.ok(&format!(
        "aegisx encrypt {CHEAP} --passphrase-file pass --rm home/pw; ! test -e home/pw"
    ));
}
