//! Owners, modes, ACLs and extended attributes.

use crate::sandbox::*;

const ENCRYPT: &str = "aegisx encrypt -k key -f f -o out";
const DECRYPT: &str = "aegisx decrypt -k key -f f.aegisx -o out";
const REKEY: &str = "aegisx rekey -q -k key --new-key other out";
/// Still root, who can reach the binary, but with no more rights than any owner has.
pub const UNPRIVILEGED: &str = "setpriv --bounding-set -all --inh-caps -all --clear-groups";

/// Runs `command` over an `out` that `setup` has prepared.
fn replace(setup: &str, command: &str, report: &str) -> Ran {
    let script = format!("umask 022; cp f.aegisx out; {setup}; {command}; {report} out | xargs");
    Sandbox::with_file(100).run(&script).exits(0)
}

#[test]
fn replacing_never_widens_a_mode() {
    for (setup, command, mode) in [
        ("chmod 600 out", ENCRYPT, "600\n"),
        ("chmod 640 out", ENCRYPT, "640\n"),
        ("chmod 777 out", ENCRYPT, "644\n"),
        ("umask 077", ENCRYPT, "600\n"),
        ("chmod 644 out", DECRYPT, "600\n"),
        ("chmod 400 out", DECRYPT, "400\n"),
        ("chmod 664 out", REKEY, "664\n"),
    ] {
        let ran = replace(setup, command, "stat -c %a");
        assert_eq!((ran.text(), ran.stderr.as_str()), (mode, ""), "{setup}; {command}");
    }
}

#[test]
fn a_mode_that_narrows_during_the_run_counts() {
    let sandbox = Sandbox::with_file(100);
    let meanwhile = "--from-command -- sh -c 'umask 077; echo | tee out'";
    let script = format!("umask 022; aegisx encrypt -k key -fo out {meanwhile}; stat -c %a out");
    assert_eq!(sandbox.ok(&script).text(), "600\n");
}

#[test]
#[ignore = "needs root, to act for other users"]
fn ciphertext_keeps_its_owner_and_plaintext_stays_the_callers() {
    for (mode, privileges, command, result) in [
        (600, "", ENCRYPT, "7:8 600\n"),
        (640, "", REKEY, "7:8 640\n"),
        (644, "", DECRYPT, "0:0 600\n"),
        // The rights of a group that cannot be kept pass to no other.
        (640, UNPRIVILEGED, ENCRYPT, "0:0 600\n"),
        (604, UNPRIVILEGED, ENCRYPT, "0:0 600\n"),
        (666, UNPRIVILEGED, REKEY, "0:0 666\n"),
    ] {
        let setup = format!("chown 7:8 out; chmod {mode} out");
        let ran = replace(&setup, &format!("{privileges} {command}"), "stat -c '%u:%g %a'");
        assert_eq!(ran.text(), result, "{privileges} {command}");
        assert_eq!(ran.stderr.contains("is now yours"), result.starts_with("0:"));
    }
}

#[test]
#[ignore = "needs acl and attr"]
fn an_acl_is_kept_and_none_is_gained() {
    let acl = "setfacl --set u::rw,u:7:r,g::-,o::- out";
    let inherited = "chmod 640 out; setfacl -dm u:9:rw .";
    for command in [ENCRYPT, REKEY] {
        let kept = "user::rw- user:7:r-- group::--- mask::r-- other::---\n";
        assert_eq!(replace(acl, command, "getfacl -cn").text(), kept);
        assert_eq!(
            replace(inherited, command, "getfacl -cn").text(),
            "user::rw- group::r-- other::---\n"
        );
    }
    let attributes = "setfattr -n user.a -v 1 out; setfattr -n user.b -v 2 out";
    assert_eq!(replace(attributes, REKEY, "getfattr -d").text(), "# file: out user.a=1 user.b=2\n");
}

#[test]
#[ignore = "needs root, to give up its privileges"]
fn a_folder_that_cannot_be_read_or_reached_is_no_obstacle() {
    for (setup, closed) in
        [("chmod 300 .", "."), ("mkdir -p a/b; cp f* key other a/b; cd a/b; chmod 0 ..", "..")]
    {
        for named in ["", "FAULT_NAMED=1"] {
            let sandbox = Sandbox::with_file(100);
            let work = format!(
                "if ls {closed} &>/dev/null; then exit 1; fi
                {ENCRYPT} --sync; {ENCRYPT}; {REKEY}; aegisx keygen -o id
                aegisx decrypt -k other --rm out -o plain; aegisx encrypt -k key --rm plain --output-dir new
                aegisx decrypt -k key <new/plain.aegisx | cmp - f; test ! -e out -a ! -e plain"
            );
            let fault = sandbox.faulty("none");
            sandbox.ok(&format!("{fault} {setup}; {named} {UNPRIVILEGED} bash -ec '{work}'"));
        }
    }
}

/// The group and the mode that `f` has after `setup`, a mirror and a restore.
fn restored(setup: &str, privileges: &str) -> String {
    let script = format!(
        "umask 022; mkdir src to; echo secret >src/f; {setup}
        {privileges} aegisx encrypt -k key --preserve --recursive src --output-dir v
        {privileges} aegisx decrypt -k key --preserve --recursive v --output-dir to
        getfacl -cs to/f; stat -c '%g %a' to/f"
    );
    Sandbox::new().ok(&script).text().trim().to_owned()
}

#[test]
#[ignore = "needs root and acl"]
fn preserve_keeps_the_group_or_else_clears_its_bits() {
    let member = "setpriv --bounding-set -all --inh-caps -all --groups 8";
    for (mode, privileges, result) in [
        (640, "", "8 640"),
        (640, member, "8 640"),
        (640, UNPRIVILEGED, "0 600"),
        (664, UNPRIVILEGED, "0 644"),
        (604, UNPRIVILEGED, "0 600"),
    ] {
        assert_eq!(restored(&format!("chgrp 8 src/f; chmod {mode} src/f"), privileges), result);
    }
}

#[test]
#[ignore = "needs root and acl"]
fn preserve_never_turns_the_mask_of_an_acl_into_rights() {
    for (setup, result) in [
        ("chmod 600 src/f; setfacl -m u:7:rw src/f", "0 600"),
        ("chmod 640 src/f; setfacl -m u:7:rw src/f", "0 640"),
        // This ACL keeps one user out.
        ("chmod 644 src/f; setfacl -m u:7:- src/f", "0 600"),
        // Nor does the mode open an ACL that the restored file would inherit.
        ("chmod 640 src/f; setfacl -dm u:7:rw to", "0 640"),
    ] {
        assert_eq!(restored(setup, ""), result, "{setup}");
    }
}

#[test]
#[ignore = "needs root and acl"]
fn a_mirror_follows_a_new_group_or_acl_and_so_do_its_folders() {
    let sandbox = Sandbox::new();
    let night = "aegisx encrypt -q -k key --update --recursive src --output-dir v";
    let after = |change: &str| {
        let script =
            format!("umask 027; {change}; {night}; stat -c '%g %a' v/d v/d/f.aegisx | xargs");
        sandbox.ok(&script).text().trim().to_owned()
    };
    assert_eq!(after("mkdir -p src/d; echo >src/d/f"), "0 750 0 640");
    assert_eq!(after("chgrp 8 src/d src/d/f"), "8 750 8 640");
    assert_eq!(after("setfacl -m g::-,u:7:rwx src/d src/d/f"), "8 700 8 600");
}

#[test]
fn the_top_folder_that_a_restore_makes_stays_private() {
    let sandbox = Sandbox::new();
    // Such modes are what an object store gives back.
    sandbox.ok(
        "mkdir -p src/sub; echo >src/sub/f; aegisx encrypt -k key --recursive src --output-dir v
        chmod 755 v v/sub; chmod 644 v/sub/*; cp -a v w; mkdir -m 755 old",
    );
    for (arguments, names, modes) in [
        ("--recursive v --output-dir a", "a a/sub a/sub/f", "700 755 644\n"),
        ("--recursive v w --output-dir b", "b b/v", "700 755\n"),
        ("--recursive v w --output-dir old", "old old/v old/w old/v/sub", "755 700 700 755\n"),
        ("v/sub/f.aegisx --output-dir c/d", "c/d c/d/f", "700 644\n"),
    ] {
        let script = format!(
            "umask 022; aegisx decrypt -k key --preserve {arguments}; stat -c %a {names} | xargs"
        );
        assert_eq!(sandbox.ok(&script).text(), modes, "{arguments}");
    }
}

#[test]
fn a_key_is_private_before_it_is_written_to_a_redirection() {
    let sandbox = Sandbox::new();
    for redirection in [">id", "-o /dev/stdout >id", "-o /dev/fd/3 3>id"] {
        let fault = sandbox.faulty("write 1 run");
        let look = "FAULT_COMMAND='stat -c \"%a %s\" id >../seen'";
        sandbox.ok(&format!("umask 022; rm -f id; {fault} {look} aegisx keygen {redirection}"));
        assert_eq!(sandbox.read("../seen"), b"600 0\n");
    }
    assert_eq!(sandbox.ok("umask 022; aegisx keygen -y id >pub; stat -c %a pub").text(), "644\n");
}

#[test]
#[ignore = "needs root, to make another user's file"]
fn a_key_is_not_written_where_others_can_read_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(": >id; chown 7 id; chmod 666 id");
    sandbox.refuses(&format!("{UNPRIVILEGED} aegisx keygen >id"), 1, "others can read it");
}
