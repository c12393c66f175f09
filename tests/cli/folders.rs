//! Archives of real trees: what a restore keeps, and what other programs make of them.

mod changing;
mod content;
mod excludes;
mod incomplete;
mod other_tars;
mod permissions;
mod privacy;
mod sources;
mod syncing;

use crate::portable::Tar;
use crate::sandbox::*;

/// A tree `d` with something of everything, and `same DIR`, which compares DIR/d with it.
const TREE: &str = r#"
    mkdir -p d/empty d/private/inner d/sealed/sub; long=$(printf 'n%.0s' {1..200}); mkdir -p d/$long/$long
    echo 1 >d/a; echo 2 >d/private/inner/b; echo 3 >d/sealed/sub/c; echo 4 >d/$long/$long/$long; : >d/zero
    echo 5 >d/$'bad\xff'; echo 6 >d/$'new\nline'; echo 7 >d/'back\slash'; echo 8 >d/café; seq 99999 >d/large
    ln d/a d/private/same; ln d/$long/$long/$long d/zlong; ln -s a d/link; ln -s /nowhere/$long d/dangling
    truncate -s 9M d/hole d/holes; for at in 1 3 5 7 8 9; do echo $at | dd of=d/holes bs=1M seek=$at conv=notrunc status=none; done
    mkfifo d/fifo; chmod 700 d/private; chmod 400 d/a; chmod 1777 d/empty; chmod 555 d/sealed d/sealed/sub
    touch -d '2001-02-03 04:05:06.123456789' d/a d/private; touch -hd @1.000000001 d/link
    describe() { (cd $1; find d -printf '%p %y %m %U:%G %n %l '"${TIME-%T@}"'\n' | sort; find d -type f -exec cksum {} + | sort); }
    same() { diff -a <(describe .) <(describe $1) >&2; (( $(du -kc $1/d/hole* | tail -1 | cut -f1) < 500 )); }
    trap 'chmod -R u+rwx .' EXIT
"#;
/// Still root, if it was, but with no more rights than any owner has.
const UNPRIVILEGED: &str = "as=; ((EUID)) || as='setpriv --bounding-set -all --inh-caps -all'; $as";

#[test]
fn a_restore_is_faithful() {
    let form = if cfg!(feature = "zstd") { "-z" } else { "" };
    Sandbox::new().ok(&format!(
        "{TREE} touch -d @-1.25 d/zero; touch -d @9000000000 d/large; echo 9 >d/$long/$'\\xfe'
        aegisx pack -k key d; (( $(stat -c %s d.tar.aegisx) < 1000000 )); umask 277
        {UNPRIVILEGED} aegisx unpack -k key d.tar.aegisx -C out; same out
        $as aegisx unpack -k key d.tar.aegisx -C out -f --sync; same out
        mkdir -p dot/d; (cd d; aegisx pack -k ../key {form} . -o -) | aegisx unpack -k key -C dot/d; same dot
        aegisx unpack -k key d.tar.aegisx -C one d/private/inner/b
        [[ $(stat -c '%a %y' one/d/private) == $(stat -c '%a %y' d/private) && $(ls one/d) == private ]]"
    ));
}

#[test]
fn existing_folders_keep_their_modes_unless_forced() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().folder(".").folder("d").folder("e").folder("d/s").end());
    let modes = sandbox.ok("mkdir -m 711 out out/d out/d/s; for f in '' -f; do
        aegisx unpack -k key t.aegisx -C out $f; stat -c %a out out/d out/d/s; done | xargs");
    assert_eq!(modes.text(), "711 711 711 755 755 755\n");
}

#[test]
fn folders_that_an_interrupted_run_left_private_are_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().folder("d").end());
    let unpack = "aegisx unpack -k key t.aegisx -C out";
    sandbox.ok("mkdir -m 700 out out/d");
    sandbox.run(unpack).exits(0).says("kept mode 0700 on 1 existing folder").says("-f");
    sandbox.ok(&format!("{unpack} -f; {unpack}; [[ $(stat -c %a out/d) == 755 ]]"));
}

#[test]
fn a_dash_is_stdin_even_beside_a_folder_of_that_name() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().folder("d").end());
    sandbox.ok("mkdir ./-; aegisx unpack -k key <t.aegisx; [[ -d d && $(aegisx list -k key - <t.aegisx) == d ]]
        aegisx encrypt -k key - <pass | aegisx verify -k key -");
}

#[test]
fn a_path_may_be_longer_than_the_system_takes() {
    let descend = "for _ in {1..25}; do mkdir -p $long; cd $long; done";
    Sandbox::new().ok(&format!(
        "long=$(printf 'n%.0s' {{1..200}}); ({descend}; echo deep >f)
        aegisx pack -k key $long -o - | aegisx unpack -k key -C out; find out -name f -execdir grep -x deep {{}} + | grep -q ."
    ));
}

#[test]
fn few_descriptors_are_enough() {
    Sandbox::new().ok("mkdir -p d/{1..100}; touch d/{1..100}/{a,b}; ulimit -n 64
        aegisx pack -k key -j8 d -o - | aegisx unpack -k key -j8 -C out; diff -r d out/d");
}

#[test]
fn what_cannot_be_read_is_named_and_the_rest_is_packed() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p d/shut; echo >d/a; echo >d/secret; echo >d/z; chmod 0 d/shut d/secret");
    let ran = sandbox.run(&format!("{UNPRIVILEGED} aegisx pack -k key d")).exits(1);
    ran.says("d/secret: not packed: Permission denied")
        .says("d/shut: not packed: Permission denied")
        .says("2 files could not be read");
    sandbox.ok("mv d.incomplete.tar.aegisx d.tar.aegisx");
    assert_eq!(sandbox.ok("aegisx list -k key d.tar.aegisx").text(), "d/\nd/a\nd/shut/\nd/z\n");
    sandbox.refuses(
        &format!("{UNPRIVILEGED} aegisx pack -k key d/shut -fo d.tar.aegisx"),
        1,
        "denied",
    );
    sandbox.ok("chmod 700 d/shut; echo >d/shut/x; chmod 600 d/shut");
    let unreachable = format!("{UNPRIVILEGED} aegisx pack -k key d/shut -fo d.tar.aegisx");
    sandbox.refuses(&unreachable, 1, "denied");
    sandbox.ok("chmod 700 d/shut; ln -s d link");
    let only_a_link = "echo link | aegisx pack -k key --files-from - -fo d.tar.aegisx";
    sandbox.refuses(only_a_link, 1, "the old archive stays");
}

#[test]
fn only_a_sole_path_is_followed_if_it_is_a_symlink() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir d; echo >d/a; ln -s d link");
    let list = |paths| {
        sandbox.run(&format!("aegisx pack -k key {paths} -o - | aegisx list -k key")).exits(0)
    };
    assert_eq!(list("link").text(), "link/\nlink/a\n");
    assert_eq!(list("link/ pass").text(), "link/\nlink/a\npass\n");
    assert_eq!(list("link pass").says("packed as one").text(), "link\npass\n");
    sandbox.ok("ln -s other d/link");
    sandbox.refuses("cd d; aegisx pack -k ../key link ../link -o ../x", 2, "would both");
    sandbox.refuses("aegisx pack -k key link link/a -o x", 2, "would both");
}

#[test]
fn a_member_is_out_of_sight_until_it_is_whole() {
    let sandbox = Sandbox::new();
    sandbox.seal(Tar::default().file("large", data(PARALLEL)).end());
    let listing = sandbox.ok("mkdir out; echo old >out/large; mkfifo pipe; exec 3<>pipe
        aegisx unpack -f -k key -C out <pipe 3>&- & head -c 4M t.aegisx >&3
        cat out/large; kill $!; wait $! 2>/dev/null || ls -A out; cat out/large");
    assert_eq!(listing.text(), "old\nlarge\nold\n");
}

#[test]
#[cfg(feature = "zstd")]
fn a_small_archive_cannot_take_much_memory() {
    let sandbox = Sandbox::new();
    // A frame that says `head`, and then 250 MiB of `byte`.
    let bomb = |head: Tar, byte: u8| {
        let block = |len: usize, kind: u32| ((len as u32) << 3 | kind).to_le_bytes()[..3].to_vec();
        let run = [block(128 << 10, 2), vec![byte]].concat().repeat(2000);
        [b"\x28\xb5\x2f\xfd\0\x50".to_vec(), block(head.0.len(), 0), head.0, run, block(0, 1)]
            .concat()
    };
    let huge = |flag| Tar::default().header(flag, "a", "", 0o644, 1 << 32);
    let sparse = Tar::default().pax(&[("GNU.sparse.major", "1"), ("GNU.sparse.realsize", "9")]);
    let limited = "[[ -v TEST_RUNNER ]] || ulimit -d 60000; aegisx";
    for (plaintext, code, message) in [
        (bomb(huge(b'x'), b'1'), 5, "4 MiB"),
        (bomb(huge(b'K'), b'a'), 5, "4 MiB"),
        (bomb(sparse.header(b'0', "a", "", 0, 1 << 32), b'0'), 4, "map of holes"),
        (b"\x28\xb5\x2f\xfd\0\xa8\x01\0\0".to_vec(), 5, "128 MiB"),
        (b"\x28\xb5\x2f\xfd\xe0\0\0\0\0\0\x01\0\0\x01\0\0".to_vec(), 5, "128 MiB"),
    ] {
        sandbox
            .seal(plaintext)
            .run(&format!("{limited} unpack -j2 -k key t.aegisx -C out"))
            .exits(code)
            .says(message);
    }
    let length = sandbox
        .seal(bomb(Tar::default(), 0))
        .ok(&format!("{limited} decrypt -j2 -z -k key <t.aegisx | wc -c"));
    assert_eq!(length.text(), "262144000\n");

    let map = format!("99999999\n{}", "0\n0\n".repeat(1_100_000));
    let tar = Tar::default().pax(&[("GNU.sparse.major", "1"), ("GNU.sparse.realsize", "9")]);
    sandbox
        .seal(tar.file("a", map).end())
        .run(&format!("{limited} list -k key t.aegisx"))
        .exits(5)
        .says("holes");
}

#[test]
#[ignore = "needs root"]
fn one_file_system_stops_at_each_mount_that_is_not_named() {
    let listing = Sandbox::new().run(
        "mkdir -p d/home d/proc; unshare -m sh -ec '
        for m in home proc; do mount -t tmpfs none d/$m; echo >d/$m/f; done
        aegisx pack -k key --one-file-system d d/home -o t
        aegisx pack --one-file-system d d/home --dry-run >/dev/null'; aegisx list -k key t",
    );
    let listing = listing.exits(0).never_says("d/home");
    assert_eq!(listing.stderr.matches("d/proc: not entered: it is another file system").count(), 2);
    assert_eq!(listing.text(), "d/\nd/home/\nd/home/f\nd/proc/\n");
}

#[test]
#[ignore = "needs root, acl and attr"]
fn owners_acls_and_extended_attributes_are_kept() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&format!(
        "{TREE} chown 3000000:7 d/a d/private d/fifo; chown -h 5:6 d/link; mknod null c 1 3
        setfattr -n 'user.a=b%3D' -v 0x000aff d/a; setfattr -n user.empty d/private d/holes
        setfacl -m u:9:r d/large; setfacl -dm g:9:rx d/private
        attributes() {{ (cd $1; find d ! -type l -print0 | sort -z | xargs -0 getfattr -d -m - -e hex); }}
        aegisx pack -k key d; aegisx unpack -k key d.tar.aegisx -C out; mkdir gnu
        aegisx decrypt -k key <d.tar.aegisx | tar -x --xattrs --xattrs-include '*' -C gnu
        tar -c --xattrs -S d | aegisx encrypt -k key | aegisx unpack -k key -C back
        aegisx unpack -k key d.tar.aegisx -C out -f; mkdir shared; setfacl -dm u:8:rwx shared
        aegisx unpack -k key d.tar.aegisx -C shared; for dir in out gnu back shared; do same $dir; diff <(attributes .) <(attributes $dir) >&2; done
        aegisx pack -k key null pass -o - | aegisx decrypt -k key | tar tv; attributes out | grep -c ^user"
    ));
    let ran = ran.exits(0);
    assert!(ran.text().contains(" 1,3 ") && ran.text().ends_with("\n4\n"), "{}", ran.text());
}

#[test]
#[ignore = "needs bsdtar and zstd"]
fn gnu_tar_bsdtar_and_zstd_read_ours() {
    Sandbox::new().ok(&format!(
        "export LC_ALL=C.UTF-8; {TREE} aegisx pack -k key d; aegisx pack -k key -z d; mkdir gnu bsd gnu-z bsd-z
        aegisx decrypt -k key d.tar.aegisx d.tar.zst.aegisx; zstd -qt d.tar.zst
        tar -xpf d.tar -C gnu; bsdtar -xpf d.tar -C bsd; bsdtar -xpf d.tar.zst -C bsd-z
        zstd -qdc d.tar.zst | tar -xp -C gnu-z; for dir in gnu bsd gnu-z bsd-z; do same $dir; done
        for n in 0 1 600000; do seq $n | aegisx encrypt -z -k key | aegisx decrypt -k key | zstd -d | cmp - <(seq $n); done"
    ));
}

#[test]
#[ignore = "needs bsdtar and zstd"]
fn we_read_theirs() {
    Sandbox::new().ok(&format!(
        "export LC_ALL=C.UTF-8; {TREE} n=0
        check() {{ n=$((n + 1)); aegisx encrypt -k key -o $n.aegisx --from-command -- \"$@\"
            aegisx unpack -k key $n.aegisx -C $n; same $n; aegisx unpack -k key $n.aegisx -C $n-one d/zero; }}
        for version in 0.0 0.1 1.0; do check tar -cS --format pax --sparse-version $version d; done
        check sh -c 'find d -depth -print0 | tar -cS --format pax --null --no-recursion -T -'
        check sh -c 'tar -cS --format pax d | zstd -q --long'
        check sh -c 'bsdtar -c --format pax d 2>/dev/null; :'
        check sh -c 'bsdtar -cf - --zstd --format pax d 2>/dev/null; :'
        TIME=%Ts; check tar -cS --format gnu -V label d; check tar -cS --format oldgnu --zstd d
        mkdir -p plain/sub; seq 9 >plain/sub/f
        for format in v7 ustar; do tar -c --format $format plain | aegisx encrypt -k key | aegisx unpack -k key -C $format
            diff -r plain $format/plain; done
        seq 600000 >f; for zstd in 'zstd -qc f' 'pzstd -q -1 -c f'; do $zstd | aegisx encrypt -k key | aegisx decrypt -z -k key | cmp - f; done"
    ));
}
