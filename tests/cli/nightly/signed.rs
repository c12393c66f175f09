//! A mirror's signatures cover the paths of its files.

use super::*;

const MOVE: &str = "move() { mv v/$1.aegisx v/$2.aegisx; mv v/$1.aegisx.sig v/$2.aegisx.sig; }";
const VERIFY: &str = "aegisx verify -q --no-key --signer id.pub";

/// `sign` signs a mirror as `--signing-key` does.
fn signed_mirrors() -> [Sandbox; 2] {
    [
        format!("{NIGHT} --signing-key id"),
        format!("{NIGHT}; aegisx sign -q --signing-key id --recursive v"),
    ]
    .map(|night| {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!(
            r"ssh-keygen -q -t ed25519 -N '' -f id; mkdir -p top/{{one,two}}
            for name in a b one/a two/a; do echo $name >top/$name; done
            echo >top/$'odd \n\xff\\'; {night}; {VERIFY} --recursive v"
        ));
        sandbox
    })
}

#[test]
#[ignore = "needs ssh-keygen"]
fn files_that_swap_names_fail() {
    for sandbox in signed_mirrors() {
        for (one, other) in [("a", "b"), ("one/a", "two/a"), ("a", "one/a")] {
            let swap = format!("{MOVE}; move {one} x; move {other} {one}; move x {other}");
            sandbox.ok(&swap);
            for name in [one, other] {
                let decrypt =
                    format!("aegisx decrypt -k key --signer id.pub v/{name}.aegisx -o out");
                sandbox.refuses(&decrypt, 7, "wrong path");
            }
            sandbox.ok(&format!("{swap}; {VERIFY} --recursive v"));
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn so_does_a_file_that_is_moved_down_or_linked_with_the_record_removed() {
    let [sandbox, linked] = signed_mirrors();
    sandbox.ok(&format!("{MOVE}; move a one/a; rm -r v/.aegisx-mirror"));
    sandbox.refuses(&format!("{VERIFY} --recursive v"), 7, "wrong path");
    linked.ok("ln -sf b.aegisx v/a.aegisx; ln -sf b.aegisx.sig v/a.aegisx.sig");
    linked.refuses(&format!("{VERIFY} v/a.aegisx"), 7, "signed as b.aegisx");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn and_one_from_another_mirror_of_the_same_signer() {
    let [sandbox, _] = signed_mirrors();
    sandbox
        .ok(&format!("{} --signing-key id; cp w/b.aegisx* v", NIGHT.replace("-dir v", "-dir w")));
    sandbox.refuses(&format!("{VERIFY} v/b.aegisx"), 7, "wrong path");
    sandbox.ok("rm -r v/.aegisx-mirror");
    sandbox.refuses(&format!("{VERIFY} --recursive v"), 7, "wrong path");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn copies_parts_pipes_and_rekeyed_files_pass() {
    let [sandbox, _] = signed_mirrors();
    sandbox.ok(&format!(
        "mkdir -p dated/{{1,2}} part; cp -a v/. dated/1; cp -a v/* dated/2; cp -a v/one part
        {VERIFY} --recursive dated part; {VERIFY} v/one/../two/a.aegisx
        (cd v/one; aegisx verify -q --no-key --signer ../../id.pub a.aegisx)
        {VERIFY} --signature v/one/a.aegisx.sig <v/one/a.aegisx
        aegisx rekey -q --reencrypt -k key --new-key key --signer id.pub --signing-key id --recursive v
        {VERIFY} --recursive v; grep -qx 'path: one/a.aegisx' v/one/a.aegisx.sig
        sed '/^-----BEGIN/,$d' v/a.aegisx.sig | ssh-keygen -q -Y check-novalidate -n aegisx -s <(sed -n '/^-----BEGIN/,$p' v/a.aegisx.sig)"
    ));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_archive_beside_a_mirror_may_still_be_renamed() {
    let [sandbox, _] = signed_mirrors();
    sandbox.ok(&format!(
        "{MOVE}; aegisx pack -k key top -o v/new.aegisx; aegisx sign -q --signing-key id v/new.aegisx
        move new old; {VERIFY} v/old.aegisx"
    ));
}
