//! Signatures beside the real OpenSSH, and under faults.

use crate::sandbox::*;

/// An agent of this test's own, which ends with the script.
const AGENT: &str = r#"export SSH_AUTH_SOCK=$(mktemp -d)/agent
    ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null 2>&1 & agent=$!
    trap 'kill $agent 2>/dev/null || :; rm -r "${SSH_AUTH_SOCK%/*}"' EXIT
    for _ in {1..600}; do [[ -S $SSH_AUTH_SOCK ]] && break; sleep 0.05; done"#;

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_accepts_our_signatures_and_we_accept_its() {
    for kind in ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521"] {
        Sandbox::new().ok(&format!(
            r#"ssh-keygen -q -t {kind} -N '' -f id; echo "web1 $(cat id.pub)" >allowed
            aegisx encrypt -k key --signing-key id --label café pass
            sed '/^-----BEGIN/,$d' pass.aegisx.sig >statement
            sed -n '/^-----BEGIN/,$p' pass.aegisx.sig >armor
            ssh-keygen -Y verify -n aegisx -f allowed -I web1 -s armor <statement | grep -q Good
            ssh-keygen -q -Y sign -n aegisx -f id <statement | cat statement - >theirs
            aegisx decrypt -k key --signer allowed --signature theirs <pass.aegisx | cmp - pass"#
        ));
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_protected_key_signs_and_another_type_is_refused_by_name() {
    let sandbox = Sandbox::with_file(10);
    sandbox.ok(
        "ssh-keygen -q -t ecdsa -a 1 -N 'thé vert' -f id; ssh-keygen -q -t rsa -b 1024 -N '' -f rsa
        aegisx sign --signing-key id --key-passphrase-file pass2 f.aegisx
        AEGISX_KEY_PASSPHRASE='thé vert' aegisx encrypt -k key --signing-key id -o g.aegisx f
        aegisx encrypt -k key --signing-key id --key-passphrase-file pass2 -o h.aegisx f
        aegisx verify --no-key --signer id.pub [fgh].aegisx",
    );
    let encrypt = "aegisx encrypt -k key -o x --signing-key";
    let producer = "--from-command -- touch started";
    sandbox.refuses(
        &format!("{encrypt} id --key-passphrase-file pass {producer}"),
        3,
        "passphrase",
    );
    sandbox.refuses(&format!("{encrypt} rsa {producer}"), 1, "\"ssh-rsa\"");
}

#[test]
#[ignore = "needs ssh-keygen and ssh-agent"]
fn a_public_key_signs_through_an_agent_and_is_tried_first() {
    let sandbox = Sandbox::with_file(10);
    sandbox.ok(&format!(
        "{AGENT}
        for kind in ed25519 ecdsa; do
            ssh-keygen -q -t $kind -N '' -f $kind; ssh-add -q $kind; rm $kind
            aegisx sign -f --signing-key $kind.pub f.aegisx
            aegisx encrypt -k key --signing-key $kind.pub --signature $kind.sig <f >$kind.aegisx
            aegisx verify --no-key --signer $kind.pub f.aegisx
            aegisx decrypt -k key --signer $kind.pub --signature $kind.sig <$kind.aegisx | cmp - f
        done"
    ));
    let encrypt = "aegisx encrypt -k key --signing-key ed25519.pub -o x --from-command --";
    sandbox.refuses(&format!("{AGENT}\n{encrypt} touch started"), 1, "ssh-keygen could not sign");

    // The agent loses the key during the long work.
    sandbox.ok("rm ed25519.pub; ssh-keygen -q -t ed25519 -N '' -f ed25519; mv ed25519 hidden");
    let script = format!("{AGENT}\nssh-add -q hidden; {encrypt} ssh-add -qD");
    sandbox.refuses(&script, 1, "ssh-keygen could not sign");
}

#[test]
fn what_ssh_keygen_returns_is_checked() {
    let sandbox = Sandbox::with_signed_file(10);
    let mock = "#!/bin/sh\ncat >/dev/null; sed -n '/^-----BEGIN/,$p' f.aegisx.sig";
    sandbox.write("../ssh-keygen", mock).ok("chmod +x ../ssh-keygen");
    let sign = "PATH=$PWD/..:$PATH aegisx sign -f --signing-key web1.pub f.aegisx";
    sandbox.refuses(sign, 1, "ssh-keygen");
}

#[test]
fn a_file_that_changes_at_any_moment_releases_only_what_was_signed() {
    let len = 12 * SEGMENT;
    let sandbox = Sandbox::with_signed_file(len);
    let change = format!(
        "printf forged | dd of=x bs=1 seek={} conv=notrunc status=none; touch -d 2020-01-01 x",
        9 * SEGMENT
    );
    for (flags, code) in [("--signer web1.pub --signature f.aegisx.sig", 7), ("--verify-first", 1)]
    {
        let script = format!(
            "export FAULT_COMMAND='{change}'; cp f.aegisx x; touch -d 2020-01-01 x
            aegisx decrypt -k key {flags} x -o -"
        );
        let mut outcomes = Vec::new();
        sandbox.at_every("read", "run", &script, |ran| {
            assert!(data(len).starts_with(&ran.stdout));
            outcomes.push((ran.code(), ran.stdout.len()));
        });
        outcomes.dedup();
        // Before the first pass reads it, after that, in the second pass, and once that has read it.
        assert_eq!(outcomes, [(4, 0), (code, 0), (code, 8 * SEGMENT), (0, len)]);
    }
}

#[test]
fn an_input_is_removed_only_once_its_signature_is_stored() {
    let sandbox = Sandbox::with_signed_file(10);
    let script =
        "cp f g; rm -f g.aegisx*; aegisx encrypt -k key --signing-key web1 --label etc --rm g";
    for action in ["fail", "kill"] {
        sandbox.at_every("store", action, script, |ran| {
            // The last sync is that of the removal.
            assert!(ran.code() != 0 && (!sandbox.has("g") || sandbox.read("g") == data(10)));
            if sandbox.has("g.aegisx.sig") || !sandbox.has("g") {
                sandbox.accepts("g.aegisx");
            }
        });
        assert!(!sandbox.has("g"));
        sandbox.accepts("g.aegisx");
    }
}

#[test]
fn a_failed_replacement_leaves_the_old_pair_or_the_new() {
    let sandbox = Sandbox::with_signed_file(10);
    let script = "aegisx encrypt -k key -f --signing-key web1 --label etc f";
    for action in ["fail", "kill"] {
        sandbox.at_every("store", action, script, |ran| {
            assert_ne!(ran.code(), 0);
            sandbox.accepts("f.aegisx");
        });
    }
}

#[test]
fn sign_leaves_the_signature_of_a_backup_that_replaces_its_file() {
    let sandbox = Sandbox::with_signed_file(10);
    let replace = "FAULT_COMMAND='mv new f.aegisx; mv new.sig f.aegisx.sig'";
    for moment in ["write 1 run", "sync 1 run"] {
        sandbox.ok("aegisx encrypt -k key --signing-key web1 --label etc -o new f");
        let fault = sandbox.faulty(moment);
        let sign =
            sandbox.run(&format!("{fault} {replace} aegisx sign -f --signing-key web2 f.aegisx"));
        sign.exits(1).says("not signed, because it changed");
        sandbox.accepts("f.aegisx");
    }
}

#[test]
fn a_link_is_signed_beside_its_target_and_never_skipped_in_silence() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.ok("mkdir d; cp f.aegisx d/mon.aegisx; ln -s mon.aegisx d/latest.aegisx
        aegisx sign --signing-key web1 --label etc d/latest.aegisx; cp f.aegisx.sig d/gone.aegisx.sig");
    sandbox.accepts("d/mon.aegisx");
    (sandbox.run("aegisx verify -q --no-key --signer web1.pub --recursive d").exits(4))
        .says("warning: d/latest.aegisx: skipped: a symlink")
        .says("d/gone.aegisx: is gone");
    sandbox.ok("rm d/gone.aegisx.sig; ln -s unmounted/x d/far.aegisx");
    for inputs in ["--recursive d", "d/*"] {
        let verify = format!("aegisx verify -q -k key {inputs}");
        sandbox.refuses(&verify, 4, "d/far.aegisx: is gone: this symlink leads to nothing");
    }
    sandbox
        .run(
            "aegisx decrypt -k key --signer web1.pub --rm d/latest.aegisx --signature f.aegisx.sig",
        )
        .exits(0);
    sandbox.accepts("f.aegisx d/mon.aegisx");
}

#[test]
fn a_pipe_is_spooled_encrypted_and_a_full_disk_is_named() {
    let sandbox = Sandbox::with_signed_file(SEGMENT);
    let decrypt = "aegisx decrypt -k key --verify-first < <(cat f.aegisx)";
    let ran = sandbox.refuses(&format!("TMPDIR=absent {decrypt}"), 1, "set TMPDIR");
    assert!(ran.stdout.is_empty());
    let full =
        sandbox.refuses(&format!("{} {decrypt}", sandbox.faulty("write 2 fail")), 1, "TMPDIR");
    assert!(full.stdout.is_empty());
    // When the plaintext starts to come, the one nameless file is the ciphertext.
    let keep = r#"for fd in /proc/$PPID/fd/*; do case $(readlink $fd) in *deleted*) cat $fd >spool; esac; done"#;
    let fault = sandbox.faulty("write 0 run");
    sandbox.ok(&format!("{fault} FAULT_COMMAND='{keep}' {decrypt} | cmp - f; cmp spool f.aegisx"));
}

#[test]
fn a_link_finds_the_signature_of_its_target_and_direct_io_changes_nothing() {
    let sandbox = Sandbox::with_signed_file(PARALLEL);
    sandbox.ok("aegisx encrypt -k key --signing-key web1 --io direct -o latest f; rm latest
        ln -s f.aegisx latest; aegisx verify --no-key --signer web1.pub --io direct latest
        aegisx decrypt -k key --signer web1.pub --io direct latest -o - | cmp - f
        aegisx decrypt -k key --signer web1.pub --signature <(cat f.aegisx.sig) <latest | cmp - f");
}
