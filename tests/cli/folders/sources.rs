//! Files and file systems that are not what they seem to `pack`.

use crate::sandbox::*;

const SPARSE: &str = "mkdir -p d; truncate -s 20M d/f
    for at in 2 9; do head -c 1M /dev/urandom | dd of=d/f bs=1M seek=$at conv=notrunc iflag=fullblock status=none; done";
const IS_WHOLE_AND_SPARSE: &str = "rm -rf out; aegisx unpack -k key t -C out; cmp d/f out/d/f
    (( $(stat -c %s t) < 2200000 && $(du -k out/d/f | cut -f1) < 2200 ))";

#[test]
#[ignore = "needs strace"]
fn data_that_the_file_system_calls_a_hole_is_packed() {
    Sandbox::new().ok(&format!(
        r#"{SPARSE}; for call in 1 2 3; do
            strace -qqfo ../calls -P "$PWD/d/f" -e inject=lseek:error=ENXIO:when=$call aegisx pack -k key d -fo t
            {IS_WHOLE_AND_SPARSE}
        done"#
    ));
}

#[test]
#[ignore = "needs root and strace"]
fn an_unknown_file_system_is_never_asked_for_holes() {
    Sandbox::new()
        .write(
            "script",
            format!(
                "mount -t ramfs none d; {SPARSE}
        strace -qqfo ../calls -e trace=lseek aegisx pack -k key d -o t; {IS_WHOLE_AND_SPARSE}"
            ),
        )
        .ok("mkdir d; unshare -m bash -eu script; [[ $(<../calls) != *SEEK_DATA* ]]");
}

/// Runs `script` in an overlay over Btrfs. There, the files of all subvolumes have one device number,
/// and each subvolume gives out the same inode numbers.
fn on_overlay_over_btrfs(setup: &str, script: &str) -> Ran {
    let script = format!(
        "truncate -s 120M image; mkfs.btrfs -q image >/dev/null; mkdir disk top; mount -o loop image disk
        (cd disk; for name in lower lower/a lower/b; do btrfs -q subvolume create $name; done
            mkdir upper work; cd lower; {setup})
        mount -t overlay none -o lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work top
        {script}"
    );
    Sandbox::new().write("script", script).run("unshare -m bash -eu script")
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn a_file_that_only_has_the_inode_number_of_the_output_is_packed() {
    let script = "aegisx pack -k key top -o top/staged; aegisx list -k key top/staged | grep -c '^top/./.'
        aegisx pack -k key top -o - >top/redirected; aegisx list -k key top/redirected >names
        grep -c '^top/./.' names; [[ $(<names) != *redirected* ]]
        find top/a -type f -inum $(stat -c %i top/redirected) | wc -l
        find top/a -type f | aegisx pack -k key --files-from - -fo top/staged; aegisx list -k key top/staged | wc -l";
    let ran = on_overlay_over_btrfs("touch a/{1..100}", script).exits(0);
    assert_eq!(ran.text(), "100\n100\n1\n100\n");
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn a_folder_that_only_has_the_inode_number_of_the_state_or_the_output_folder_is_entered() {
    let setup = "mkdir -p a/{1..3}; touch a/{1..3}/f; sleep .02; mkdir b/{destinations,out}";
    let script = "[[ top/a/1 -ef top/b/destinations && top/a/2 -ef top/b/out ]]
        export AEGISX_STATE_DIR=$PWD/top/b
        aegisx pack top/a --dry-run | grep -c /f; aegisx encrypt -k key --recursive top/a --output-dir top/b/out
        find top/b/out -name f.aegisx | wc -l";
    assert_eq!(on_overlay_over_btrfs(setup, script).exits(0).text(), "3\n3\n");
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn files_that_only_share_an_inode_number_do_not_become_hard_links() {
    let setup = "for name in a b; do echo $name >$name/f; ln $name/f $name/z; touch -d @1 $name/f; sleep .02; done";
    let script = "[[ top/a/f -ef top/b/f ]]; aegisx pack -k key top/{a,b}/f top/{a,b}/z -o t
        aegisx unpack -k key t -C out; cd out/top; cat a/* b/*; [[ a/f -ef a/z && b/f -ef b/z ]]";
    assert_eq!(on_overlay_over_btrfs(setup, script).exits(0).text(), "a\na\nb\nb\n");
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn one_file_system_names_the_subvolumes_that_it_does_not_enter() {
    let ran = on_overlay_over_btrfs(
        "touch f a/f",
        "aegisx pack -k key --one-file-system disk/lower -o t",
    );
    ran.exits(0).says("disk/lower/a: not entered").says("disk/lower/b: not entered");
}

#[test]
fn files_in_proc_and_sys_are_packed_with_their_contents() {
    Sandbox::new().ok("files='/proc/version /proc/filesystems /proc/sys/kernel/pid_max /sys/devices/system/cpu/possible'
        aegisx pack -k key $files -o t; aegisx unpack -k key t -C out
        for file in $files; do cat $file | cmp - out$file; done");
}

#[test]
fn a_file_in_proc_that_cannot_be_read_whole_is_named() {
    let sandbox = Sandbox::new();
    let ran =
        sandbox.run("aegisx pack -k key pass /proc/$$/mem /proc/self/pagemap -o t; exit").exits(1);
    ran.says("mem: not packed").says("pagemap: not packed");
    assert_eq!(sandbox.ok("aegisx list -k key t.incomplete*").text(), "pass\n");
}

#[test]
#[ignore = "needs python3"]
fn a_file_under_a_write_lease_is_packed_once_the_holder_has_written_it_out() {
    let holder = "import fcntl, os, signal, subprocess, sys
file = os.open('d/f', os.O_RDWR)
def give_up(*_):
    os.write(file, b'new')
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
signal.signal(signal.SIGIO, give_up)
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
sys.exit(subprocess.call(sys.argv[1:]))";
    let sandbox = Sandbox::new();
    sandbox.write("holder.py", holder).ok("mkdir d; printf old >d/f
        python3 holder.py aegisx pack -k key d -o t; aegisx unpack -k key t -C out");
    assert_eq!(sandbox.read("out/d/f"), b"new");
}

#[test]
fn what_has_taken_a_name_since_the_listing_is_packed_as_what_it_is() {
    for (paths, change) in [
        ("d", "rm d/y; mkdir -p d/y/sub; echo 3 >d/y/sub/f"),
        ("d", "mv d/y d/b; mkdir d/y; echo 3 >d/y/f"),
        ("d", "rm d/c; mkdir d/c; echo 3 >d/c/f"),
        ("d/big d/c", "rm d/c; mkdir d/c; echo 3 >d/c/f; rm -r d/[m-z]*"),
        ("d", "rm d/ylink; mkdir d/ylink; echo 3 >d/ylink/f"),
        ("d", "ln -sf big d/y; ln -sf big d/c"),
        ("d", "rm -r d/z; echo 3 >d/z"),
        ("d", "mv d/z d/b; ln -s b d/z"),
    ] {
        // The pipe holds the run up in d/big. The folders between are more than `pack` looks ahead.
        Sandbox::new().ok(&format!(
            "mkdir -p d/m{{00..40}} d/z; echo 1 >d/z/f; echo 2 >d/y; ln -s big d/ylink
            head -c 12M /dev/urandom >d/big; head -c 1M d/big >d/c
            aegisx pack -k key -j1 {paths} -o - | {{ dd bs=64K count=2 iflag=fullblock status=none; {change}; cat; }} >t
            aegisx unpack -k key t -C out; diff -r --no-dereference d out/d >&2"
        ));
    }
}
