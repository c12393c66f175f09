//! Globs as members, the flags of `unpack` that tar has too, and `--level`.

use crate::portable::Tar;
use crate::sandbox::*;

const TREE: &str = r#"
    mkdir -p d/sub/deep d/cache; echo 1 >d/a.pdf; echo 2 >d/sub/b.pdf; echo 3 >d/sub/deep/c.txt; echo 4 >d/cache/x
    seq 500000 >d/large; ln d/sub/b.pdf d/sub/same; ln -s a.pdf d/link; chmod 750 d/sub
    truncate -s 3M d/holes; echo 5 | dd of=d/holes bs=1M seek=1 conv=notrunc status=none
    aegisx pack -k key d -o a; aegisx decrypt -k key a -o t.tar
    describe() { (cd $1; find . -mindepth 1 -printf '%p %y %m %n %l %T@\n' | sort; find . -type f -exec cksum {} + | sort); }
"#;

#[test]
fn a_member_is_a_glob_unless_one_has_that_name() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "{TREE} touch 'd/p[1]' d/p1 d/q1 d/$'cafe\\xcc\\x81' d/$'\\xc3\\xa9' d/$'e\\xcc\\x81' d/$'tab\\t'; aegisx pack -k key d -fo a"
    ));
    for (member, expected) in [
        ("*.pdf", "d/a.pdf\nd/sub/b.pdf\n"),
        ("d/*.pdf", "d/a.pdf\n"),
        ("d/**/*.txt", "d/sub/deep/c.txt\n"),
        ("dee?", "d/sub/deep/\nd/sub/deep/c.txt\n"),
        ("d/p[1]", "d/p[1]\n"),
        ("d/q[1]", "d/q1\n"),
        ("d/caf\u{e9}", "d/cafe\u{301}\n"),
        ("d/\u{e9}", "d/\u{e9}\n"),
        ("d/tab\\t", "d/tab\\t\n"),
    ] {
        assert_eq!(sandbox.ok(&format!("aegisx list -k key a '{member}'")).text(), expected);
    }
    sandbox.refuses("aegisx list -k key a '*.doc'", 1, "*.doc: not found");
    sandbox.refuses("cat a | aegisx list -k key - 'd/p[1]'", 1, "others that match it were taken");
    sandbox.ok("aegisx unpack -k key a '*.pdf' -C out; [[ $(stat -c %a out/d/sub) == 750 ]]");
    assert_eq!(sandbox.files_in("out"), ["d/a.pdf", "d/sub/b.pdf"]);
}

#[test]
#[ignore = "needs GNU tar"]
fn exclude_strip_and_stdout_agree_with_tar() {
    Sandbox::new().ok(&format!(
        "{TREE} printf 'cache\\r\\n*.txt\\r\\n' >crlf; tr -d '\\r' <crlf >list; set -f
        tar c --format pax -C d . | tee dot.tar | aegisx encrypt -k key -o dot
        agree() {{
            rm -rf ours theirs; mkdir theirs; tar xpf $2 -C theirs ${{@:3}}
            aegisx unpack -k key $1 -C ours ${{@:3}}; diff <(describe ours) <(describe theirs) >&2
            cmp <(aegisx unpack -k key $1 -O ${{@:3}}) <(tar xOf $2 ${{@:3}})
            [[ $(aegisx unpack -k key $1 -C absent --dry-run ${{@:3}} | wc -l) == $(find ours -mindepth 1 | wc -l) && ! -e absent ]]
        }}
        agree a t.tar --strip-components 1; agree a t.tar --strip-components 1 d/sub --exclude deep
        agree a t.tar --exclude-from list; agree a t.tar --exclude *.txt --exclude d/cache
        agree dot dot.tar --strip-components 1
        diff <(aegisx unpack -k key a --dry-run --exclude-from crlf -C x | sort) <(tar tf t.tar -X list | sort -u) >&2"
    ));
}

#[test]
fn stripping_loses_no_member_in_silence_and_links_to_no_stranger() {
    let sandbox = Sandbox::new();
    let tar = Tar::default().file("a/x", "first").file("b/x", "second").hard_link("b/y", "b/x");
    sandbox
        .seal(tar.file("short", "").file("a/../../up", "").file("a/z", "1").file("a/z", "2").end());
    for flags in ["--dry-run", "", "-f"] {
        let ran = sandbox.unpack(&format!("--strip-components 1 {flags}")).run().exits(1);
        ran.says("b/x: refused: once stripped").says("has .. in it").says("no name to 1 file");
    }
    assert_eq!(sandbox.files_in("out"), ["x", "y", "z"]);
    assert_eq!(
        ["out/x", "out/y", "out/z"].map(|it| sandbox.read(it)),
        [&b"first"[..], b"second", b"2"]
    );

    sandbox.seal(Tar::default().symlink("a/l", "..").file("b/l/escaped", "x").end());
    sandbox.unpack("--strip-components 1 --dry-run").refuses(1, "a symlink or a file stands");
    sandbox.unpack("--strip-components 1").run().exits(1).says("is a symlink");
    assert!(!sandbox.has("escaped"));
}

#[test]
fn what_a_stripped_folder_kept_private_stays_so() {
    let script = "umask 022; mkdir -p d/s; echo >d/f; chmod 700 d; aegisx pack -k key d -o a; mkdir -m 700 closed
        for to in open closed; do aegisx unpack -k key a --strip-components 1 -C $to; done
        stat -c %a open open/f open/s closed/f closed/s";
    let ran = Sandbox::new().run(script).exits(0).says("made the members at the top private");
    assert_eq!(ran.text(), "755\n600\n700\n644\n755\n");
}

#[test]
fn a_hard_link_keeps_its_data_when_its_first_name_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "{TREE} aegisx unpack -k key a --exclude b.pdf -C out; cmp d/sub/same out/d/sub/same; [[ ! -e out/d/sub/b.pdf ]]
        aegisx unpack -k key a -O d/sub/same | cmp - d/sub/same"
    ));
    sandbox.refuses(
        "cat a | aegisx unpack -k key -O - d/sub/same",
        1,
        "a hard link to d/sub/b.pdf",
    );
}

#[test]
fn stdout_gets_only_authentic_bytes_and_is_never_the_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok(TREE);
    sandbox.edit("a", "bad", |bytes| bytes[3 << 20] ^= 1);
    let ran = sandbox.refuses("aegisx unpack -k key bad -O d/large d/sub", 4, "d/large is lost");
    assert!(!ran.stdout.is_empty() && sandbox.read("d/large").starts_with(&ran.stdout));
    let ran = sandbox.run("aegisx unpack -k key bad -O --verify-first").exits(4);
    assert_eq!(ran.text(), "");
    sandbox.refuses("aegisx unpack -k key a -O >>a", 1, "the same file as the archive");
    sandbox.refuses("aegisx unpack -k key a -O d/link", 1, "only regular files");
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_only_text() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().file("text", "plain").file("escape", "\x1b[2Jhidden").end());
    let show = |name| {
        sandbox.run(&format!("script -qec 'aegisx unpack -k key t.aegisx -O {name}' /dev/null"))
    };
    assert_eq!(show("text").exits(0).text(), "plain");
    let ran = show("escape").exits(1);
    assert!(ran.text().contains("is not text") && !ran.text().contains("hidden"));
}

#[test]
fn a_dry_run_tells_what_is_in_the_way() {
    let sandbox = Sandbox::new();
    sandbox.ok(TREE);
    let ran = sandbox.refuses("aegisx unpack -k key a --dry-run d/sub", 1, "b.pdf: already exists");
    assert_eq!(ran.text(), "d/sub/\nd/sub/deep/\n");
    let before = sandbox.write("d/a.pdf", "edited").snapshot();
    assert_eq!(sandbox.ok("aegisx unpack -k key a --dry-run -f d/a.pdf").text(), "d/a.pdf\n");
    assert!(sandbox.snapshot() == before);
}

#[test]
#[cfg(feature = "zstd")]
fn the_level_counts_wherever_z_compresses_and_a_mirror_stays() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d"]).write("d/f", include_str!("../../../docs/format.md"));
    sandbox.ok("
        for command in 'pack d' 'encrypt d/f' 'encrypt --from-command -- cat d/f'; do
            for level in 1 3 19; do aegisx ${command%% *} -k key -z --level $level -fo $level ${command#* }; done
            aegisx ${command%% *} -k key -z -fo default ${command#* }
            (( $(wc -c <19) < $(wc -c <1) && $(wc -c <19) < $(wc -c <default) ))
            [[ $command != pack* ]] || aegisx diff -k key 19
        done
        aegisx decrypt -k key -z 19 -o - | cmp - d/f
        (( $(wc -c <3) == $(wc -c <default) ))
        mirror='aegisx encrypt -qz -k key --recursive --update d --output-dir m'
        $mirror; cp m/f.zst.aegisx before; $mirror --level 19; cmp before m/f.zst.aegisx");
    for flags in ["-z --level 0", "-z --level 23", "-z --level x", "--level 3"] {
        sandbox.refuses(&format!("aegisx pack -k key d {flags}"), 2, "--level");
    }
}
