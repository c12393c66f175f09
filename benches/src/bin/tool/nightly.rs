//! A night on which nothing has changed, beside `rsync -a`.

use std::fs;

use crate::race::{Timing, race_after, row};
use crate::shell::{make_tree, peak_memory, run};

pub fn unchanged() {
    let [ours, deleting, rsync, rsync_deleting] = nights(100_000, 200, 7, || ());
    row("an unchanged night of 100,000 files", ours, "`rsync -a`", rsync, "1.0");
    row("its CPU time", ours.of_cpu(), "the same", rsync.of_cpu(), "");
    row("the same, `--delete`", deleting, "`rsync -a --delete`", rsync_deleting, "1.0");
}

/// Only root can evict inodes and names, and only all of them.
pub fn evicted() {
    const DROP_CACHES: &str = "/proc/sys/vm/drop_caches";
    if fs::OpenOptions::new().write(true).open(DROP_CACHES).is_err() {
        return println!("| a night with nothing cached: skipped, as it needs root |");
    }
    let evict = || fs::write(DROP_CACHES, "3").expect("an empty cache");
    let [ours, deleting, rsync, rsync_deleting] = nights(100_000, 200, 5, evict);
    row("100,000 files, nothing cached", ours, "`rsync -a`", rsync, "1.0");
    row("the same, `--delete`", deleting, "`rsync -a --delete`", rsync_deleting, "1.0");
}

/// The files are empty, so that the three trees take inodes and few blocks.
pub fn million() {
    let [tenth, ..] = nights(100_000, 0, 3, || ());
    let [ours, deleting, rsync, rsync_deleting] = nights(1_000_000, 0, 1, || ());
    row("an unchanged night of 1,000,000 files", ours, "100,000 files", tenth, "12");
    row("the same", ours, "`rsync -a`", rsync, "1.0");
    row("the same, `--delete`", deleting, "`rsync -a --delete`", rsync_deleting, "1.0");
}

fn nights(count: u32, file_len: usize, rounds: usize, prepare: fn()) -> [Timing; 4] {
    make_tree(count, file_len);
    let arguments = format!("encrypt -q --update --recursive tree{count} --output-dir vault");
    let ours = format!("./aegisx {arguments} -k key");
    let rsync = format!("rsync -a tree{count}/ copy");
    run(&format!("{ours} && cp -a tree{count} copy && sync"));

    let last = format!("vault/{}/{}.aegisx", (count - 1) / 1000, count - 1);
    let before = fs::read(&last).expect("the first night's output");
    let deleting = [&ours, &rsync].map(|command| format!("{command} --delete"));
    let timings = race_after(prepare, rounds, [&ours, &deleting[0], &rsync, &deleting[1]]);
    assert!(fs::read(&last).is_ok_and(|after| after == before), "{last} was not skipped");

    let memory = peak_memory(&format!("{arguments} --delete"));
    println!("| a night of {count} files, with `--delete`: {memory:.0} MiB at its peak |");
    run(&format!("rm -rf tree{count} vault copy state"));
    timings
}
