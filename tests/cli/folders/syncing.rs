//! What `unpack` has restored is on the disk when it exits 0.

use crate::sandbox::*;

/// The calls that name or sync something, in order.
fn calls(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let traced = sandbox.ok(&format!(
        "strace -qqfzo ../calls -e trace=fsync,syncfs,linkat,?renameat,renameat2 \
            aegisx unpack -k key t.aegisx -j1 -C out {flags}
        grep -oE 'fsync|syncfs|link|rename' ../calls || true"
    ));
    traced.text().lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs strace"]
fn a_file_is_synced_and_then_its_folders() {
    let sandbox = Sandbox::new();
    sandbox.ok("echo >a; aegisx pack -k key a -o t.aegisx");
    for flags in ["", "--sync"] {
        // The first is for the name of the new top folder.
        assert_eq!(calls(&sandbox, flags), ["fsync", "fsync", "link", "fsync"]);
        sandbox.ok("rm -r out");
    }
    assert_eq!(calls(&sandbox, "--no-sync"), ["link"]);
    assert_eq!(calls(&sandbox, "--no-sync -f"), ["fsync", "link", "rename", "fsync"]);
}

#[test]
#[ignore = "needs strace"]
fn many_files_share_one_sync_where_the_file_system_allows() {
    let sandbox = Sandbox::new();
    let system = sandbox.ok("mkdir -p d/{1..50}; touch d/{1..50}/{a,b,c}
        aegisx pack -k key d -o t.aegisx; stat -fc %T .");
    let calls = calls(&sandbox, "");
    let syncs = calls.iter().filter(|call| call.contains("sync")).count();
    if ["ext2/ext3", "xfs", "btrfs"].contains(&system.text().trim()) {
        assert!(syncs < 10 && calls.last().unwrap() == "syncfs", "{calls:?}");
    } else {
        assert!(syncs > 200 && calls.last().unwrap() == "fsync", "{calls:?}");
    }
}

#[test]
fn a_failed_sync_never_exits_0() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir d; touch d/{1..12}; aegisx pack -k key d -o t.aegisx");
    let unpack = "rm -rf out; aegisx unpack -k key t.aegisx -C out";
    sandbox.at_every("sync", "fail", unpack, |ran| drop(ran.exits(1).says("Input/output error")));
}
