//! What a host remembers of a mirror, and what happens when it forgets or is wrong.

use std::fs;

use super::*;

impl Sandbox {
    fn state_files(&self) -> Vec<(std::path::PathBuf, Vec<u8>)> {
        let paths =
            fs::read_dir(self.state().join("destinations")).unwrap().map(|it| it.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    fn rename(&self, from: &str, to: &str) -> &Self {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    fn night_with(&self, credentials: &str) -> Run<'_> {
        self.aegisx(NIGHT.replace("-q -k key", credentials))
    }
}

#[test]
fn a_change_is_stored_whatever_the_times_say() {
    for flags in ["", "--pad"] {
        let sandbox = after_first_night(flags);
        for contents in [b"ONE".to_vec(), data(588_000)] {
            assert_eq!(sandbox.write_on(day(1), "top/a", &contents).night(flags), ["a.aegisx"]);
            assert!(sandbox.decrypt("-k key", "v/a.aegisx") == contents);
        }
        sandbox.write_on(day(1), "top/x", "xxx").write_on(day(1), "top/y", "yyy").night(flags);
        sandbox.rename("top/x", "between").rename("top/y", "top/x").rename("between", "top/y");
        assert_eq!(sandbox.night(flags), ["x.aegisx", "y.aegisx"]);
        assert_eq!(sandbox.decrypt("-k key", "v/x.aegisx"), b"yyy");
    }
}

#[test]
fn other_recipients_have_everything_encrypted_anew() {
    let sandbox = after_first_night("");
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| {
        sandbox.aegisx(format!("keygen -q --type x25519 -o {name}")).run().exits(0);
        sandbox.aegisx(format!("keygen -y {name}")).ok().stdout
    });
    sandbox.write("team", [&alice[..], &bob].concat()).night_with("-R team").run().exits(0);
    sandbox.write("team", [&bob[..], b"# the same people\n", &alice].concat());
    sandbox.night_with("-R team").run().exits(0).says("2 files up to date");

    sandbox.write("team", [alice, carol].concat());
    sandbox.night_with("-R team").run().exits(0).says("the credentials have changed");
    for name in BOTH {
        sandbox.aegisx(format!("verify -k carol v/{name}")).ok();
        sandbox.aegisx(format!("verify -k bob v/{name}")).run().exits(3);
    }
}

#[test]
fn a_secret_must_open_what_is_there() {
    let passphrases = ["pass", "pass2"].map(|name| format!("--passphrase-file {name}"));
    for ([right, wrong], cost) in [(passphrases, CHEAP), (["-k key".into(), "-k other".into()], "")]
    {
        let sandbox = Sandbox::new();
        let night =
            |secret: &str, flags: &str| sandbox.night_with(&format!("{secret} {cost} {flags}"));
        sandbox.folders(&["top"]).write("top/a", "one").write("top/b", "two");
        night(&right, "").run().exits(0);
        night(&wrong, "").refuses(3, "does not open it");
        // Neither a night of new files alone nor a lost state lets the slip through.
        sandbox.rename("top/a", "top/c").rename("top/b", "top/d");
        night(&wrong, "--delete").refuses(3, "-f");
        night(&right, "--delete").run().exits(0);
        fs::remove_dir_all(sandbox.state()).unwrap();
        night(&wrong, "").refuses(3, "does not open it");

        night(&right, "").run().exits(0);
        night(&wrong, "-f").run().exits(0).says("the credentials have changed");
        sandbox.aegisx(format!("verify {wrong} --recursive v")).ok();
        night(&wrong, "").run().exits(0).says("2 files up to date");
    }
}

#[test]
fn a_state_that_is_lost_damaged_or_old_costs_only_time() {
    let sandbox = after_first_night("");
    let first = sandbox.state_files();
    sandbox.write_on(day(1), "top/a", "ONE").night("");
    first.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    assert_eq!(sandbox.night(""), ["a.aegisx"]);

    for (path, mut bytes) in sandbox.state_files().into_iter().filter(|it| !it.1.is_empty()) {
        bytes[100] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(sandbox.night(""), BOTH);

    fs::remove_dir_all(sandbox.state()).unwrap();
    fs::remove_file(sandbox.path("top/sub/b")).unwrap();
    let ran = sandbox.night_with("-k key --delete").run().exits(0);
    ran.says("no state for the mirror, so everything is encrypted anew");
    assert_eq!(sandbox.outputs(), ["a.aegisx"]);
}

#[test]
fn the_state_is_held_against_the_mirror() {
    let sandbox = after_first_night("");
    fs::remove_file(sandbox.path("v/a.aegisx")).unwrap();
    assert_eq!(sandbox.night(""), ["a.aegisx"]);

    // The whole mirror comes back from a snapshot, in which the file has the same size and time.
    let files = sandbox.tree("v").into_iter().map(|name| format!("v/{name}"));
    let snapshot: Vec<_> =
        files.map(|name| (sandbox.time(&name), sandbox.read(&name), name)).collect();
    sandbox.write_on(day(1), "top/a", "ONE").night("");
    snapshot.iter().for_each(|(time, bytes, name)| _ = sandbox.write_on(*time, name, bytes));
    assert_eq!(sandbox.night(""), ["a.aegisx"]);
    assert_eq!(sandbox.decrypt("-k key", "v/a.aegisx"), b"ONE");
}

#[test]
fn a_vanished_mirror_is_refused_and_two_disks_may_take_turns() {
    let sandbox = after_first_night("");
    sandbox.rename("v", "monday").night_with("-k key").refuses(1, "has vanished");
    sandbox.folders(&["v"]).failed_night("", 1, "is its disk mounted?");
    assert_eq!(sandbox.night("-f"), BOTH);

    assert_eq!(sandbox.write_on(day(1), "top/a", "ONE").night(""), ["a.aegisx"]);
    sandbox.rename("v", "tuesday").rename("monday", "v");
    assert_eq!(sandbox.night(""), ["a.aegisx"]);
    sandbox.rename("v", "monday").rename("tuesday", "v");
    assert_eq!(sandbox.night(""), NOTHING);
}

#[test]
fn the_state_has_no_name_in_the_clear_and_is_never_backed_up() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top/state"]).write("top/a-telling-name", "").write("top/state/mine", "");
    let state = sandbox.path("top/state");
    let with_state = |arguments: &str| {
        sandbox.aegisx(arguments).env("AEGISX_STATE_DIR", state.to_str().unwrap())
    };
    (0..2).for_each(|_| _ = with_state(NIGHT).ok());
    assert_eq!(sandbox.outputs(), ["a-telling-name.aegisx", "state/mine.aegisx"]);
    assert!(!with_state("pack --dry-run top").ok().text().contains(".state"));

    let kept = sandbox.tree("top/state/destinations");
    assert!(kept.iter().any(|name| name.ends_with(".state")));
    for name in kept {
        let bytes = sandbox.read(&format!("top/state/destinations/{name}"));
        assert!(!String::from_utf8_lossy(&bytes).contains("telling"));
    }
}

#[test]
fn a_host_that_cannot_keep_a_state_stores_everything_and_says_so() {
    let sandbox = after_first_night("");
    let state = sandbox.path("key/state");
    let night = sandbox.aegisx(NIGHT).env("AEGISX_STATE_DIR", state.to_str().unwrap());
    let before = sandbox.vault();
    night.run().exits(0).says("the local state cannot be kept");
    assert!(sandbox.vault().iter().all(|(name, bytes)| before[name] != *bytes));
}

#[test]
fn a_second_passphrase_that_opens_the_mirror_does_not_split_it() {
    let sandbox = Sandbox::new();
    let night = |file: &str| sandbox.night_with(&format!("--passphrase-file {file} {CHEAP}"));
    sandbox.folders(&["top"]).write("top/a", "one");
    night("pass").run().exits(0);
    let add = "rekey --passphrase-file pass --add --new-passphrase-file pass2 --recursive v";
    sandbox.aegisx(format!("{add} {CHEAP}")).run().exits(0);
    sandbox.write("top/b", "two");
    night("pass2").run().exits(0).says("the credentials have changed");
    night("pass").refuses(3, "does not open it");
}

#[test]
fn two_jobs_may_share_a_folder_and_a_passphrase() {
    let sandbox = Sandbox::new();
    let job = |name: &str| {
        sandbox.aegisx(format!(
            "encrypt --passphrase-file pass {CHEAP} --update {name} --output-dir v"
        ))
    };
    ["key", "other"].iter().for_each(|name| _ = job(name).ok());
    ["key", "other"].iter().for_each(|name| _ = job(name).run().exits(0).says("1 file up to date"));
}

#[test]
fn outputs_that_keep_the_earlier_credentials_are_named() {
    let sandbox = after_first_night("");
    fs::remove_file(sandbox.path("top/a")).unwrap();
    sandbox
        .night_with("-q -k other -f")
        .run()
        .exits(0)
        .says("the earlier credentials still open 1 file");
}
