//! A restore lets in nobody whom the packed tree kept out, and leaves no plaintext behind.

use crate::portable::Tar;
use crate::sandbox::*;

/// `as GROUPS ARGUMENTS…` unpacks t.aegisx as a user whose own group is 500.
pub(super) const AS_USER: &str = r#"chmod 777 . ..; chmod 644 key t.aegisx; cp $AEGISX_BINARY ../copy
    as() { setpriv --reuid 12345 --regid 500 --groups $1 ${TEST_RUNNER:-} ../copy unpack -k key t.aegisx "${@:2}"; };"#;

#[test]
#[ignore = "needs root"]
fn a_member_keeps_its_group_or_loses_the_rights_that_depend_on_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "mkdir -m 750 d; for mode in 604 640 644 664; do install -m $mode /dev/null d/$mode; done
        head -c 1M /dev/zero >d/large; mkfifo d/pipe; chmod 660 d/large d/pipe
        chown -R 12345:54321 d; aegisx pack -k key d -o t.aegisx",
    );
    let modes = "stat -c %a:%g out/d out/d/* | xargs";
    assert_eq!(
        sandbox.ok(&format!("{AS_USER} as 54321 -C out; {modes}")).text(),
        "750:54321 604:54321 640:54321 644:54321 664:54321 660:54321 660:54321\n"
    );
    let ran = sandbox.run(&format!("{AS_USER} rm -r out; as 500 -C out; {modes}")).exits(0);
    assert_eq!(ran.text(), "700:500 600:500 600:500 644:500 644:500 600:500 600:500\n");
    ran.says("dropped the group, and the rights that depend on it, from 6 members");
}

#[test]
#[ignore = "needs root"]
fn a_group_goes_by_its_name_where_hosts_number_it_differently() {
    let ran = Sandbox::new().run(&format!(
        r#"install -m 640 -g 700 /dev/null f; echo hr:x:700: >groups
        unshare -m bash -euc 'mount --bind groups /etc/group; aegisx pack -k key f -o t.aegisx
            {AS_USER}
            printf "users:x:700:\nhr:x:800:\n" >groups; as 700,800 -C renumbered
            echo users:x:700: >groups; as 700 -C taken; aegisx unpack -k key t.aegisx -C root'
        stat -c %a:%g renumbered/f taken/f root/f | xargs"#
    ));
    assert_eq!(ran.exits(0).text(), "640:800 600:500 640:700\n");
}

#[test]
#[ignore = "needs root and acl"]
fn the_mask_of_an_acl_never_becomes_the_rights_of_a_group() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -m 700 d; install -m 600 /dev/null d/a; install -m 644 /dev/null d/b
        setfacl -m u:9:rwx d d/a; setfacl -m u:9:- d/b; install -m 640 /dev/null d/c; setfacl -m u:9:r d/c
        chgrp -R 54321 d; aegisx pack -k key d -o t.aegisx; mkdir plain");
    // This file system has no ACLs.
    let ran = sandbox.run(
        "unshare -m bash -euc 'mount -t ramfs none plain
        aegisx unpack -k key t.aegisx -C plain || stat -c %a plain/d plain/d/* | xargs'",
    );
    assert_eq!(ran.says("d/a: restored without its ACL").text(), "700 600 600 640\n");
    let ran = sandbox.run(&format!("{AS_USER} as 500 -C out; getfacl -cn out/d/c | xargs"));
    assert_eq!(ran.exits(0).text(), "user::rw- user:9:r-- group::--- mask::r-- other::---\n");
}

#[test]
fn whom_an_acl_that_is_dropped_kept_out_stays_out() {
    let sandbox = Sandbox::new();
    let acl = "user::rw-,user:bob:---,group::r--,mask::r--,other::r--";
    let tar = Tar::default().pax(&[("SCHILY.acl.access", acl)]).file("text", "x");
    let tar = tar.pax(&[("SCHILY.xattr.system.posix_acl_access", "bad")]).file("bad", "x");
    sandbox.seal(tar.end()).unpack("").run().exits(1).says("bad: restored without its ACL");
    assert_eq!(sandbox.ok("stat -c %a out/text out/bad").text(), "600\n600\n");
}

#[test]
fn members_of_a_private_folder_stay_private_in_an_open_one() {
    let sandbox = Sandbox::new();
    sandbox.ok("umask 22; mkdir -p d/{new,old} out/d/old; touch d/a d/{new,old}/b; chmod 700 d
        aegisx pack -k key d -o t.aegisx");
    sandbox.unpack("").run().exits(0).says("made 3 members private");
    let modes = "cd out; stat -c %a d d/a d/new d/new/b d/old d/old/b | xargs";
    assert_eq!(sandbox.ok(modes).text(), "755 600 700 644 755 600\n");
    sandbox.unpack("-f").ok();
    assert_eq!(sandbox.ok(modes).text(), "700 644 755 644 755 644\n");
}

#[test]
#[ignore = "needs strace"]
fn the_next_run_removes_the_plaintext_that_a_killed_one_has_left() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().folder("d").file("d/a", "secret").end()).unpack("").ok();
    let renames = "?rename,?renameat,renameat2";
    let killed = sandbox.run(&format!(
        "strace -qqfo ../calls -e inject={renames}:signal=KILL aegisx unpack -k key t.aegisx -fC out"
    ));
    killed.exits(137);
    assert_eq!(sandbox.ok("cat out/d/.aegisx-*").text(), "secret");
    sandbox.unpack("-f").ok();
    assert_eq!(sandbox.files_in("out"), ["d/a"]);
}

#[test]
fn the_file_of_a_run_that_is_alive_stays() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().folder("d").file("d/a", "x").end());
    // One has a process here, and one only a lock, as that of a run in another container does.
    let left = sandbox.ok("mkdir -p out/d; cd out; own=$(printf %08x $$)
        touch {.,d}/.aegisx-{${own},7ffffffe,7fffffff}00000000.tmp d/.aegisx-mine.tmp
        flock d/.aegisx-7ffffffe00000000.tmp aegisx unpack -k ../key ../t.aegisx
        find . -name '.aegisx-*' | sed s/$own/own/ | LC_ALL=C sort | xargs");
    assert_eq!(
        left.text(),
        "./.aegisx-own00000000.tmp ./d/.aegisx-7ffffffe00000000.tmp ./d/.aegisx-mine.tmp \
         ./d/.aegisx-own00000000.tmp\n"
    );
}
