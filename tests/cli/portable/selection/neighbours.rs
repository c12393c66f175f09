//! What lies beside encrypted files: companions, those of files that are gone, and metadata.

use std::fs;

use serde_json::{Value, json};

use super::*;

const READERS: [&str; 9] = [
    "verify -k key",
    "verify --no-key",
    "verify --no-key --signer web1.pub",
    "verify -k key --signer web1.pub",
    "decrypt -k key -f --output-dir out",
    "inspect",
    "repair",
    "protect",
    "sign -f --signing-key web1",
];
const APPLE_DOUBLE: &[u8] = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        ";

/// `v` has `a.aegisx` and `b.aegisx`, each with parity and a signature.
fn with_vault() -> Sandbox {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.folders(&["v"]).store("a").store("b");
    sandbox
}

impl Sandbox {
    fn store(&self, name: &str) -> &Self {
        let encrypt = self.aegisx("encrypt -k key --signing-key web1 --parity 5 f -o");
        encrypt.args([format!("v/{name}.aegisx")]).ok();
        self
    }

    /// Runs `command` on `v` in each way to name all of it.
    fn on_vault(&self, command: &str) -> [Ran; 3] {
        let paths = |names: Vec<String>| names.into_iter().map(|name| native(&format!("v/{name}")));
        let top = fs::read_dir(self.path("v")).unwrap();
        let top = top.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let list = paths(self.tree("v")).collect::<Vec<_>>().join("\n");
        [
            self.aegisx(format!("{command} --recursive v")).run(),
            self.aegisx(command).args(paths(top.collect())).run(),
            self.aegisx(format!("{command} --files-from -")).pipe(list).run(),
        ]
    }
}

#[test]
fn a_file_that_is_gone_fails_every_command_once() {
    for also_gone in [None, Some("sig"), Some("parity")] {
        let sandbox = with_vault();
        fs::remove_file(sandbox.path("v/a.aegisx")).unwrap();
        also_gone.inspect(|it| fs::remove_file(sandbox.path(&format!("v/a.aegisx.{it}"))).unwrap());
        for ran in READERS.iter().flat_map(|command| sandbox.on_vault(&format!("{command} -q"))) {
            ran.exits(4).says("a.aegisx: is gone").says("1 of 2 files failed");
        }
        assert_eq!(sandbox.read("out/b"), data(10));
        let ran = sandbox.aegisx("verify --no-key --json --recursive v").run().exits(4);
        let line: Value = serde_json::from_str(ran.text().lines().next().unwrap()).unwrap();
        assert_eq!(
            [&line["file"], &line["ok"], &line["exit_code"]],
            [&json!(native("v/a.aegisx")), &json!(false), &json!(4)]
        );
        sandbox.aegisx("verify --no-key --recursive v --exclude a.aegisx").ok();
    }
}

#[test]
fn an_orphan_counts_if_it_is_damaged_and_not_if_it_is_another_programs() {
    let sandbox = with_vault();
    let verify = || sandbox.aegisx("verify -q -k key --recursive v");
    for name in ["v/c.aegisx.sig", "v/c.aegisx.parity"] {
        for wiped in [vec![], vec![0; 500]] {
            sandbox.write(name, wiped);
            verify().refuses(4, "c.aegisx: is gone");
        }
        sandbox.write(name, data(500));
        verify().refuses(0, "warning: ").says("is gone");
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.edit("v/a.aegisx.sig", "v/c.aegisx.sig", |text| text[0] ^= 1);
    verify().refuses(4, "c.aegisx: is gone");
    sandbox.write("v/c.aegisx.sig", "-----BEGIN PGP SIGNATURE-----\n");
    verify().ok();
}

#[test]
fn finding_nothing_is_a_failure() {
    let sandbox = with_vault();
    sandbox.folders(&["empty"]).write("empty/.DS_Store", "");
    for command in READERS {
        sandbox.aegisx(format!("{command} --recursive empty")).refuses(1, "found no .aegisx file");
        let listed = sandbox.aegisx(format!("{command} --files-from -")).pipe("empty/.DS_Store");
        listed.refuses(1, "found no .aegisx file");
    }
    sandbox.aegisx("verify -q -k key --recursive v empty").refuses(0, "empty: holds no .aegisx");
}

#[test]
fn companions_and_the_metadata_of_other_systems_are_passed_over_in_silence() {
    let sandbox = with_vault();
    sandbox.folders(&["v/@eaDir/a.aegisx", "v/.AppleDouble", "v/lost+found"]);
    for name in ["._a.aegisx", "._a.aegisx.sig", "._gone.aegisx.parity", ".AppleDouble/a.aegisx"] {
        sandbox.write(&format!("v/{name}"), APPLE_DOUBLE);
    }
    for name in [".DS_Store", "Thumbs.db", "Desktop.ini", "a.aegisx\u{f03a}Zone.Identifier"] {
        sandbox.write(&format!("v/{name}"), "metadata");
    }
    if cfg!(unix) && !sandbox.ignores_modes {
        sandbox.write("v/a.aegisx:Zone.Identifier", "[ZoneTransfer]");
    }
    for ran in READERS.iter().flat_map(|command| sandbox.on_vault(command)) {
        sandbox.assert_silent_success(ran);
    }
    assert!(!sandbox.has("out/@eaDir"));
    sandbox.write("v/@eaDir/a.aegisx/SYNOINDEX", "").write("v/@eaDir/a.aegisx@SynoEAStream", "");
    sandbox.aegisx("verify -k key --recursive v").ok();

    // What is named on its own is meant.
    sandbox.aegisx("verify -k key v/._a.aegisx").refuses(4, "not an aegisx file");
    sandbox.aegisx("verify -k key v/a.aegisx v/b.aegisx.sig").refuses(4, "not an aegisx file");
}

#[test]
fn an_encrypted_file_is_never_taken_for_metadata() {
    let sandbox = with_vault();
    sandbox.folders(&["v/@eaDir", "v/lost+found"]);
    for name in ["._c", ".DS_Store", "@eaDir/d", "lost+found/e"] {
        sandbox.store(name);
    }
    sandbox.aegisx("decrypt -k key --recursive v --output-dir out").ok();
    assert_eq!(sandbox.tree("out"), [".DS_Store", "._c", "@eaDir/d", "a", "b", "lost+found/e"]);
    sandbox.wipe("v/._c.aegisx", 0, 100);
    sandbox.aegisx("verify -k key --recursive v").refuses(4, "._c.aegisx: damaged");

    sandbox.write("Thumbs.db", sandbox.read("f.aegisx"));
    let ran = sandbox.aegisx("verify -k key --json f.aegisx Thumbs.db").ok();
    assert_eq!(ran.text().lines().count(), 2);
}

#[test]
fn an_encrypted_file_under_another_name_is_not_passed_over() {
    let sandbox = Sandbox::with_file(10);
    let whole = sandbox.folders(&["v"]).read("f.aegisx");
    sandbox.write("v/f.aegisx", &whole).write("v/db.enc", &whole[..whole.len() - 1]);
    sandbox.aegisx("verify -k key --recursive v").refuses(4, "db.enc");
}

#[test]
#[cfg(unix)]
fn nor_is_a_symlink_that_leads_out_of_the_folder() {
    let sandbox = Sandbox::with_file(10);
    sandbox.ok("mkdir v; cp f.aegisx v; ln -s ../f.aegisx v/out.aegisx");
    sandbox.refuses("aegisx verify -k key --recursive v", 1, "leads out of the folder");
}
