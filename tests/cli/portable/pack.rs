//! `pack`, with the other features and with damage.

#[cfg(target_os = "linux")]
mod costs;
pub mod forge;
mod index;

use super::run::*;
use super::tar::Tar;

const FORMS: &[&str] = if cfg!(feature = "zstd") { &["", "-z"] } else { &[""] };
const NAMES: [&str; 4] = ["d/a", "d/b/large", "d/b/small", "d/c"];

/// Bytes that don't compress, so that an offset means the same with `-z`.
pub fn noise(seed: &str, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

impl Sandbox {
    fn with_tree(self) -> Self {
        self.folders(&["d/b", "d/empty"]);
        for (name, len) in NAMES.into_iter().zip([0, 17 * SEGMENT + 1, 513, 3]) {
            self.write(name, noise(name, len));
        }
        self
    }

    /// The files under `out`, each of which must be as its original is. They are then removed.
    #[track_caller]
    fn take_restored(&self) -> Vec<String> {
        let files = self.files_in("out");
        for name in &files {
            assert!(self.read(name) == self.read(&format!("out/{name}")), "{name}");
        }
        let _ = std::fs::remove_dir_all(self.path("out"));
        files
    }
}

#[test]
fn every_form_is_read_every_way() {
    let sandbox = Sandbox::new().with_tree();
    for form in FORMS {
        for flags in ["-j1", "--pad --segment-size 4K", "--armor"] {
            sandbox.aegisx(format!("pack -k key d -fo t.aegisx {form} {flags}")).ok();
            for via in [Via::Name, Via::Pipe] {
                let listing = sandbox.aegisx("list -k key").input(via, "t.aegisx").ok();
                assert_eq!(listing.text(), "d/\nd/a\nd/b/\nd/b/large\nd/b/small\nd/c\nd/empty/\n");
                sandbox.aegisx("unpack -k key -C out").input(via, "t.aegisx").ok();
                assert!(sandbox.has("out/d/empty"));
                assert_eq!(sandbox.take_restored(), NAMES);
            }
            sandbox.aegisx("unpack -k key -C out - ./d/c").input(Via::Pipe, "t.aegisx").ok();
            sandbox.unpack("d/b/small").ok();
            assert_eq!(sandbox.take_restored(), NAMES[2..]);
        }
    }
}

#[test]
fn names_come_from_the_paths_and_no_member_comes_twice() {
    let sandbox = Sandbox::new().with_tree();
    let list = |arguments: &str| {
        let archive = sandbox.aegisx(format!("pack -k key -o - {arguments}")).ok().stdout;
        let listing = sandbox.aegisx("list -k key").pipe(archive).ok();
        let rehearsed = sandbox.aegisx(format!("pack --dry-run {arguments}")).ok();
        assert_eq!(listing.text(), rehearsed.text());
        listing.text().replace('\n', " ")
    };
    assert_eq!(list("d/b/small ./d/b/ d/b pass"), "d/b/small d/b/ d/b/large pass ");
    assert_eq!(list("d d/c d/b/small --exclude b"), "d/ d/a d/c d/empty/ d/b/small ");
    assert_eq!(list("d/empty/../c"), "c ");
    assert_eq!(list("d/b --exclude b/ --exclude large"), "d/b/ d/b/small ");
    assert_eq!(list("d --exclude b/ --exclude /a"), "d/ d/c d/empty/ ");
    sandbox.write("names", "d/c\r\nd/b\r\nd/b/large\r\n");
    assert_eq!(list("--files-from names --exclude small"), "d/c d/b/ d/b/large ");

    sandbox.aegisx("pack -k key d/b/").ok();
    sandbox.aegisx("pack -k key d --output-dir vault").ok();
    assert!(sandbox.has("d/b.tar.aegisx") && sandbox.has("vault/d.tar.aegisx"));
    sandbox.write("c", "another");
    for (arguments, code, message) in [
        ("d pass", 2, "name the archive with -o"),
        ("d --rm", 2, "--rm"),
        ("- -o x", 2, "stdin is neither"),
        ("c d/empty/../c -o x", 2, "would both"),
        ("d/b", 1, "already exists"),
        ("gone -fo vault/d.tar.aegisx", 1, "gone: "),
        ("c --exclude c", 1, "nothing to pack"),
        ("d/empty -fo vault/d.tar.aegisx", 1, "the old archive stays"),
        ("c d -fo c", 1, "same file as an input"),
        ("d d/c -fo d/c", 1, "same file as an input"),
        ("c d/b.tar.aegisx -fo d/b.tar.aegisx", 1, "same file as an input"),
        ("d -fo key", 1, "same file as a key"),
    ] {
        sandbox.aegisx(format!("pack -k key {arguments}")).refuses(code, message);
    }
    sandbox.aegisx("pack -k key gone c -o x").run().exits(1).says("gone: not packed");
    assert_eq!(sandbox.aegisx("list -k key x.incomplete").ok().text(), "c\n");
    sandbox.aegisx("pack -k key d/empty").refuses(1, "found no file to pack");
    sandbox.aegisx("pack -k key d c --exclude d -o y").run().exits(0).says("warning: d: excluded");
    sandbox.aegisx("encrypt -k key d").refuses(1, "hint: `aegisx pack`");
}

#[test]
fn an_archive_never_holds_itself_or_its_companions() {
    let sandbox = Sandbox::with_signed_file(1);
    sandbox.folders(&["d"]).write("d/a", "x");
    for _night in 0..2 {
        sandbox.aegisx("pack -k key d -fo d/t --parity 5 --signing-key web1").ok();
        assert_eq!(sandbox.aegisx("pack d -o d/t --dry-run").ok().text(), "d/\nd/a\n");
        assert_eq!(sandbox.aegisx("list -k key d/t").ok().text(), "d/\nd/a\n");
    }
    sandbox.aegisx("pack -k key --files-from - -fo d/t").pipe("d/t").refuses(1, "nothing to pack");
    sandbox
        .write("d/text", "mine")
        .aegisx("pack -k key d --exclude t --exclude t.* -fo d/text")
        .ok();
    assert_eq!(sandbox.aegisx("list -k key d/text").ok().text(), "d/\nd/a\nd/text\n");
    sandbox.aegisx("pack -k key d -o - --exclude t*").append_to("d/redirected").ok();
    assert_eq!(sandbox.aegisx("list -k key d/redirected").ok().text(), "d/\nd/a\n");
}

#[test]
fn damage_costs_only_the_member_that_it_is_in_and_parity_saves_that_too() {
    let sandbox = Sandbox::new().with_tree();
    for flags in FORMS.iter().map(|&form| if form.is_empty() { "--pad" } else { form }) {
        sandbox
            .aegisx(format!("pack -k key d -fo t.aegisx --parity-file p --parity 20 {flags}"))
            .ok();
        sandbox.edit("t.aegisx", "end", |file| *file.iter_mut().nth_back(99).unwrap() ^= 1);
        sandbox.aegisx("unpack -k key end -C out").run().exits(4).says("spare header");
        assert_eq!(sandbox.take_restored(), NAMES);

        sandbox.edit("t.aegisx", "t.aegisx", |file| file[8 * SEGMENT] ^= 1);
        // These never read the large member's data.
        sandbox.aegisx("list -k key t.aegisx").ok();
        sandbox.unpack("d/c").ok();
        assert_eq!(sandbox.take_restored(), ["d/c"]);

        sandbox.unpack("").run().exits(4).says("d/b/large is lost: damaged segment");
        assert_eq!(sandbox.take_restored(), ["d/a", "d/b/small", "d/c"]);
        let piped = sandbox.aegisx("unpack -k key -C out").input(Via::Pipe, "t.aegisx");
        piped.run().exits(4).says("d/b/large is lost, and all after it");
        assert_eq!(sandbox.take_restored(), ["d/a"]);

        for _damaged_header in [false, true] {
            sandbox.unpack("--parity-file p").run().exits(0).says("with the help of its parity");
            assert_eq!(sandbox.take_restored(), NAMES);
            sandbox.edit("t.aegisx", "t.aegisx", |file| file[..8].fill(0));
        }
    }
}

#[test]
fn members_are_found_after_lost_headers_but_never_inside_a_member() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d"]).write("planted", "x").aegisx("pack -k key planted").ok();
    let inner = sandbox.decrypt("-k key", "planted.tar.aegisx");
    let own_offset = 2 * (1536 + 16 * SEGMENT) + 1536;
    // Another archive's member, which even knows where it will lie.
    let mark = format!("aegisx {:016x} {:016x}", 7, own_offset + 1536 + 4 * SEGMENT);
    let forged = Tar::default().pax(&[("comment", &mark)]).file("planted", "x").0;
    let mut nested = [noise("c", 4 * SEGMENT), forged, inner].concat();
    nested.extend(noise("rest", 12 * SEGMENT));
    sandbox.write("d/a", noise("a", 16 * SEGMENT)).write("d/b", noise("b", 16 * SEGMENT));
    sandbox.write("d/c", nested).write("d/d", "last");
    sandbox.write("d/e", noise("e", 2 * SEGMENT));
    for form in FORMS {
        sandbox.aegisx(format!("pack -k key d -fo whole {form}")).ok();
        let plaintext = sandbox.decrypt(&format!("-k key {form}"), "whole");
        assert!(
            plaintext[own_offset + 1536 + 4 * SEGMENT + 512..]
                .starts_with(format!("52 comment={mark}").as_bytes())
        );
        sandbox.edit("whole", "t.aegisx", |file| file[32 * SEGMENT + SEGMENT / 2] ^= 1);
        sandbox.unpack("").run().exits(4).says("d/b is lost").says("d/c is lost");
        assert_eq!(sandbox.take_restored(), ["d/a", "d/d", "d/e"]);
        // With the index lost as well, only the marks show where members start. With -z, the seek
        // table would be lost too.
        if form.is_empty() {
            sandbox
                .edit("t.aegisx", "t.aegisx", |file| *file.iter_mut().nth_back(4200).unwrap() ^= 1);
            let listing = sandbox.aegisx("list -k key t.aegisx").run().exits(4);
            assert_eq!(
                listing.says("members are lost after d/b").text(),
                "d/\nd/a\nd/b\nd/d\nd/e\n"
            );
        }

        sandbox.edit("whole", "t.aegisx", |file| file[SEGMENT / 2] ^= 1);
        sandbox.unpack("").run().exits(4).says("d is lost").says("d/a is lost").says("mode 0700");
        #[cfg(unix)]
        sandbox.ok("ls -ld out/d | grep -q ^drwx------");
        assert_eq!(sandbox.take_restored(), ["d/b", "d/c", "d/d", "d/e"]);
    }
}

#[test]
fn with_a_signer_nothing_is_listed_or_restored_until_all_has_passed() {
    let sandbox = Sandbox::with_signed_file(1).with_tree();
    for form in FORMS {
        sandbox.aegisx(format!("pack -k key d -fo t.aegisx --signing-key web1 {form}")).ok();
        sandbox.unpack("--signer web2.pub").refuses(7, "foreign");
        sandbox.unpack("--signer web1.pub d/c").ok();
        let piped = "unpack -k key -C out --signer web1.pub --signature t.aegisx.sig - d/b";
        sandbox.aegisx(piped).input(Via::Pipe, "t.aegisx").ok();
        assert_eq!(sandbox.take_restored(), NAMES[1..]);

        sandbox.aegisx("protect -f --parity 20 --parity-file p t.aegisx").ok();
        sandbox.edit("t.aegisx", "t.aegisx", |file| file[8 * SEGMENT] ^= 1);
        sandbox.unpack("--signer web1.pub d/a").refuses(4, "damaged");
        sandbox.unpack("--verify-first").refuses(4, "damaged");
        assert_eq!(
            sandbox.aegisx("list -k key t.aegisx --signer web1.pub").refuses(4, "damaged").text(),
            ""
        );
        sandbox.unpack("--signer web1.pub --parity-file p").run().exits(0).says("its parity");
        assert_eq!(sandbox.take_restored(), NAMES);
    }
}

#[test]
fn the_archives_of_the_corpus_are_restored() {
    let frozen = |name| std::fs::read(format!("{ROOT}/tests/corpus/archives-v1/{name}")).unwrap();
    let sandbox = Sandbox::new();
    let counted: Vec<u8> = (0..20_000).map(|index| (index % 251) as u8).collect();
    sandbox.folders(&["d/b"]).write("d/b/café", counted).write("d/c", "last\n");
    sandbox
        .write("d/b/holes", [&vec![0; 1 << 20][..], b"end"].concat())
        .write("key", frozen("key"));
    for name in ["d.tar.aegisx", "d.tar.zst.aegisx"].into_iter().take(FORMS.len()) {
        let listing = sandbox.write("t.aegisx", frozen(name)).aegisx("list -k key t.aegisx").ok();
        assert_eq!(listing.text(), "d/\nd/b/\nd/b/café\nd/b/holes\nd/c\nd/empty/\nd/link\n");
        sandbox.unpack("d/b d/c").ok();
        assert_eq!(sandbox.take_restored(), ["d/b/café", "d/b/holes", "d/c"]);
    }

    // Only their marks show where the members after a lost header start.
    let mut damaged = frozen("d.tar.aegisx");
    damaged[5000] ^= 1;
    sandbox.write("t.aegisx", damaged).unpack("d/b d/c").run().exits(4);
    assert_eq!(sandbox.take_restored(), ["d/b/holes", "d/c"]);
}
