//! Work that is not cached, and is wanted on the disk.

use crate::race::{race_after, row};
use crate::shell::{make_tree, peak_memory, printed, remove_output, run};

pub fn backup() {
    const SYNCED: &str = "./aegisx encrypt -k key 2g -o out";
    run("cat 1g 1g >2g && ./aegisx encrypt -k key 2g && sync");
    let [verify, cat] = race_after(evict, 5, ["./aegisx verify -k key 2g.aegisx", "cat 2g.aegisx"]);
    row("verify 2 GiB, not cached", verify, "`cat`", cat, "0.5");

    // fio cannot copy, but it can read one file while it writes another.
    let fio = [4, 8, 32].map(|depth| {
        format!(
            "fio --ioengine=libaio --direct=1 --bs=1M --size=2G --iodepth={depth} \
             --name=2g --filename=2g --rw=read --name=out --filename=out --rw=write --end_fsync=1"
        )
    });
    let [encrypt, decrypt, cp, direct @ ..] = race_after(
        evict,
        5,
        [
            SYNCED,
            "./aegisx decrypt -k key 2g.aegisx -o out",
            "cp --reflink=never 2g out && sync out",
            &fio[0],
            &fio[1],
            &fio[2],
        ],
    );
    let fio = direct.into_iter().min_by(|a, b| a.median.total_cmp(&b.median)).expect("a depth");
    for (way, ours) in [("encrypt", encrypt), ("decrypt", decrypt)] {
        let work = format!("{way} 2 GiB, not cached, synced");
        row(&work, ours, "`cp`, then `sync`", cp, "0.7");
        row("its CPU time", ours.of_cpu(), "the same", cp.of_cpu(), "0.4");
        row(&work, ours, "`fio`", fio, "1.25");
    }
    remove_output();
    evict();
    let memory = peak_memory("encrypt 2g -o out");
    let cached = printed("fincore --bytes --noheadings --output RES 2g out");
    let share = cached.iter().sum::<f64>() / (4u64 << 30) as f64;
    run("rm 2g 2g.aegisx");

    make_tree(10_000, 8000);
    let [ours, cp] = race_after(
        || run("sync"),
        7,
        [
            "./aegisx encrypt -k key --recursive tree10000 --output-dir vault/$$ && :",
            "mkdir -p vault && cp -r tree10000 vault/$$ && sync -f vault",
        ],
    );
    row("10,000 files of 8 KB, synced", ours, "`cp -r`, then `sync -f`", cp, "2.0");
    const OVER: &str = "./aegisx encrypt -k key -f --recursive tree10000 --output-dir vault/ours";
    const COPY: &str = "cp -rT --remove-destination tree10000 vault/cp && sync -f vault";
    let [ours, cp] = race_after(|| run("sync"), 3, [OVER, COPY]);
    row("the same over older copies, `-f`", ours, "`cp -r --remove-destination`, sync", cp, "");
    let [ours, cp] = race_after(
        || run("cp -rT tree10000 doomed && sync"),
        3,
        [
            "./aegisx encrypt -k key --rm --recursive doomed --output-dir vault/$$ && :",
            "cp -r doomed vault/$$ && sync -f vault && rm -r doomed",
        ],
    );
    row("the same, `--rm`", ours, "`cp -r`, sync, then `rm -r`", cp, "");
    run("rm -rf tree10000 doomed vault && sync");
    println!(
        "| direct I/O: {memory:.1} MiB at its peak, and {:.2}% of the data left cached |",
        100.0 * share
    );
}

/// What the default costs, against `--no-sync`.
pub fn syncing() {
    run("printf x >byte");
    make_tree(10_000, 8000);
    for (work, rounds, arguments) in [
        ("encrypt 1 byte, synced", 101, "byte -o out"),
        ("encrypt 1 GiB, synced", 5, "1g -o out"),
        ("10,000 files of 8 KB, synced", 5, "--recursive tree10000 --output-dir vault/$$ && :"),
    ] {
        let commands =
            ["", "--no-sync"].map(|flag| format!("./aegisx encrypt -k key {flag} {arguments}"));
        let [synced, cached] = race_after(|| run("sync"), rounds, [&commands[0], &commands[1]]);
        row(work, synced, "`--no-sync`", cached, "");
    }
    run("rm -r tree10000 vault && sync");
}

fn evict() {
    for file in ["2g", "2g.aegisx"] {
        run(&format!("dd if={file} iflag=nocache count=0 status=none"));
    }
}
