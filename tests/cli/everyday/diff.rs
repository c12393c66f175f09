//! `diff`, which must never exit 0 while anything differs or could not be compared.

use crate::portable::Tar;
use crate::sandbox::*;

/// A tree `d`, and `poke FILE OFFSET`, which changes a byte and keeps the size and the time.
const TREE: &str = r#"
    mkdir -p d/sub/deep d/empty; echo 1 >d/a; echo 2 >d/sub/b; echo 3 >d/sub/deep/c; seq 500000 >d/large
    ln d/a d/same; ln -s a d/link; mkfifo d/fifo; echo 4 >d/$'bad\xff'
    truncate -s 9M d/holes; echo 5 | dd of=d/holes bs=1M seek=4 conv=notrunc status=none
    poke() { touch -r $1 time; printf x | dd of=$1 bs=1 seek=$2 conv=notrunc status=none; touch -r time $1; }
"#;
const DIFF: &str = "aegisx diff -k key d.tar.aegisx";

/// What `diff` prints after `change` has been made to the tree.
fn after(change: &str, flags: &str) -> Ran {
    Sandbox::new().run(&format!("{TREE} aegisx pack -k key d; {change}; {DIFF} {flags}"))
}

#[test]
fn a_tree_equals_its_archive_and_its_restore() {
    let form = if cfg!(feature = "zstd") { "-z" } else { "" };
    let ran = Sandbox::new().ok(&format!(
        "{TREE} for n in $(seq 400); do mkdir -p d/many/$((n % 30)); echo $n >d/many/$((n % 30))/$n; done
        aegisx pack -k key d {form} -o d.tar.aegisx; {DIFF}; {DIFF} --quick; {DIFF} --threads 1
        aegisx unpack -k key d.tar.aegisx -C out; {DIFF} -C out; cat d.tar.aegisx | aegisx diff -k key
        cp -a --sparse=never d/holes dense; mv dense d/holes; {DIFF}
        for format in gnu pax; do tar cS --format $format d | aegisx encrypt -k key | aegisx diff -k key; done
        aegisx pack -k key $PWD/d -o absolute; aegisx diff -k key absolute -C /
        ln -s . via; aegisx pack -k key via/d/sub d/a -o some; aegisx diff -k key some 2>warned"
    ));
    assert_eq!(ran.text(), "");
}

#[test]
fn each_kind_of_difference_is_named() {
    for (change, expected) in [
        ("echo >d/sub/.new", "added   d/sub/.new\n"),
        ("mkdir d/empty/x; echo >d/empty/x/y", "added   d/empty/x\nadded   d/empty/x/y\n"),
        ("rm -r d/sub/deep", "removed d/sub/deep\nremoved d/sub/deep/c\n"),
        ("poke d/sub/b 0", "changed d/sub/b (contents)\n"),
        ("poke d/a 1", "changed d/a (contents)\nchanged d/same (contents)\n"),
        ("poke d/large 3388894", "changed d/large (contents)\n"),
        ("poke d/holes 5", "changed d/holes (contents)\n"),
        ("poke d/holes 4194304", "changed d/holes (contents)\n"),
        ("poke d/holes 9437183", "changed d/holes (contents)\n"),
        ("poke d/sub/b 2", "changed d/sub/b (size)\n"),
        ("touch -d @5 d/large", "changed d/large (mtime)\n"),
        ("chmod 700 d/sub d/fifo", "changed d/fifo (mode)\nchanged d/sub (mode)\n"),
        ("ln -s b new; touch -hr d/link new; mv new d/link", "changed d/link (target)\n"),
        ("cp -a d/a new; mv new d/same", "changed d/same (hard_link)\n"),
        (
            "rm d/large; mkdir d/large; echo >d/large/x",
            "changed d/large (type)\nadded   d/large/x\n",
        ),
        (
            "mv d/sub/deep .; ln -s ../../deep d/sub/deep",
            "changed d/sub/deep (type)\nremoved d/sub/deep/c\n",
        ),
    ] {
        assert_eq!(after(change, "").exits(8).text(), expected, "{change}");
    }
}

#[test]
#[ignore = "needs root, and Python"]
fn owners_and_extended_attributes_are_compared() {
    let set = r#"python3 -c 'import os; [os.setxattr(it, "user.x", b"1") for it in ("d/sub", "d/sub/b")]'"#;
    assert_eq!(
        after(&format!("{set}; chown 7 d/large"), "").exits(8).text(),
        "changed d/large (owner)\nchanged d/sub (xattrs)\nchanged d/sub/b (xattrs)\n"
    );
}

#[test]
fn json_has_exact_names_and_quick_reads_no_contents() {
    let line = after("poke d/bad* 0", "--json").exits(8).json();
    let expected = serde_json::json!({
        "name": "d/bad\u{fffd}", "name_base64": "ZC9iYWT/", "change": "changed", "what": ["contents"]
    });
    assert_eq!(line, expected);
    let quick = after("poke d/a 0; poke d/large 9999999; rm d/link; : >d/new", "--quick").exits(8);
    assert_eq!(quick.text(), "changed d/large (size)\nremoved d/link\nadded   d/new\n");
}

#[test]
fn what_pack_left_out_is_not_added_but_its_neighbours_are() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "{TREE} mkdir d/cache d/private; echo Signature: 8a477f597d28d172789f06886806bc55 >d/cache/CACHEDIR.TAG
        touch d/cache/x d/private/x d/x.tmp d/top
        aegisx pack -k key d --exclude '*.tmp' --exclude /top --exclude $PWD/d/private --exclude-caches
        touch d/sub/later.tmp; {DIFF}; mkdir moved; mv d moved; {DIFF} -C moved; mv moved/d ."
    ));
    let ran = sandbox.run(&format!("touch d/sub/top d/sub/private; {DIFF}")).exits(8);
    assert_eq!(ran.text(), "added   d/sub/private\nadded   d/sub/top\n");
    sandbox.ok(&format!("{DIFF} --exclude top --exclude private"));
}

#[test]
fn an_archive_in_its_own_tree_is_warned_of_but_a_key_there_is_added() {
    let sandbox = Sandbox::new();
    let diff = "aegisx diff d.tar.aegisx -k";
    let ran =
        sandbox.run(&format!("{TREE} cd d; aegisx pack -k ../key --parity 5 .; {diff} ../key"));
    ran.exits(0).says("the archive lies in the tree");
    let ran = sandbox.run(&format!("cd d; cp ../key .; {diff} key")).exits(8);
    assert_eq!(ran.text(), "added   key\n");
}

#[test]
fn an_archive_of_tar_shows_added_files_and_its_later_member_counts() {
    let sandbox = Sandbox::new();
    let diff = "aegisx encrypt -k key <t.tar | aegisx diff -k key";
    sandbox.ok(&format!(
        "mkdir -p d/x/y; echo 1 >d/a; echo 2 >d/x/y/b; tar cf t.tar d/a d/x/y/b; echo 33 >d/a; tar rf t.tar d/a; {diff}"
    ));
    let ran = sandbox.run(&format!("touch d/new d/x/new; {diff}")).exits(8);
    assert_eq!(ran.text(), "added   d/new\nadded   d/x/new\n");
}

#[test]
fn what_cannot_be_compared_is_an_error_and_outranks_a_difference() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{TREE} aegisx pack -k key d"));
    sandbox.refuses(&format!("{DIFF} -C nowhere"), 1, "nowhere");
    sandbox.refuses(&format!("{DIFF} d"), 2, "-C names");
    sandbox.refuses("aegisx diff -k other d.tar.aegisx", 3, "d.tar.aegisx");
    sandbox.edit("d.tar.aegisx", "bad", |bytes| bytes[2 << 20] ^= 1);
    sandbox.refuses("aegisx diff -k key bad", 4, "d/large is lost");
    sandbox.refuses("head -c -10 d.tar.aegisx | aegisx diff -k key", 4, "stdin");
    let unprivileged = "as=; ((EUID)) || as='setpriv --bounding-set -all --inh-caps -all'; $as";
    let ran = sandbox.run(&format!(
        "trap 'chmod -R u+rwx d' EXIT; chmod 0 d/large d/empty; touch d/new; {unprivileged} {DIFF}"
    ));
    let ran = ran.exits(1).says("d/large: not compared").says("d/empty: not compared");
    assert_eq!(ran.text(), "added   d/new\n");

    for (tar, cause) in [
        (Tar::default(), "no member"),
        (Tar::default().file("../work/key", "11".repeat(32)), "has .. in it"),
        (Tar::default().hard_link("d/same", "d/a"), "that member was not compared"),
    ] {
        sandbox.seal(tar.end()).refuses("aegisx diff -k key t.aegisx", 1, cause);
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_signature_is_checked_first() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "{TREE} for name in me you; do ssh-keygen -q -t ed25519 -N '' -f $name; done
        aegisx pack -k key d --signing-key me; {DIFF} --signer me.pub; touch d/new"
    ));
    assert_eq!(sandbox.run(&format!("{DIFF} --signer you.pub")).exits(7).text(), "");
}

#[test]
fn only_the_second_reading_of_a_file_counts() {
    let sandbox = Sandbox::new();
    // The pipe holds `pack` up within the file, which then changes in a part that has been read.
    let script = "mkdir d; head -c 30M /dev/urandom >d/f
        aegisx pack -k key --threads 1 d -o - | { head -c 100K; echo changed | dd of=d/f conv=notrunc status=none; cat; } >a";
    sandbox.run(script).exits(0).says("read again");
    sandbox.ok(
        "aegisx diff -k key a; cat a | aegisx diff -k key; aegisx unpack -k key a -O | cmp - d/f",
    );
    sandbox.refuses("cat a | aegisx unpack -k key -O >/dev/null", 1, "the output is wrong");
}
