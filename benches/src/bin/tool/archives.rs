//! Archives of the real tree that `AEGISX_TREE` names.

use crate::race::{race, race_after, row};
use crate::restic::copy_tree;
use crate::shell::{copy_other_build, for_other_build, run, warm_pages};

/// `diff` beside tar, and `pack` and `unpack` beside the build that `AEGISX_BEFORE` names, if any.
pub fn archives() {
    copy_tree();
    let has_other = copy_other_build();
    for flag in ["", "-z"] {
        run(&format!("./aegisx pack -f -k key {flag} tree -o packed"));
        let by_tar = format!("./aegisx decrypt -k key {flag} packed -o - | tar d");
        let [ours, tar] = race(3, ["./aegisx diff -k key packed", &by_tar]);
        row(&format!("`diff` {flag}"), ours, "`decrypt \\| tar d`", tar, "1.0");
        if !has_other {
            continue;
        }
        let pack = format!("./aegisx pack --no-sync -k key {flag} tree -o out");
        let [ours, other] = race_after(warm_pages, 5, [&pack, &for_other_build(&pack)]);
        row(&format!("`pack` {flag}"), ours, "the other build", other, "1.05");

        run(&format!("./before pack -f -k key {flag} tree -o theirs"));
        // Each run gets a new folder, since ext4 is slow to reuse the inodes of a removed one.
        let unpack = "./aegisx unpack --no-sync -k key packed -C restored/$$ && :";
        let theirs = for_other_build(unpack).replace("packed", "theirs");
        let [ours, other] = race_after(|| run("sync"), 3, [unpack, &theirs]);
        row(&format!("`unpack` {flag}"), ours, "the other build", other, "1.05");
    }
    run("rm -rf tree packed theirs restored && sync");
}
