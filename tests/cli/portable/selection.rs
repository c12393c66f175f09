//! `--exclude` and `--files-from`.

mod neighbours;

use super::run::*;

const FILES: [&str; 5] = ["a.jpg", "b.tmp", "cache/c", "deep/cache/d", "deep/e.jpg"];

fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top/cache", "top/deep/cache"]);
    FILES.iter().for_each(|name| _ = sandbox.write(&format!("top/{name}"), name));
    sandbox
}

#[test]
fn excluded_names_are_left_out_both_ways() {
    let sandbox = with_tree();
    sandbox
        .aegisx("encrypt -k key --recursive top --output-dir v --exclude *.tmp --exclude /cache --exclude top")
        .ok();
    assert_eq!(sandbox.tree("v"), ["a.jpg.aegisx", "deep/cache/d.aegisx", "deep/e.jpg.aegisx"]);
    assert!(!sandbox.has("v/cache"));
    sandbox.aegisx("decrypt -k key --recursive v --output-dir back --exclude *.jpg").ok();
    assert_eq!(sandbox.tree("back"), ["deep/cache/d"]);
    sandbox.write("v/deep/cache/d.aegisx", "spoilt");
    sandbox.aegisx("verify -k key --recursive v --exclude cache/").ok();
}

#[test]
fn listed_files_keep_their_paths() {
    let sandbox = with_tree();
    sandbox.write(
        "list",
        "\u{feff}top/a.jpg\r\n./top/a.jpg\r\ntop/deep\r\ntop/deep/e.jpg\r\ntop/cache/c\r\n",
    );
    sandbox.aegisx("encrypt -k key --files-from list --output-dir v --exclude cache").ok();
    assert_eq!(sandbox.tree("v"), ["top/a.jpg.aegisx", "top/deep/e.jpg.aegisx"]);
    assert_eq!(sandbox.decrypt("-k key", "v/top/deep/e.jpg.aegisx"), b"deep/e.jpg");

    let piped = sandbox.aegisx("encrypt -k key --files-from - --null --recursive --output-dir w");
    piped.pipe("top/deep/e.jpg\0top/deep\0").ok();
    assert_eq!(sandbox.tree("w"), ["top/deep/cache/d.aegisx", "top/deep/e.jpg.aegisx"]);
    sandbox.aegisx("protect --files-from -").pipe("w/top/deep/e.jpg.aegisx").ok();
    assert!(sandbox.has("w/top/deep/e.jpg.aegisx.parity"));
}

#[test]
fn a_list_never_drops_a_name_in_silence() {
    let sandbox = with_tree();
    let encrypt = |flags: &str| sandbox.aegisx(format!("encrypt -k key --files-from - {flags}"));
    assert!(encrypt("").pipe("").ok().stdout.is_empty());
    encrypt("").pipe("top/missing\n").refuses(1, "missing");
    encrypt("").pipe("top/a.jpg\0").refuses(1, "add --null");
    encrypt("--output-dir top").pipe("top/a.jpg").run().exits(0).says("in the output folder");
    encrypt("--output-dir v").pipe("top/../key").refuses(1, "has no place in --output-dir");
    encrypt("-o x").pipe("key").refuses(2, "-o takes the output of one file");
    encrypt("-").pipe("key").refuses(2, "stdin can be read only once");
    encrypt("-q").pipe("top").run().exits(0).says("warning: the list has 1 folder but nothing");
}
