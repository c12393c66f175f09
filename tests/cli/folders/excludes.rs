//! An `--exclude` that spells a path matches, however it and the inputs are spelled.

use crate::sandbox::*;

/// The current folder has a wildcard's characters in its name.
const TREE: &str = "mkdir -p 'top [1]'; cd 'top [1]'; mkdir -p src/private other
    echo >src/private/secret; echo >src/open; echo >other/x; ln -sfn src link; export HOME=$PWD;";

#[test]
fn pack_leaves_the_path_out() {
    let sandbox = Sandbox::new();
    for arguments in [
        r#""$PWD/src/private" src"#,
        r#""$PWD/src/private/" ./src/"#,
        r#""$PWD//src/./private" ."#,
        r#""$PWD/src/private/*" src"#,
        r#""$PWD/*/priv*" link"#,
        r#""$PWD/**/secret" src"#,
        r#""$PWD/src/private" link"#,
        r#""$PWD/link/private" src"#,
        r#""$PWD/other/../src/private" other/../src"#,
        r#""$PWD/src/private" src/*"#,
        r#""$PWD/src/private" --files-from <(find src -type f)"#,
        r#"src/private --files-from <(find "$PWD/src" -type f)"#,
        r#"./src/private "$PWD/src""#,
        r#"link/private "$PWD/src""#,
        r#"'../top [1]/src/private' src"#,
        r#"~/src/private src"#,
        r#"'~/src/private' src"#,
    ] {
        let ran = sandbox.run(&format!(
            "{TREE} aegisx pack -k ../key -o - --exclude {arguments} | aegisx list -k ../key"
        ));
        let ran = ran.exits(0);
        assert!(ran.text().contains("open") && !ran.text().contains("secret"), "{arguments}");
    }
}

#[test]
fn nothing_else_is_left_out() {
    let sandbox = Sandbox::new();
    for pattern in
        [r#""$PWD/link""#, r#""$PWD/private""#, r#""$PWD/src/open/""#, "/private/x", "~/*.o"]
    {
        let ran =
            sandbox.ok(&format!("{TREE} aegisx pack --dry-run --exclude {pattern} src other"));
        assert_eq!(ran.text().lines().count(), 6, "{pattern}");
    }
    // As /var/** does for a site in /var/www that has a folder var of its own.
    let ran = sandbox.ok(&format!(
        "{TREE} IFS=/ read -r _ first _ <<<\"$(pwd -P)\"; mkdir other/$first; echo >other/$first/cache
        aegisx pack --dry-run --exclude \"/$first/**\" other | grep -v /$"
    ));
    assert_eq!(ran.text(), "other/x\n");
}

#[test]
fn a_mirror_neither_stores_nor_deletes_it() {
    let mirror = "aegisx encrypt -k ../key -q --recursive --update --delete src --output-dir ../m";
    let ran = Sandbox::new().ok(&format!(
        r#"{TREE} {mirror}; mv src/private/secret src/private/new
        {mirror} --exclude "$PWD/link/private"; cd ../m; find . -name '*.aegisx' -type f | sort"#
    ));
    assert_eq!(ran.text(), "./open.aegisx\n./private/secret.aegisx\n");
}
