//! Setuid, setgid, capabilities, and ACLs in the form that tar uses.

use super::privacy::AS_USER;
use crate::portable::Tar;
use crate::sandbox::*;

const MODES: &str = "(cd out/d; stat -c %n:%a * | xargs; getfattr -m capability *)";

fn with_system() -> Sandbox {
    let sandbox = Sandbox::new();
    // CAP_NET_RAW, permitted and effective.
    sandbox.ok("mkdir -p d/shared; echo >d/su; echo >d/wall; head -c 1M /dev/urandom >d/ping
        chown 12345:500 d/wall; chmod 4755 d/su; chmod 2755 d/wall; chmod 2775 d/shared; chmod 755 d d/ping
        setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 d/ping
        aegisx pack -k key d -o t.aegisx");
    sandbox
}

#[test]
#[ignore = "needs root and attr"]
fn root_gets_privileges_only_on_request_and_is_told_of_each_that_is_dropped() {
    let sandbox = with_system();
    let plain = "ping:755 shared:2775 su:755 wall:755\n";
    let ran = sandbox.unpack("").run().exits(1).never_says("shared").says("--same-permissions");
    ran.says("d/su: dropped setuid")
        .says("d/wall: dropped setgid")
        .says("d/ping: dropped capabilities");
    assert_eq!(sandbox.ok(MODES).text(), plain);

    sandbox.unpack("-f --same-permissions").ok();
    assert!(sandbox.ok(MODES).text().starts_with("ping:755 shared:2775 su:4755 wall:2755\n"));
    sandbox.ok(
        "mkdir gnu; aegisx decrypt -k key <t.aegisx | tar -xp --xattrs --xattrs-include '*' -C gnu
        tar -c --xattrs d | aegisx encrypt -k key | aegisx unpack -k key --same-permissions -C back
        capabilities() { getfattr --only-values -n security.capability $1/d/ping; }
        for dir in out gnu back; do cmp <(capabilities .) <(capabilities $dir); done",
    );

    sandbox.unpack("-f --no-same-permissions").ok();
    assert_eq!(sandbox.ok(MODES).text(), plain);
}

#[test]
#[ignore = "needs root"]
fn root_gets_every_name_however_many_there_are() {
    let tar =
        (0..40).fold(Tar::default(), |tar, it| tar.entry(b'0', &format!("s{it}"), 0o4755, ""));
    let ran = Sandbox::new().seal(tar.end()).unpack("").run().exits(1);
    assert_eq!(ran.stderr.matches(": dropped setuid\n").count(), 40);
}

#[test]
#[ignore = "needs root and attr"]
fn a_program_never_gets_the_rights_of_the_user_who_restores_it() {
    let sandbox = with_system();
    let ran = sandbox.run(&format!("{AS_USER} as 500 -C out; {MODES}")).exits(0);
    assert_eq!(ran.text(), "ping:755 shared:2755 su:755 wall:755\n");
    ran.says("warning: t.aegisx: dropped setuid, setgid or capabilities from 3 members");

    let ran = sandbox.run(&format!("{AS_USER} as 500 -fC out --same-permissions")).exits(1);
    ran.says("d/su: restored without its setuid").says("d/ping: restored without its capabilities");
    assert_eq!(sandbox.ok(MODES).text(), "ping:755 shared:2755 su:755 wall:2755\n");
}

/// The user `daemon` and the group `root` have names, which tar stores, and 4242 has none.
const ACLS: &str = "mkdir -p d/shared d/plain; echo >d/a; echo >d/b; chmod 640 d/a d/b
    setfacl -m u:daemon:rw,u:4242:r,g:root:rwx d/a; setfacl -m u:4242:rwx,m::r d/b
    setfacl -m g:4242:rwx d/shared; setfacl -dm u:daemon:rx d/shared; setfacl -dm o::- d/plain
    acls() { (cd $1; find d | sort | xargs getfacl -n); }; same() { diff <(acls .) <(acls $1) >&2; };";

#[test]
#[ignore = "needs acl and bsdtar"]
fn gnu_tar_and_bsdtar_restore_our_acls() {
    Sandbox::new().ok(&format!(
        "{ACLS} aegisx pack -k key d; aegisx decrypt -k key d.tar.aegisx
        for tar in tar bsdtar; do mkdir $tar; $tar -xpf d.tar --acls -C $tar; same $tar; done"
    ));
}

#[test]
#[ignore = "needs acl and bsdtar"]
fn we_restore_the_acls_of_gnu_tar_and_bsdtar() {
    Sandbox::new().ok(&format!(
        "{ACLS} for tar in tar 'tar --xattrs' 'bsdtar --format pax'; do rm -rf out
            $tar -cf - --acls d | aegisx encrypt -k key | aegisx unpack -k key -C out; same out
        done"
    ));
}

#[test]
fn an_acl_that_cannot_be_understood_is_named_and_lets_nobody_in() {
    let sandbox = Sandbox::new();
    let acl = "user::rw-\nuser:no\\040such\\040user:rw-\ngroup::r--\nmask::rw-\nother::---\n";
    let tar = Tar::default().pax(&[("SCHILY.acl.access", acl)]).entry(b'0', "a", 0o660, "x");
    let tar = tar.pax(&[("SCHILY.acl.access", "user:9:maybe")]).entry(b'0', "b", 0o664, "x");
    let tar = tar.pax(&[("SCHILY.acl.default", acl)]).folder("c");
    let ran = sandbox.seal(tar.end()).unpack("").run().exits(1);
    ran.says("a: restored without its ACL: it names a user or a group that this host does not")
        .says("b: restored without its ACL")
        .says("c: restored without its default ACL");
    assert_eq!(sandbox.ok("stat -c %a out/a out/b").text(), "640\n600\n");
}
