//! `pack` and `unpack`, on trees that are in the page cache.

use std::fs;

use crate::race::{race, race_after, row};
use crate::shell::{make_tree, peak_memory, remove_output, run, warm_pages};

/// Text that compresses, though no stretch of it repeats.
fn text(len: usize) -> Vec<u8> {
    let mut random = vec![0; len / 2];
    getrandom::fill(&mut random).expect("random bytes");
    let word = |pair: &[u8]| format!("{:x}word{} ", pair[0] % 64 * 3, pair[1] % 16).into_bytes();
    random.chunks_exact(2).flat_map(word).take(len).collect()
}

fn make_text_tree(name: &str, count: usize, len: impl Fn(usize) -> usize) {
    let text = text(64 << 20);
    for number in 0..count {
        let (folder, len) = (format!("{name}/{}", number / 25), len(number));
        let start = number * 7919 * 64 % (text.len() - len);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(format!("{folder}/{number}"), &text[start..][..len]))
            .expect("a file");
    }
    run("sync");
}

pub fn rivals() {
    make_text_tree("small", 20_000, |number| 64 << (number % 11));
    make_text_tree("large", 32, |_| 16 << 20);
    for (tree, what) in [("small", "20,000 files of 12 KB"), ("large", "32 files of 16 MiB")] {
        for (flag, zstd, unzstd, target) in
            [("", "", "", "0.75"), ("-z", "| zstd -T0 ", "| zstd -d ", "1.0")]
        {
            let ours = format!("./aegisx pack --no-sync -R public {flag} {tree} -o");
            let theirs = format!("tar c {tree} {zstd}| age -R public -o");
            let [pack, tar] =
                race_after(warm_pages, 3, [&format!("{ours} out"), &format!("{theirs} out")]);
            let rival = format!("`tar {zstd}| age`").replace('|', "\\|");
            row(&format!("`pack {flag}`, {what}").replace(" `", "`"), pack, &rival, tar, target);

            run(&format!("{ours} ours && {theirs} theirs && mkdir restored"));
            // Each run gets a new folder, since ext4 is slow to reuse the inodes of a removed one.
            let [unpack, tar] = race_after(
                || run("sync"),
                3,
                [
                    "./aegisx unpack --no-sync -k id ours -C restored/$$ && :",
                    &format!(
                        "mkdir restored/$$ && age -d -i id theirs {unzstd}| tar x -C restored/$$"
                    ),
                ],
            );
            let rival = format!("`age -d {unzstd}| tar x`").replace('|', "\\|");
            row("`unpack` of that", unpack, &rival, tar, target);
            run("rm ours theirs && mkdir -p done && mv restored done/$$");
        }
        run(&format!("rm -r {tree} done && sync"));
    }
}

/// The members don't compress, so the archive has 10 GiB either way.
pub fn seek() {
    run("mkdir many && for n in $(seq 1000 1999); do head -c 10737418 1g >many/$n; done");
    for flag in ["", "-z"] {
        run(&format!("./aegisx pack -k key --io cached {flag} many -o 10g && sync"));
        let [one, all] = race_after(
            || run("rm -rf one"),
            3,
            [
                "./aegisx unpack --no-sync -k key 10g many/1999 -C one",
                "./aegisx verify -k key --io cached 10g",
            ],
        );
        let work = format!("the last of 1,000 members in 10 GiB {flag}");
        row(work.trim_end(), one, "`verify`", all, "0.05");
        run("rm -rf one 10g");
    }
    run("rm -r many");
}

pub fn million() {
    make_tree(100_000, 0);
    make_tree(1_000_000, 0);
    let pack = |count: u32| format!("./aegisx pack --no-sync -k key tree{count} -o out");
    let [large, small] = race(1, [&pack(1_000_000), &pack(100_000)]);
    row("`pack` a million files", large, "100,000", small, "10");
    remove_output();
    let memory = peak_memory("pack tree1000000 -o large");
    run("./aegisx pack -k key tree100000 -o small");
    let unpack =
        |name: &str| format!("./aegisx unpack --no-sync -k key {name} -C restored/$$ && :");
    let [large, small] = race_after(|| run("sync"), 1, [&unpack("large"), &unpack("small")]);
    row("`unpack` a million files", large, "100,000", small, "10");
    println!("| `pack` of a million files: {memory:.1} MiB at its peak, for a target of 64 |");
    run("rm -r tree100000 tree1000000 large small restored");
}
