//! The index of an archive: sound, damaged and forged.

use std::collections::BTreeSet;

use super::forge::{Claim, Forge, number, record, string};
use super::{FORMS, noise};
use crate::portable::run::*;
use crate::portable::tar::Tar;

const DISAGREES: &str = "the index disagrees with the headers";

fn honest() -> Forge {
    Forge::default().folder("d").file("d/a", "one").file("d/b", "two").file("d/c", "three")
}

fn lying(lie: impl FnOnce(&mut Vec<Claim>)) -> Vec<u8> {
    let mut forge = honest();
    lie(&mut forge.claims);
    forge.end()
}

impl Sandbox {
    fn list(&self, more: &str) -> Run<'_> {
        self.aegisx(format!("list -k key t.aegisx {more}"))
    }

    /// The listing from the index must be the one from the headers, which a pipe gives.
    #[track_caller]
    fn assert_index_is_true(&self) {
        let piped = self.aegisx("list -k key --json").input(Via::Pipe, "t.aegisx").ok();
        assert!(self.list("--json").ok().text() == piped.text());
    }

    /// Files in `d` whose long names fill several pages. They hold no more than 200 bytes each.
    fn with_many_files(&self) -> Vec<String> {
        let name = |number: u32| format!("d/{}/{number:04}{}", number / 400, "n".repeat(90));
        let names: Vec<_> = (0..1200).map(name).collect();
        self.folders(&["d/0", "d/1", "d/2"]);
        names.iter().for_each(|name| _ = self.write(name, noise(name, 200)));
        names
    }

    /// Flips a bit in the segment that holds this offset of the plaintext.
    fn damage_at(&self, offset: usize) {
        self.edit("whole", "t.aegisx", |file| {
            let header_len = u32::from_le_bytes(*file[32..].first_chunk().unwrap()) as usize;
            file[header_len + offset / 4096 * (4096 + 32)] ^= 1;
        });
        let _ = std::fs::remove_dir_all(self.path("out"));
    }
}

#[test]
fn an_index_that_follows_the_specification_is_used() {
    let sandbox = Sandbox::new();
    sandbox.seal(honest().end()).assert_index_is_true();
    sandbox.unpack("d/b").ok();
    assert_eq!(sandbox.files_in("out"), ["d/b"]);
    sandbox.unpack("-f").ok();
    assert_eq!(sandbox.read("out/d/c"), b"three");
    let listing = sandbox.seal(lying(|claims| claims[2].name = "d/x".into())).list("").ok();
    assert_eq!(listing.text(), "d/\nd/a\nd/x\nd/c\n");
}

#[test]
fn an_index_that_disagrees_with_a_header_is_damage() {
    let sandbox = Sandbox::new();
    let lies: [fn(&mut Claim); 6] = [
        |claim| claim.name = "d/b2".into(),
        |claim| claim.len = 2,
        |claim| claim.mode = 0o600,
        |claim| (claim.kind, claim.len) = (5, 0),
        |claim| claim.offset += 1024,
        |claim| claim.offset += 1536,
    ];
    for lie in lies {
        let mut name = String::new();
        sandbox.seal(lying(|claims| {
            lie(&mut claims[2]);
            name.clone_from(&claims[2].name);
        }));
        sandbox.unpack(&name).run().exits(4).says(DISAGREES);
        assert_eq!(sandbox.files_in("out"), [""; 0]);
        sandbox.unpack("").run().exits(4).says(DISAGREES);
        assert_eq!(sandbox.files_in("out"), ["d/a", "d/b", "d/c"]);
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
    for hidden in 0..4 {
        sandbox.seal(lying(|claims| _ = claims.remove(hidden)));
        sandbox.unpack("-f").run().exits(4).says(DISAGREES);
    }
    let phantom = |claims: &mut Vec<Claim>| {
        claims.push(Claim {
            name: "d/z".into(),
            offset: claims[3].offset + 2048,
            ..claims[3].clone()
        })
    };
    sandbox.seal(lying(phantom)).unpack("-f").run().exits(4).says(DISAGREES);
    sandbox.unpack("d/z").run().exits(4).says(DISAGREES);
}

#[test]
fn a_forged_index_cannot_lead_out_of_the_folder() {
    let sandbox = Sandbox::new();
    let forge = || Forge::default().folder("d").file("../escaped", "x").file("d/a", "x");
    sandbox.seal(forge().end()).unpack("../escaped").run().exits(1).says("its name has .. in it");
    let mut hiding = forge();
    hiding.claims[1].name = "d/harmless".into();
    sandbox.seal(hiding.end()).unpack("d/harmless").run().exits(4).says(DISAGREES);
    sandbox.unpack("").run().exits(4).says("its name has .. in it");
    sandbox.seal(lying(|claims| claims[1].name = "../escaped".into()));
    sandbox.unpack("../escaped").run().exits(4).says(DISAGREES);
    assert!(!sandbox.has("escaped"));

    if cfg!(unix) {
        // The index calls the symlink a folder, whose header is not read for a member in it.
        let mut forge =
            Forge::default().folder("d").symlink("link", "..").file("link/escaped", "x");
        (forge.claims[1].kind, forge.claims[1].mode) = (5, 0o755);
        sandbox.seal(forge.end()).unpack("").run().exits(4).says("is a symlink");
        sandbox.unpack("link/escaped").run().exits(1).says("is a symlink");
        assert!(!sandbox.has("escaped"));
    }
}

#[test]
fn a_malformed_index_is_reported_and_the_headers_are_read() {
    let sandbox = Sandbox::new();
    let page = honest().page();
    let with_page = |page: &[u8]| honest().end_with(page, |row| row);
    let with_root = |root: Vec<u8>| honest().end_with(&page, |_| root);
    let huge = number(1 << 60);
    for tar in [
        with_page(&page[..page.len() - 1]),
        with_page(&[0xff; 40]),
        with_page(&[number(5), number(0), huge.clone()].concat()),
        with_page(&[number(5), huge.clone(), string(b"d")].concat()),
        with_page(&[number(5), number(0), string(b"d"), huge.clone()].concat()),
        with_page(&[number(5 | 1 << 10), number(0), string(b"d"), number(0)].concat()),
        with_root([number(1), huge.clone()].concat()),
        with_root(record(3, &[number(0), huge.clone()])),
        with_root(record(3, &[huge.clone(), number(9)])),
        with_root(record(3, &[number(0), number(0)]).repeat(100_000)),
        honest().end_with(&page, |row| row.repeat(2)),
    ] {
        let listing = sandbox.seal(tar).list("").run().exits(4).says("its index cannot be read");
        assert_eq!(listing.text(), "d/\nd/a\nd/b\nd/c\n");
        sandbox.unpack("d/c").run().exits(4);
        assert_eq!(sandbox.files_in("out"), ["d/c"]);
        sandbox.unpack("-f").run().exits(4);
        assert_eq!(sandbox.files_in("out"), ["d/a", "d/b", "d/c"]);
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}

#[test]
fn an_index_that_is_not_the_archives_own_is_ignored() {
    let sandbox = Sandbox::new();
    let tar = lying(|claims| claims[2].name = "d/x".into());
    let replaced = |old: &[u8], new: &[u8]| {
        let (mut tar, at) = (tar.clone(), memchr::memmem::find(&tar, old).unwrap());
        tar[at..][..new.len()].copy_from_slice(new);
        tar
    };
    let appended = Tar(tar[..tar.len() - 1024].to_vec()).file("d/new", "x").end();
    for (tar, more) in [
        (replaced(b"index=1", b"index=3"), ""),
        (replaced(b"index=1 0", b"index=1 f"), ""),
        (appended, "d/new\n"),
    ] {
        assert_eq!(sandbox.seal(tar).list("").ok().text(), format!("d/\nd/a\nd/b\nd/c\n{more}"));
    }
    let outer = Tar::default().file("inner.tar", tar).end();
    assert_eq!(sandbox.seal(outer).list("").ok().text(), "inner.tar\n");
}

#[test]
fn each_member_that_damage_has_cost_is_named() {
    let sandbox = Sandbox::new();
    let names = sandbox.with_many_files();
    for form in FORMS {
        sandbox.aegisx(format!("pack -k key d -fo whole --segment-size 4K {form}")).ok();
        let len = sandbox.read("whole").len();
        sandbox.edit("whole", "t.aegisx", |file| file[len / 4..len / 2].fill(0));
        let ran = sandbox.unpack("").run().exits(4);
        let restored = BTreeSet::from_iter(sandbox.take_restored());
        for name in &names {
            assert_ne!(restored.contains(name), ran.stderr.contains(&format!("{name} is lost")));
        }
        assert!((200..1000).contains(&restored.len()), "{}", restored.len());
        assert_eq!(sandbox.list("").ok().text().lines().count(), 1204);
        let lost = names.iter().find(|name| !restored.contains(*name)).unwrap();
        sandbox.unpack(lost).run().exits(4).says(&format!("{lost} is lost"));
    }
}

#[test]
fn damage_to_the_index_costs_no_member() {
    let sandbox = Sandbox::new();
    let names = sandbox.with_many_files();
    sandbox.aegisx("pack -k key d -o whole --segment-size 4K").ok();
    let (tar, listing) =
        (sandbox.decrypt("-k key", "whole"), sandbox.aegisx("list -k key whole").ok());
    let blocks: Vec<_> = memchr::memmem::find_iter(&tar, b"comment=aegisx block=").collect();
    assert!(blocks.len() > 4);
    for offset in [blocks[0] + 9000, blocks[1] + 9000, blocks[3] + 9000, tar.len() - 1600] {
        sandbox.damage_at(offset);
        sandbox.unpack("").run().exits(4);
        assert_eq!(sandbox.take_restored(), names);
        assert_eq!(sandbox.list("").run().exits(4).text(), listing.text());
        sandbox.unpack("d/1").run();
        assert_eq!(sandbox.take_restored(), names[400..800]);
    }
}

#[test]
fn any_name_is_found_in_any_order_with_or_without_a_folder() {
    let sandbox = Sandbox::new();
    let mut names = sandbox.with_many_files();
    // These sort between `d/1` and what is in it, unless `/` comes first.
    for name in ["d/1 x", "d/1.x", "d/large"] {
        sandbox.write(name, noise(name, if name == "d/large" { 300_000 } else { 9 }));
        names.push(name.into());
    }
    names[..1202].sort_by_key(|name| noise(name, 8));
    sandbox.write("names", names.join("\n"));
    for form in FORMS {
        for paths in ["d", "--files-from names"] {
            let archive = sandbox.aegisx(format!("pack -k key {paths} -o - {form}")).ok().stdout;
            sandbox.write("t.aegisx", archive).assert_index_is_true();
            let tar = sandbox.decrypt(&format!("-k key {form}"), "t.aegisx");
            assert!(memchr::memmem::find(&tar, b"comment=aegisx index=1").is_some());
            for name in names.iter().step_by(199).map(|name| &name[..]).chain(["d/1 x", "d/large"])
            {
                sandbox.unpack("").args([name]).ok();
                assert_eq!(sandbox.take_restored(), [name]);
            }
            sandbox.unpack("d/1").ok();
            assert_eq!(sandbox.take_restored().len(), 400);
            sandbox.unpack("").ok();
            assert_eq!(sandbox.take_restored().len(), names.len());
        }
    }
}

#[test]
fn the_size_without_compression_does_not_tell_how_alike_names_are() {
    let sandbox = Sandbox::new();
    let sizes = [false, true].map(|is_random| {
        let folder = if is_random { "r" } else { "s" };
        sandbox.folders(&[folder]);
        for number in 0..100 {
            let rest = if is_random { noise(&format!("{number}"), 30) } else { vec![0; 30] };
            let name = format!("{folder}/{}{number:03}", hex::encode(rest));
            let file = std::fs::File::create(sandbox.path(&name)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
                .unwrap();
        }
        let archive = sandbox.aegisx(format!("pack -k key {folder} -o -")).ok().stdout;
        assert!(memchr::memmem::find(&archive, b"aegisx index").is_none());
        archive.len()
    });
    // The times of the two folders may take different room.
    assert!(sizes[0].abs_diff(sizes[1]) <= 512, "{sizes:?}");
}

#[test]
fn the_indexed_archives_of_the_corpus_are_restored() {
    let frozen =
        |name: &str| std::fs::read(format!("{ROOT}/tests/corpus/index-v1/{name}")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("key", frozen("key"));
    let archives = [("d.tar", 7), ("files.tar", 2), ("many.tar.zst", 708)];
    for (archive, count) in archives.into_iter().take(1 + FORMS.len()) {
        sandbox.write("t.aegisx", frozen(&format!("{archive}.aegisx"))).assert_index_is_true();
        let listing = sandbox.list("").ok();
        assert_eq!(listing.text().lines().count(), count);
        sandbox.unpack("-f d/c").ok();
        assert_eq!(sandbox.read("out/d/c"), b"last\n");
        // With a member's header lost, only the index has all the names.
        sandbox.edit("t.aegisx", "t.aegisx", |file| file[5000] ^= 1);
        assert!(sandbox.list("").ok().stdout == listing.stdout);
    }
}
