//! Archives of a backup that are deleted, cut, swapped, rotten or forged.

use crate::sandbox::*;

const FORMS: &[&str] = if cfg!(feature = "zstd") { &["", "-z"] } else { &[""] };

/// Four nights. Night 2 adds `d/two`, which night 4 no longer has, and night 3 adds `d/three`.
fn four_nights(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_source();
    let changes =
        ["", "head -c 99K /dev/urandom >d/two", "echo 3 >d/three", "rm d/two; echo 4 >d/a"];
    for (change, day) in changes.into_iter().zip(0..) {
        sandbox.back_up(&format!("{} {change}", sandbox.on_day(day)), flags);
    }
    sandbox
}

const SWAP: &str = r#"swap() { mv $1 x; mv $2 $1; mv x $2; }; swap"#;

#[test]
fn a_restore_gives_all_that_is_left_and_the_next_night_is_whole_again() {
    for flags in FORMS {
        let start = four_nights(flags);
        start.ok("cp -a v sound; cp -a $AEGISX_STATE_DIR state");
        for (mishap, hurt, hurt_without_key, lost) in [
            ("rm v/*/000001*", "nights 1, 2, 3, 4", true, &["d/big", "d/sub/b"][..]),
            ("rm v/*/000002*", "nights 2, 3", true, &[]),
            ("rm v/*/000003*", "nights 3, 4", true, &["d/three"]),
            ("truncate -s 200K v/*/000001*", "nights 1, 2, 3, 4", true, &["d/big", "d/sub/b"]),
            ("truncate -s 0 v/*/000003*", "nights 3, 4", true, &["d/three"]),
            (&format!("{SWAP} v/*/000002* v/*/000003*"), "nights 2, 3, 4", false, &["d/three"]),
        ] {
            start.ok(&format!(
                "rm -rf v out; cp -a sound v; cp -a state/. $AEGISX_STATE_DIR; {mishap}"
            ));
            start.refuses("aegisx verify -k key v", 4, &format!("the damage hurts {hurt}\n"));
            start.run("aegisx verify --no-key v").exits(if hurt_without_key { 4 } else { 0 });
            let restore = start.run("aegisx restore -k key v -C out").exits(if lost.is_empty() {
                0
            } else {
                4
            });
            for name in ["d/a", "d/big", "d/sub/b", "d/three"] {
                let restored = std::fs::read(start.path("out").join(name)).ok();
                assert!(
                    restored == (!lost.contains(&name)).then(|| start.read(name)),
                    "{mishap}: {name}"
                );
                assert_eq!(
                    restore.stderr.contains(&format!("{name} is lost")),
                    lost.contains(&name),
                    "{}",
                    restore.stderr
                );
            }
            assert_eq!(start.back_up("", flags)["full"], true, "{mishap}");
            start.ok("aegisx diff -k key v");
        }
    }
}

#[test]
fn an_older_night_never_passes_for_a_lost_one() {
    let sandbox = four_nights("--parity 1");
    sandbox.ok("cp -a v sound");
    let at_second = format!("--at {}", sandbox.history("v")[1]["time"]);
    for (mishap, at, message) in [
        ("rm v/*/000004*x", "", "night 4 is missing"),
        ("rm v/*/000002*", "--at 2", "night 2 is missing"),
        ("rm v/*/000002*", &at_second, "night 2 is missing"),
        ("rm v/*/*.parity; truncate -s -300 v/*/000004*", "", "truncated"),
        ("rm v/*/*.parity; cp v/*/000003* v/*/000004*", "", "holds night 3"),
        ("rm v/*/*.parity; aegisx pack -k key d -fo v/*/000004*", "", "no night of a backup"),
        (
            "rm v/*/*.parity; tar c d | aegisx encrypt -k key -fo v/*/000001*",
            "--at 1",
            "no sound index",
        ),
    ] {
        sandbox.ok(&format!("rm -rf v out; cp -a sound v; {mishap}"));
        sandbox.run(&format!("aegisx restore -k key v -C out {at}")).exits(4).says(message);
        sandbox.run("aegisx verify -k key v").exits(4);
    }
    sandbox.ok("rm -rf v; cp -a sound v; rm v/*/000001*");
    for check in ["verify --no-key --recursive v", "list -k key v", "diff --quick -k key v"] {
        sandbox.refuses(&format!("aegisx {check}"), 4, "missing");
    }
}

#[test]
fn parity_heals_an_earlier_archive() {
    for flags in FORMS {
        let sandbox = four_nights(&format!("--parity 5 {flags}"));
        let full = sandbox.history("v")[0]["file"].clone();
        sandbox.edit(full.as_str().unwrap(), full.as_str().unwrap(), |bytes| bytes[200_000] ^= 1);
        sandbox
            .run("aegisx restore -k key v -C out; diff -r d out/d")
            .exits(0)
            .says("help of its parity");
        sandbox.refuses("aegisx verify --no-key v", 4, "nights 1, 2, 3, 4");
        sandbox.run("aegisx repair --recursive v; aegisx verify -k key v").exits(0);
        assert_eq!(sandbox.back_up("", &format!("--parity 5 {flags}"))["full"], false);
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signer_is_required_of_every_archive_but_freshness_only_of_the_night() {
    let sandbox = Sandbox::with_source();
    let flags = "--signing-key id --label web1";
    sandbox
        .back_up(&format!("ssh-keygen -q -t ed25519 -N '' -f id; {}", sandbox.on_day(-3)), flags);
    sandbox.back_up("echo new >d/a", flags);
    let trust = "--signer id.pub --label web1 --max-age 1d";
    sandbox.ok(&format!(
        "aegisx verify --no-key {trust} v; aegisx restore -k key {trust} v -C out; diff -r d out/d"
    ));
    sandbox.refuses(&format!("aegisx restore -k key {trust} v --at 1 -C old"), 7, "old");
    sandbox.ok(&format!(
        "cp -a v swapped; cd swapped/*; for end in x x.sig; do {SWAP} 000001*$end 000002*$end; done"
    ));
    sandbox.refuses("aegisx verify --no-key --signer id.pub --label web1 swapped", 7, "wrong path");
    sandbox.run(&format!("aegisx backup -k key d gone --to v {flags}")).exits(1);
    sandbox.ok("ls v/*/*.incomplete.tar.aegisx.sig; rm v/*/000001*.sig");
    sandbox
        .run(&format!("aegisx restore -k key {trust} v --at 2 -C part"))
        .exits(7)
        .says("d/big is lost");
    assert_eq!(sandbox.tree("part"), ["d/a"]);
    assert_eq!(sandbox.back_up("", flags)["full"], true);
}
