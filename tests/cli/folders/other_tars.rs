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

#[test]
fn any_number_of_hard_links_is_restored_without_their_first_names() {
    // With names this long, the links take more memory than `unpack` uses for one round.
    const FILES: usize = 4500;
    let deep = format!("new{}", format!("/{}", "n".repeat(250)).repeat(15));
    let mut tar =
        (0..FILES).fold(Tar::default(), |tar, it| tar.file(&format!("old/{it}"), it.to_string()));
    for (prefix, number) in ["a", "b"].into_iter().flat_map(|it| (0..FILES).map(move |n| (it, n))) {
        let name = format!("{deep}/{prefix}{number}");
        tar = tar.pax(&[("path", &name)]).hard_link("link", &format!("old/{number}"));
    }
    // A later member replaces a link, in whichever round that is.
    for number in 0..20 {
        tar = tar.pax(&[("path", &format!("{deep}/b{number}"))]).file("file", "later");
    }
    let sandbox = Sandbox::new();
    sandbox.seal(tar.end()).unpack("new --no-sync").ok();
    let counts = sandbox.ok("ls out; find out -type f -printf '%n\\n' | sort | uniq -c | xargs");
    assert_eq!(counts.text(), format!("new\n40 1 {} 2\n", 2 * FILES - 40));
    for number in 0..FILES {
        let [a, b] = ["a", "b"].map(|prefix| sandbox.read(&format!("out/{deep}/{prefix}{number}")));
        assert_eq!(a, number.to_string().as_bytes());
        assert_eq!(b, if number < 20 { &b"later"[..] } else { &a });
    }
}
