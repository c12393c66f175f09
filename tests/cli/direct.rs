//! Direct I/O, and syncs in groups. Every guarantee of the plain path holds on both.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use crate::sandbox::*;

const MIB: usize = 1 << 20;
const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage/enabled";

impl Sandbox {
    fn has_direct_io(&self) -> bool {
        File::options().read(true).custom_flags(libc::O_DIRECT).open(self.path("key")).is_ok()
    }

    /// Whether it is ext4 with room to spare, where aegisx chooses the fast ways by itself.
    fn is_roomy_ext4(&self) -> bool {
        let system = rustix::fs::statfs(self.path("")).unwrap();
        system.f_type == 0xef53 && system.f_bavail * system.f_bsize as u64 > 4 << 30
    }

    fn gains_from_direct_io(&self) -> bool {
        rustix::fs::statfs(self.path("")).unwrap().f_type == 0xef53
            && std::fs::read_to_string(HUGE_PAGES).is_ok_and(|modes| !modes.contains("[never]"))
    }

    /// Runs `script`, and says whether it made any direct `call`.
    fn goes_direct(&self, call: &str, script: &str) -> bool {
        self.ok(&format!("{} {script}", self.faulty(&format!("direct-{call} 1 none"))));
        self.struck()
    }
}

#[test]
fn odd_sizes_and_unaligned_headers_give_the_same_bytes() {
    let sandbox = Sandbox::new();
    // With its framing, the last of these is exactly one direct write.
    for len in [0, 1, 4096, 2 * MIB - 1, 2 * MIB, 5 * MIB + 4097, 2 * MIB - 2 * 167 - 16 - 32 * 32]
    {
        sandbox.write("f", data(len)).ok("
            aegisx encrypt -k key --io direct f -fo x; aegisx decrypt -k key --io cached <x | cmp - f
            aegisx decrypt -k key --io direct x -fo out; cmp out f; aegisx verify -k key --io direct <x");
    }
    sandbox.write("f", [data(2 * MIB + 3), vec![0; MIB]].concat());
    for flags in ["--pad", "--armor", "--segment-size 4K", "--segment-size 2M -j1"] {
        sandbox.ok(&format!(
            "export AEGISX_IO=direct; aegisx encrypt -k key {flags} f -fo x; cat f | aegisx encrypt -k key {flags} -fo y
            aegisx rekey -q -k key --add --new-key other y
            for file in x y; do aegisx decrypt -k key $file -fo out; cmp out f; done
            aegisx decrypt -k key --offset 70001 --length 2M x -fo out; cmp -n 2M -i 0:70001 out f"
        ));
    }
    for call in ["read", "write"] {
        let encrypt = "aegisx encrypt -k key f -fo x --io";
        assert_eq!(
            sandbox.goes_direct(call, &format!("{encrypt} direct")),
            sandbox.has_direct_io()
        );
        assert!(!sandbox.goes_direct(call, &format!("AEGISX_IO=direct {encrypt} cached")));
    }
    sandbox.refuses("AEGISX_IO=fast aegisx verify -k key x", 2, "AEGISX_IO: expected auto");
}

const JOBS: [&str; 2] = ["encrypt f", "decrypt f.aegisx"];

fn assert_output_is_right(sandbox: &Sandbox, job: &str) {
    sandbox.ok(if job == JOBS[0] { "aegisx decrypt -k key <out | cmp - f" } else { "cmp out f" });
}

#[test]
fn a_failed_read_or_write_leaves_the_old_output() {
    let sandbox = Sandbox::with_file(PARALLEL + 5);
    for job in JOBS {
        for (call, message) in [("read", "Input/output error"), ("write", "No space left")] {
            let before = sandbox.write("out", "old").snapshot();
            let script = format!("aegisx {job} -k key --io direct -fo out");
            sandbox.at_every(call, "fail", &script, |ran| {
                ran.exits(1).says(message);
                assert!(sandbox.snapshot() == before);
            });
        }
    }
}

#[test]
fn what_is_refused_or_cut_short_is_done_another_way() {
    let sandbox = Sandbox::with_file(PARALLEL + 5);
    let faults =
        ["read 0 short", "write 0 short", "thread 0 fail", "thread 3 fail", "alloc 2 fail"];
    let refusals =
        ["read 0", "read 2", "write 0", "write 2"].map(|at| format!("direct-{at} invalid"));
    for job in JOBS {
        for fault in faults.into_iter().chain(refusals.iter().map(String::as_str)) {
            let ran = sandbox.run(&format!(
                "rm -f out; {} aegisx {job} -k key --io direct -o out",
                sandbox.faulty(fault)
            ));
            assert!(sandbox.struck() || !sandbox.has_direct_io(), "{fault}");
            if fault.starts_with("alloc") && ran.code() != 0 {
                ran.exits(1).says("out of memory");
            } else {
                assert_eq!(ran.exits(0).stderr, "");
                assert_output_is_right(&sandbox, job);
            }
        }
    }
}

#[test]
fn damage_bad_sectors_and_shrinking_are_still_found() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.edit("f.aegisx", "bad", |file| file[167 + 70 * (SEGMENT + 32) + 9] ^= 1);
    let ran = sandbox.run("aegisx decrypt -k key --io direct <bad").exits(4).says("segment 70");
    assert!(ran.stdout == data(70 * SEGMENT));
    let unreadable = format!(
        "{} FAULT_SECTOR=163840 aegisx verify -k key --io direct --json f.aegisx",
        sandbox.faulty("none")
    );
    assert_eq!(sandbox.run(&unreadable).exits(1).json()["damaged"][0]["offset"], 2 * SEGMENT);
    let shrink = format!("{} FAULT_COMMAND='truncate -s 1000001 f'", sandbox.faulty("read 3 run"));
    sandbox.ok(&format!("{shrink} aegisx encrypt -k key --io direct f -o out"));
    assert!(sandbox.decrypt("-k key", "out") == data(1_000_001));
}

#[test]
fn one_wrong_tag_among_several_releases_nothing_of_its_segment() {
    let len = 33 * SEGMENT + 5;
    let sandbox = Sandbox::with_file(len);
    // These two go through the cipher together, at the end of the first direct batch.
    for bad in [26, 27] {
        sandbox.edit("f.aegisx", "bad", |file| file[167 + (bad + 1) * (SEGMENT + 32) - 1] ^= 1);
        for decrypt in ["aegisx decrypt -k key --io direct <bad", "cat bad | aegisx decrypt -k key"]
        {
            let ran = sandbox.run(decrypt).exits(4).says(&format!("segment {bad}"));
            assert!(ran.stdout == data(bad * SEGMENT), "{decrypt}");
        }
        let mut expected = data(len);
        expected[bad * SEGMENT..][..SEGMENT].fill(0);
        let ran = sandbox.run("aegisx decrypt -k key --io direct --salvage bad -o -").exits(6);
        assert!(ran.stdout == expected);
    }
}

#[test]
fn parity_that_is_read_back_directly_is_the_same() {
    let sandbox = Sandbox::new();
    sandbox.write("f", data(2 * MIB + 5)).ok("
        aegisx encrypt -k key --io direct --parity 5 f; cp f.aegisx again.aegisx
        aegisx protect -q --io cached --parity 5 again.aegisx; cmp f.aegisx.parity again.aegisx.parity");
}

#[test]
fn auto_goes_around_the_cache_only_for_what_is_large_and_uncached_or_synced() {
    let sandbox = Sandbox::new();
    sandbox.ok("head -c 33M /dev/zero >f; head -c 31M f >small; sync f small");
    let gains = sandbox.gains_from_direct_io();
    let evict = "for file in f small; do dd if=$file iflag=nocache count=0 status=none; done";
    // An emulator may lack the call that asks the cache.
    let can_ask = gains && std::env::var_os("TEST_RUNNER").is_none();
    for (before, flags, call, expected) in [
        ("cat f >/dev/null", "f --sync", "read", false),
        ("cat f >/dev/null", "f --no-sync", "write", false),
        ("cat f >/dev/null", "f", "write", gains),
        (evict, "small --sync", "write", false),
        (evict, "f --sync -j2", "write", false),
    ]
    .into_iter()
    .chain(
        ["read", "write"]
            .map(|call| (evict, "f --no-sync", call, true))
            .into_iter()
            .filter(|_| can_ask),
    ) {
        let script = format!("{before}; rm -f x; aegisx encrypt -k key {flags} -o x");
        assert_eq!(sandbox.goes_direct(call, &script), expected, "{script}: {call}");
    }
    sandbox.ok("cat f | aegisx encrypt -k key --sync -fo x; aegisx decrypt -k key <x | cmp - f");
}

#[test]
#[ignore = "needs root"]
fn auto_keeps_to_the_cache_without_huge_pages() {
    let sandbox = Sandbox::new();
    sandbox.ok("head -c 33M /dev/zero >f; echo 'always madvise [never]' >modes");
    let with = |flags: &str| {
        let encrypt = format!("aegisx encrypt -k key --sync f -fo x {flags}");
        let script = format!("unshare -m bash -c 'mount --bind modes {HUGE_PAGES} && {encrypt}'");
        sandbox.goes_direct("write", &script)
    };
    assert!(!with(""));
    assert_eq!(with("--io direct"), sandbox.has_direct_io());
}

/// `tree` has 40 files, and `vault` an older output for each.
fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir originals old; for n in {1..40}; do echo new $n >originals/$n; echo old >old/$n.aegisx; done");
    sandbox
}

const RESET: &str = "rm -rf tree vault back; cp -r originals tree; cp -r old vault";
const MOVE: &str = "aegisx encrypt -k key -j1 -f --rm --recursive tree --output-dir vault";

#[test]
fn nothing_is_replaced_or_removed_before_the_sync_that_covers_it() {
    let sandbox = with_tree();
    sandbox.run(&format!("{RESET}; {} exec {MOVE}", sandbox.faulty("sync 1 kill"))).exits(137);
    sandbox.ok("diff -r old vault; diff -r originals tree");
    sandbox.run(&format!("{RESET}; {} exec {MOVE}", sandbox.faulty("sync 2 kill"))).exits(137);
    sandbox.ok("diff -r originals tree");
    sandbox
        .run(&format!("{RESET}; {} {MOVE}", sandbox.faulty("sync 0 fail")))
        .exits(1)
        .says("40 of 40");
    sandbox.ok("diff -r old vault; diff -r originals tree");

    let moved = "rmdir tree; aegisx decrypt -k key --recursive vault --output-dir back; diff -r originals back";
    sandbox.ok(&format!("{RESET}; ({} {MOVE}); {moved}", sandbox.faulty("sync 4 none")));
    assert_eq!(
        sandbox.struck(),
        !sandbox.is_roomy_ext4(),
        "two syncs serve them all, and one the removals"
    );
    for (limit, mode) in [(40, "auto"), (140, "direct")] {
        sandbox.ok(&format!("{RESET}; (ulimit -n {limit}; {MOVE} --io {mode}); {moved}"));
    }
    if sandbox.is_roomy_ext4() {
        // The failure of a whole file system's sync may be another program's.
        for call in [1, 2] {
            sandbox.ok(&format!(
                "{RESET}; ({} {MOVE}); {moved}",
                sandbox.faulty(&format!("sync {call} fail"))
            ));
        }
        sandbox
            .run(&format!("{RESET}; {} {MOVE}", sandbox.faulty("writeback 7 fail")))
            .exits(1)
            .says("1 of 40");
        sandbox.ok("kept=$(ls tree); cmp tree/$kept originals/$kept; cmp {old,vault}/$kept.aegisx");
    }
}

#[test]
fn an_input_that_changes_while_it_waits_for_its_group_is_kept() {
    let sandbox = with_tree();
    let fault = sandbox.faulty("sync 1 run");
    sandbox
        .run(&format!("{RESET}; {fault} FAULT_COMMAND='echo more >>tree/1' {MOVE}"))
        .exits(1)
        .says("tree/1: not removed");
    assert_eq!(sandbox.ok("ls tree; cat tree/1").text(), "1\nnew 1\nmore\n");
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn outputs_that_fit_a_disk_are_not_crowded_out() {
    let sandbox = Sandbox::new();
    sandbox.ok("truncate -s 60M image; mkfs.ext4 -q -m0 -O ^has_journal image; mkdir small
        head -c 16M /dev/zero >a; cp a b; unshare -m bash -euc '
        mount -o loop image small; aegisx encrypt -k key -a -j2 --io direct --output-dir small a b
        aegisx verify -k key small/*.aegisx'");
}
