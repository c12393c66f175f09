//! What reaches the disk before a command ends, and in which order.

use crate::sandbox::*;

/// The syncs, new names and removals of `command`, each with the last part of its path.
fn steps(sandbox: &Sandbox, command: &str) -> String {
    let calls = "fsync,syncfs,linkat,unlink,unlinkat,rmdir";
    sandbox.run(&format!("strace -qqfyzo ../calls -e trace={calls} {command}")).exits(0);
    let log = String::from_utf8(sandbox.read("../calls")).unwrap();
    let step = |line: &str| {
        let (call, arguments) = line.split_whitespace().nth(1)?.split_once('(')?;
        Some(match call {
            "fsync" if line.contains("(deleted)") => "sync:new".to_owned(),
            "fsync" => {
                format!("sync:{}", arguments.rsplit('/').next()?.trim_end_matches(['>', ')']))
            }
            "linkat" => "name".to_owned(),
            "syncfs" => call.to_owned(),
            _ => "remove".to_owned(),
        })
    };
    let is_bookkeeping = |line: &&str| line.contains(".lock\"") || line.contains("/destinations");
    log.lines().filter(|line| !is_bookkeeping(line)).filter_map(step).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs strace"]
fn every_regular_output_is_synced_before_it_takes_its_name() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("ssh-keygen -qt ed25519 -N '' -f id");
    for (command, output) in [
        ("encrypt -k key f -o out", "out"),
        ("decrypt -k key f.aegisx -o out", "out"),
        ("pack -k key f -o out", "out"),
        ("protect f.aegisx", "f.aegisx.parity"),
        ("sign --signing-key id f.aegisx", "f.aegisx.sig"),
    ] {
        let expected = format!("sync:new name sync:{output} sync:work");
        assert_eq!(steps(&sandbox, &format!("aegisx {command}")), expected);
        sandbox.ok(&format!("rm {output}"));
        assert_eq!(steps(&sandbox, &format!("aegisx {command} --no-sync")), "name");
        // Without a sync, a power cut could leave neither the old file nor the new one.
        let replacing = steps(&sandbox, &format!("aegisx {command} --no-sync -f"));
        assert!(replacing.starts_with("sync:new name"), "{command}: {replacing}");
        sandbox.ok(&format!("rm {output}"));
    }
}

#[test]
#[ignore = "needs strace"]
fn stdout_is_synced_if_it_is_a_regular_file() {
    let sandbox = Sandbox::with_file(100);
    for command in ["encrypt -k key <f", "decrypt -k key <f.aegisx", "filter -k key <f"] {
        assert_eq!(steps(&sandbox, &format!("aegisx {command} >out")), "sync:out sync:work");
        assert_eq!(steps(&sandbox, &format!("aegisx {command} --no-sync >out")), "");
        assert_eq!(steps(&sandbox, &format!("aegisx {command} | cat >out")), "");
    }
}

#[test]
#[ignore = "needs strace"]
fn deletions_are_synced() {
    let sandbox = Sandbox::new();
    let mirror = "aegisx encrypt -k key --update --delete --recursive src --output-dir v";
    sandbox.ok(&format!(
        "mkdir -p src/sub; echo | tee src/a src/sub/b src/sub/c; {mirror}; rm src/sub/c"
    ));
    assert_eq!(
        steps(&sandbox, mirror),
        "remove sync:sub sync:new name sync:record sync:.aegisx-mirror"
    );
    let removal = steps(&sandbox, "aegisx encrypt -k key --no-sync --rm src/a -o out");
    assert_eq!(removal, "sync:new name sync:out sync:work remove sync:src");
}

#[test]
#[ignore = "needs strace"]
fn many_small_files_and_their_folders_share_a_few_syncs() {
    let sandbox = Sandbox::new();
    sandbox.ok("for n in {1..40}; do mkdir -p src/$n; echo >src/$n/f; done");
    let steps = steps(&sandbox, "aegisx encrypt -j1 -k key --recursive src --output-dir v");
    assert_eq!(steps, format!("sync:work sync:v syncfs {}syncfs", "name ".repeat(40)));
}

#[test]
fn a_sync_that_fails_is_an_error_by_default() {
    let sandbox = Sandbox::with_file(100);
    for command in ["encrypt -k key f -o out", "decrypt -k key <f.aegisx >out"] {
        sandbox.at_every("sync", "fail", &format!("rm -f out; aegisx {command}"), |ran| {
            ran.exits(1).says("could not be synced");
        });
    }
}
