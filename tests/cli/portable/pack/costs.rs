//! What an index saves in bytes read, what it adds to an archive, and what other programs make of it.

use super::{FORMS, noise};
use crate::portable::run::*;

const MB: usize = 1_000_000;

impl Sandbox {
    /// How many more bytes the command reads than one that does nothing. A shell's count includes
    /// the children that it has waited for.
    #[track_caller]
    pub fn bytes_read_by(&self, arguments: &str) -> usize {
        let count = |arguments: &str| -> usize {
            let script =
                format!("aegisx {arguments} >/dev/null; sed -n 's/rchar: //p' /proc/$$/io");
            self.ok(&script).text().trim().parse().unwrap()
        };
        count(arguments) - count("--version")
    }
}

#[test]
fn only_what_is_wanted_is_read_and_the_index_is_small() {
    let sandbox = Sandbox::new();
    let name = |number: usize| format!("d/{}/{}/file-{number}.png", number / 1000, number / 100);
    for number in 0..8000 {
        sandbox.folders(&[name(number).rsplit_once('/').unwrap().0]);
        sandbox.write(&name(number), noise(&name(number), 3072));
    }
    sandbox.hard_link(&name(4321), "d/link");
    let members = 8000 + 80 + 8 + 2;
    for form in FORMS {
        sandbox.aegisx(format!("pack -k key d -fo t.aegisx {form}")).ok();
        let size = sandbox.read("t.aegisx").len();
        let unpack = |name: &str| {
            sandbox.bytes_read_by(&format!("unpack -j8 -k key t.aegisx -C out {name}"))
        };
        for name in [name(0), name(2500), name(5555), name(7999), "d/link".into()] {
            let count = unpack(&name);
            // A hard link takes its data from a second member.
            let members = if name == "d/link" { 2 } else { 1 };
            assert!(count <= members * 2 * MB, "{name}: {count}");
            assert_eq!(sandbox.take_restored(), [name]);
        }
        let count = unpack("d/3");
        assert!(count <= size / 8 + 2 * MB, "{count} of {size}");
        assert_eq!(sandbox.take_restored().len(), 1000);
        let count = sandbox.bytes_read_by("list -k key t.aegisx");
        assert!(count <= size * 3 / 100, "{count} of {size}");
        let count = unpack("");
        assert!((size..size * 105 / 100).contains(&count), "{count} of {size}");
        assert_eq!(sandbox.take_restored().len(), 8001);
        if form.is_empty() {
            let without_index = members * 1536 + 8000 * 3072 + 1024;
            let added = sandbox.decrypt("-k key", "t.aegisx").len() - without_index;
            assert!(added <= 40 * members, "{added}");
        }
    }
}

/// `check ARGUMENTS` packs those to a pipe. Each tar must restore `d` from it and exit 0, as `unpack` must.
const CHECK: &str = r#"
    set -o pipefail; export LC_ALL=C.UTF-8
    describe() { (cd $1; find d $only -printf '%p %y %m %s %n %l %Ts\n' | sed '/ d /s/ [0-9]* [0-9]*  / /' | sort); }
    python_tar() { python3 -W ignore -c 'import sys, tarfile
tar = tarfile.open(fileobj=sys.stdin.buffer, mode="r|")
tar.extraction_filter = lambda member, path: member
tar.extractall(sys.argv[2])' "$@"; }
    check() {
        aegisx pack -k key "$@" -o - | cat >t.aegisx
        for tar in 'tar -xp' 'bsdtar -xpf -' python_tar; do
            mkdir out; aegisx decrypt -k key $z <t.aegisx | $tar -C out
            diff <(describe .) <(describe out) >&2; [[ $(ls -A out) == d ]]; rm -r out
        done
        aegisx unpack -k key t.aegisx -C out --no-sync; diff <(describe .) <(describe out) >&2; rm -r out
        cmp <(aegisx list -k key t.aegisx) <(cat t.aegisx | aegisx list -k key)
    }
    only= z=
"#;

#[test]
#[ignore = "needs bsdtar and python3"]
#[cfg(feature = "zstd")]
fn other_tars_restore_the_same_tree() {
    Sandbox::new().ok(&format!(
        "{CHECK} mkdir -p d/sub d/z; echo 1 >d/a; ln d/a d/z/same; seq 99999 >d/z/zz; chmod 750 d
        (cd d/sub; seq -f $(printf 'n%.0s' {{1..200}})%g 1500 | xargs touch)
        touch -d @1000000000 d d/sub d/z; check d; z=-z check -z d
        only='-type f'; find d -type f | sort >names; check --files-from names; z=-z check -z --files-from names"
    ));
}

#[test]
#[ignore = "needs bsdtar and python3"]
fn an_index_too_long_to_wait_for_the_end_goes_into_members() {
    let sandbox = Sandbox::new();
    // Each entry holds the target of its symlink.
    sandbox.folders(&["d/sub"]).write("d/z", "last");
    for number in 0..2400 {
        let path = sandbox.path(&format!("d/sub/{number}"));
        std::os::unix::fs::symlink("target/".repeat(570) + "x", path).unwrap();
    }
    sandbox.ok(&format!("{CHECK} only='! -type l'; touch -d @1000000000 d d/sub; check d"));
    let tar = sandbox.decrypt("-k key", "t.aegisx");
    let first = |text: &str| memchr::memmem::find(&tar, text.as_bytes()).unwrap();
    assert!(first("aegisx block=") < first("d/z\0"));
    assert!(sandbox.bytes_read_by("unpack -k key t.aegisx -C out d/sub/1000 d/z") <= 2 * MB);
    assert_eq!(sandbox.files_in("out"), ["d/sub/1000", "d/z"]);
}
