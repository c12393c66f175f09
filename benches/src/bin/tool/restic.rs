//! `backup` and `restore` beside restic, on a real tree of small files.
//!
//! The tree is a copy of the folders in `AEGISX_TREE`, which are separated by spaces.

use std::io::Write;
use std::{env, fs};

use crate::race::{race, race_after, row};
use crate::shell::{make_tree, peak_memory, printed, run};

const OURS: &str = "./aegisx backup -q -R public -z tree --to nights";
const RESTIC: &str = "restic -q -p pass --cache-dir cache -r repository";

pub fn copy_tree() -> Vec<String> {
    let folders = env::var("AEGISX_TREE").unwrap_or("/usr/share /usr/include".into());
    run(&format!(
        "mkdir tree && tar cP {folders} | tar x -C tree 2>/dev/null && find tree -type f | sort >names"
    ));
    let [bytes, entries] = printed("du -sb tree | cut -f1; find tree | wc -l")[..] else {
        panic!()
    };
    println!("| the tree has {:.0} MB in {entries} entries |", bytes / 1e6);
    String::from_utf8_lossy(&fs::read("names").expect("the names"))
        .lines()
        .map(Into::into)
        .collect()
}

/// Adds a line to every hundredth file, and to other ones each time.
fn change_one_percent() {
    let names = fs::read_to_string("names").expect("the names");
    let first = getrandom::u32().expect("random bits") as usize % 100;
    for name in names.lines().skip(first).step_by(100) {
        let file = fs::OpenOptions::new().append(true).open(name);
        file.and_then(|mut file| writeln!(file, "{first}")).expect("a file of the tree");
    }
}

fn size_of(folder: &str) -> f64 {
    printed(&format!("du -sb {folder} | cut -f1"))[0]
}

/// The most megabytes that are read to get one of a sample of small files.
fn most_read(names: &[String], source: &str) -> f64 {
    let is_small = |name: &&String| {
        fs::metadata(name).is_ok_and(|it| it.len() < 64 << 10) && !name.contains('\'')
    };
    let read = |name| {
        printed(&format!(
            "./aegisx unpack -k id {source} -O '{name}' >/dev/null; sed -n 's/rchar: //p' /proc/$$/io"
        ))[0]
    };
    names.iter().filter(is_small).step_by(499).map(read).fold(0.0, f64::max) / 1e6
}

pub fn nights() {
    let names = copy_tree();
    let theirs = format!("{RESTIC} backup tree");
    run(&format!("{RESTIC} init && cp -a repository empty"));
    let start_anew =
        || run("rm -rf nights state repository cache && cp -a empty repository && sync");
    let [ours, restic] = race_after(start_anew, 2, [OURS, &theirs]);
    row("the first night", ours, "restic", restic, "0.3");

    start_anew();
    for night in 0..7 {
        (night > 0).then(change_one_percent);
        run(&format!("{OURS} && {theirs}"));
    }
    let [ours, restic] = ["nights", "repository"].map(size_of);
    println!(
        "| seven nights take {:.0} MB, and restic's {:.0} MB: {:.2}, for a target of 1.1 |",
        ours / 1e6,
        restic / 1e6,
        ours / restic
    );
    let read = ["nights", "nights --at 1"].map(|night| most_read(&names, night));
    println!("| one small file reads at most {read:.2?} MB of nights 7 and 1, for a target of 3 |");
    // Each run gets a new folder, since ext4 is slow to reuse the inodes of a removed one.
    let restores = [
        "./aegisx restore -k id nights -C restored/$$ && :",
        &format!("{RESTIC} restore latest -t restored/$$ && sync"),
    ];
    let [ours, restic] = race_after(|| run("sync"), 2, restores);
    row("restoring all of night seven, synced", ours, "restic", restic, "0.5");

    // Each command must meet just one night's changes, so both are brought up to date first.
    let next_night = || {
        run(&format!("{OURS} && {RESTIC} backup tree"));
        change_one_percent();
    };
    let [ours, restic] = race_after(next_night, 3, [OURS, &theirs]);
    row("a night on which 1% of the files changed", ours, "restic", restic, "0.4");
    for flag in ["-z", ""] {
        let backup = format!("./aegisx backup -q -R public {flag} tree --to unchanged{flag}");
        run(&backup);
        let before = size_of(&format!("unchanged{flag}"));
        run(&backup);
        let added = (size_of(&format!("unchanged{flag}")) - before) / names.len() as f64 / 10.0;
        println!(
            "| an unchanged night {flag} adds {added:.2} MB for 100,000 files, for a target of 3 |"
        );
    }
    run("rm -r tree nights state repository empty cache restored unchanged unchanged-z");
}

pub fn million() {
    make_tree(100_000, 0);
    make_tree(1_000_000, 0);
    let backup = |count: u32| format!("backup -q tree{count} --to nights{count}");
    for flag in ["--full", ""] {
        let [large, small] =
            [1_000_000, 100_000].map(|count| format!("./aegisx {} -k key {flag}", backup(count)));
        let [large, small] = race(1, [&large, &small]);
        row(&format!("a night of a million files {flag}"), large, "100,000", small, "10");
        let memory = peak_memory(&format!("{} {flag}", backup(1_000_000)));
        println!("| that takes {memory:.0} MiB at its peak, for a target of 256 |");
    }
    println!("| comparing that night takes {:.0} MiB |", peak_memory("diff nights1000000"));
    run("rm -r tree100000 tree1000000 nights100000 nights1000000 state");
}
