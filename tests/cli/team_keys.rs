//! A team whose members bring the keys that they have.

mod last_copies;

use crate::sandbox::*;

/// The owners of `f.aegisx` by the list `all`, as `key` sees them.
fn owners(sandbox: &Sandbox, key: &str) -> String {
    let report = sandbox.ok(&format!("aegisx inspect -k {key} -R all --json f.aegisx")).json();
    let slots = report["slots"].as_array().unwrap().iter();
    slots.map(|slot| slot["owner"].as_str().unwrap_or("?")).collect::<Vec<_>>().join(", ")
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keys_join_and_leave_by_their_comments() {
    let sandbox = Sandbox::new();
    sandbox.ok("for who in alice bob; do ssh-keygen -qt ed25519 -N '' -C $who@host -f $who; done
        ssh-keygen -qt ed25519 -a 1 -N secret -C 'Carol C' -f carol
        cat *.pub >all; aegisx encrypt -R alice.pub -R bob.pub pass -o f.aegisx");
    for _ in 0..2 {
        sandbox.ok("aegisx rekey -q -k alice --add --new-recipients-file all f.aegisx");
        assert_eq!(owners(&sandbox, "bob"), "alice@host, bob@host, Carol C");
    }
    sandbox
        .run(r#"AEGISX_KEY_PASSPHRASE=secret aegisx rekey -k carol --remove-recipient "$(<bob.pub)" --names all f.aegisx"#)
        .exits(0)
        .says("kept Carol C (yours), alice@host; removed bob@host; added none")
        .never_says("warning");
    sandbox.run("aegisx verify -k bob f.aegisx").exits(3);

    // A protected key needs no passphrase to be encrypted to, and is one's own all the same.
    sandbox.ok("aegisx rekey -q -k alice --only --new-key carol f.aegisx");
    assert_eq!(owners(&sandbox, "carol --key-passphrase-file <(echo secret)"), "Carol C");
}
