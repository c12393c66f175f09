//! Archives that lack a file, or would hold none, never pass for a backup.

use super::UNPRIVILEGED;
use crate::sandbox::*;

const PACK: &str = "aegisx pack -k key -f --signing-key web1 --parity 5 -o w.tar.aegisx";

fn with_good_archive() -> Sandbox {
    let sandbox = Sandbox::with_signed_file(1);
    sandbox.ok(&format!(
        "mkdir etc srv; seq 50000 >etc/a; echo b >srv/b
        {PACK} etc srv; cksum w.* >sums"
    ));
    sandbox
}

#[test]
fn an_incomplete_archive_replaces_nothing_and_is_not_signed() {
    let sandbox = with_good_archive();
    for (script, name) in [
        (format!("{PACK} etc gone"), "w.incomplete"),
        (format!("printf 'etc\\ngone\\n' | {PACK} --files-from -"), "w.incomplete-2"),
        (format!("chmod 0 srv/b; {UNPRIVILEGED} {PACK} etc srv"), "w.incomplete-3"),
        (format!("chmod 0 srv; {UNPRIVILEGED} {PACK} etc srv"), "w.incomplete-4"),
    ] {
        let name = format!("{name}.tar.aegisx");
        sandbox.run(&script).exits(1).says("not packed").says(&name);
        sandbox.ok(&format!(
            "cksum w.tar.* | cmp - sums; [[ -f {name}.parity && ! -e {name}.sig ]]
            aegisx unpack -k key {name} -fC out etc; diff -r etc out/etc"
        ));
    }
    sandbox.ok("chmod 700 srv");
}

#[test]
fn an_incomplete_stream_does_not_verify_and_can_be_salvaged() {
    let sandbox = with_good_archive();
    for output in ["-o - >t", "-o - | cat >t", "-o /dev/stdout | cat >t"] {
        sandbox.run(&format!("aegisx pack -k key etc gone {output}")).exits(1).says("unfinished");
        sandbox.run("aegisx verify -k key t").exits(4);
        sandbox.run("aegisx unpack -k key t -fC out").exits(4);
        sandbox.run("aegisx decrypt -k key --salvage t -fo t.tar").exits(0);
        sandbox.ok("tar xOf t.tar etc/a | cmp - etc/a");
    }
}

#[test]
fn an_archive_with_no_file_is_refused() {
    let sandbox = with_good_archive();
    sandbox.ok("mkdir -p hollow/sub/sub; ln -s etc link; ln -s srv link2");
    for paths in [
        "hollow",
        "hollow gone",
        "etc srv --exclude a --exclude b",
        "link link2",
        "--files-from <(echo hollow)",
    ] {
        sandbox.refuses(&format!("{PACK} {paths}"), 1, "the old archive stays");
        sandbox.refuses(&format!("aegisx pack -k key {paths} -o new"), 1, "no file to pack");
        sandbox.refuses(&format!("aegisx pack {paths} --dry-run"), 1, "no file to pack");
    }
    sandbox.refuses(&format!("{PACK} --files-from /dev/null"), 1, "nothing to pack");
    sandbox.run("aegisx pack -k key hollow -o - | cat >t").exits(1);
    sandbox.run("aegisx list -k key t").exits(4);
}

#[test]
fn its_own_earlier_archives_are_no_content() {
    let sandbox = Sandbox::new();
    let pack = "cd d; aegisx pack -k ../key -f --parity 5 -o d.tar.aegisx .";
    sandbox.ok(&format!("mkdir d; echo a >d/a; {pack}"));
    sandbox.run(&format!("{pack} gone")).exits(1).says("d.incomplete.tar.aegisx");
    assert_eq!(
        sandbox.ok(&format!("{pack}; aegisx list -k ../key d.tar.aegisx")).text(),
        "./\na\n"
    );
    sandbox.ok("mv d/a d/.aegisx-7fffffff00000000.tmp");
    let before = sandbox.read("d/d.tar.aegisx");
    sandbox.run(pack).exits(1).says("the old archive stays");
    assert!(sandbox.read("d/d.tar.aegisx") == before);
}
