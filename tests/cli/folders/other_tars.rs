//! Odd entries that other programs write, with GNU tar and bsdtar as the reference.

use crate::portable::Tar;
use crate::sandbox::*;

fn folder_with_size(flag: u8) -> Vec<u8> {
    let folder = Tar::default().header(flag, "d/", "", 0o755, 4096);
    ["a", "b", "c", "d", "e", "f"]
        .iter()
        .fold(folder, |tar, it| tar.file(&format!("d/{it}"), it))
        .end()
}

fn top_named_slash() -> Vec<u8> {
    Tar::default().header(b'5', "/", "", 0o750, 0).file("a", "a").end()
}

#[test]
fn a_name_that_ends_in_a_slash_is_a_folder_and_has_no_data() {
    for flag in [0, b'0', b'5', b'7'] {
        let sandbox = Sandbox::new();
        sandbox.seal(folder_with_size(flag)).unpack("").ok();
        assert_eq!(sandbox.ok("cat out/d/*").text(), "abcdef");
    }
}

#[test]
fn a_folder_named_slash_is_the_top() {
    let sandbox = Sandbox::new();
    sandbox.seal(top_named_slash()).unpack("").ok();
    assert_eq!(sandbox.ok("stat -c %a out; cat out/a").text(), "750\na");
}

#[test]
#[ignore = "needs bsdtar"]
fn gnu_tar_and_bsdtar_make_the_same_of_odd_folders() {
    for tar in [0, b'0', b'5', b'7'].map(folder_with_size).into_iter().chain([top_named_slash()]) {
        let sandbox = Sandbox::new();
        sandbox.write("t", &tar).seal(tar).unpack("").ok();
        sandbox.ok("for tar in tar bsdtar; do mkdir $tar; $tar -xf t -C $tar 2>/dev/null; diff -r $tar out; done");
    }
}

#[test]
fn a_symlink_that_windows_has_marked_is_an_ordinary_one_here() {
    let sandbox = Sandbox::new();
    let tar = Tar::default().pax(&[("LIBARCHIVE.symlinktype", "dir")]).symlink("link", "d");
    sandbox.seal(tar.file("d/a", "x").end()).unpack("").ok();
    assert_eq!(sandbox.ok("readlink out/link; cat out/link/a").text(), "d\nx");
}
