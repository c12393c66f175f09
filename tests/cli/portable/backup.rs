//! What a backup does on every system. `tests/cli/backup/` has the rest.

use std::fs;

use serde_json::Value;

use super::pack::forge::Forge;
use super::pack::noise;
use super::run::*;

const BACKUP: &str = "backup -k key d --to v --json";

#[test]
fn each_night_is_restored_with_its_deletions_on_any_disk() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d/sub"]).write("d/big", noise("big", 200_000));
    sandbox.write("d/a", "1").write("d/sub/b", "2");
    let first = sandbox.aegisx(BACKUP).ok().json();
    fs::remove_file(sandbox.path("d/a")).unwrap();
    sandbox.write("d/sub/b", "3").write("d/c", "4");
    let second = sandbox.aegisx(BACKUP).ok().json();
    let counts =
        |it: &Value| format!("{} {} {}", it["full"], it["stored_files"], it["unchanged_files"]);
    assert_eq!([&first, &second].map(counts), ["true 3 0", "false 2 1"]);

    sandbox.aegisx("restore -k key v -C new").run().exits(0);
    assert_eq!(sandbox.tree("new/d"), ["big", "c", "sub/b"]);
    assert!(
        sandbox.read("new/d/big") == sandbox.read("d/big") && sandbox.read("new/d/sub/b") == b"3"
    );
    assert_eq!(sandbox.aegisx("restore -k key v --at 1 -O d/a d/sub").ok().text(), "12");
    sandbox.aegisx("diff -k key v").ok();
    sandbox.aegisx("diff -k key v --at 1").run().exits(8);
    sandbox.aegisx("verify -k key v").ok();

    let history = sandbox.aegisx("list v --history --json").ok();
    for (line, night) in history.text().lines().zip([first, second]) {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(
            line.as_object().unwrap().iter().all(|(key, value)| night[key] == *value),
            "{line}"
        );
        assert_eq!(line["size"], sandbox.read(line["file"].as_str().unwrap()).len());
    }
    assert_eq!(history.text().lines().count(), 2);
}

#[test]
fn the_backup_of_the_corpus_is_restored() {
    let sandbox = Sandbox::new();
    let corpus = |arguments: &str| {
        let folder = format!("{ROOT}/tests/corpus/backup-v1");
        sandbox.aegisx(arguments).args([
            format!("{folder}/backup"),
            "-k".into(),
            format!("{folder}/key"),
        ])
    };
    corpus("verify").ok();
    for (night, contents) in [(1, "one\nsame\nold\n"), (2, "two\nsame\n"), (3, "two\nsame\n")] {
        let ran = corpus(&format!("restore -O --at {night}")).args(["d/a", "d/sub"]).run();
        let sorted =
            |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
        assert_eq!(sorted(ran.text()), sorted(contents));
        ran.exits(if night == 3 { 1 } else { 0 });
    }
    corpus("restore -O --at 3")
        .run()
        .says("gone: it could not be read")
        .says("newest complete night is 4");
    assert_eq!(corpus("restore -O").ok().text().len(), 30_009);
}

impl Forge {
    /// Turns the claim of `d/a` into that of a folder.
    fn claim_folder(&mut self, name: &str) {
        let claim = &mut self.claims[1];
        (claim.kind, claim.len, claim.name) = (5, 0, name.into());
    }
}

/// Night 2 has the folder `d`, and claims that night 1 has the rest. `change` may forge those claims.
fn forged(change: impl FnOnce(&mut Forge)) -> Sandbox {
    let full = Forge::default().folder("d").file("d/a", "a").file("d/b", "b");
    let mut night = Forge::default().folder("d");
    night.claims.extend(full.claims[1..].iter().cloned().map(|mut claim| {
        claim.night = 1;
        claim
    }));
    change(&mut night);
    let sandbox = Sandbox::new();
    sandbox.folders(&["v", "out/in"]);
    for (name, tar) in
        [("1-20010909T014640Z.full", full.end_night(1)), ("2-20010909T014640Z", night.end_night(2))]
    {
        sandbox.aegisx(format!("encrypt -k key -o v/00000{name}.tar.aegisx")).pipe(tar).ok();
    }
    sandbox
}

#[test]
fn a_crafted_index_reads_only_its_chain_and_writes_only_under_the_top() {
    let restore = |sandbox: &Sandbox| sandbox.aegisx("restore -k key v -C out/in").run();
    let honest = forged(|_| {});
    restore(&honest).exits(0);
    assert_eq!([honest.read("out/in/d/a"), honest.read("out/in/d/b")], [b"a", b"b"]);

    type Change = fn(&mut Forge);
    let forgeries: [(Change, i32, &str); 6] = [
        (|it| it.claims[1].name = "../a".into(), 4, "disagrees"),
        (|it| it.claims[1].offset = it.claims[2].offset, 4, "disagrees"),
        (|it| it.claims[1].night = 2, 4, "malformed"),
        (|it| it.claims[1].night = 7, 4, "night 7 is missing"),
        (|it| it.claim_folder("../folder"), 1, "has .. in it"),
        (|it| it.claim_folder("/folder"), 1, "absolute"),
    ];
    for (change, code, message) in forgeries {
        let sandbox = forged(change);
        restore(&sandbox).exits(code).says(message);
        assert_eq!(sandbox.tree("out"), ["in/d/b"]);
        assert!(!sandbox.has("out/folder"));
    }
    // The files come after all else, and so after a symlink that has their folder's name.
    if cfg!(unix) {
        let sandbox = forged(|it| {
            let link = &mut it.claims[0];
            (link.kind, link.night, link.target) = (2, 1, "..".into());
        });
        restore(&sandbox).exits(1).says("symlink");
        assert_eq!(sandbox.tree("out"), ["in/d"]);
    }
}
