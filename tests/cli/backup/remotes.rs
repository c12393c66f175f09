//! Files and backups on rclone's remotes, against real servers.

use std::sync::atomic::Ordering::SeqCst;

use super::server::{Protocol, Server};
use crate::sandbox::*;

const BOTH: [Protocol; 2] = [Protocol::S3, Protocol::Sftp];

/// A sandbox with the folder `d`, in whose scripts `$FAR` is the bucket.
struct Far {
    // The server must end before its folder is removed.
    server: Server,
    sandbox: Sandbox,
}

impl Far {
    fn new(protocol: Protocol) -> Self {
        let sandbox = Sandbox::with_source();
        Self { server: Server::start(&sandbox, protocol), sandbox }
    }

    fn run(&self, script: &str) -> Ran {
        self.sandbox.run(&format!("{} FAR=rclone:far:backups; {script}", self.server.setup))
    }

    #[track_caller]
    fn ok(&self, script: &str) -> Ran {
        self.sandbox.assert_silent_success(self.run(script))
    }

    /// The runs of rclone that the script takes, and the bytes that the server sends.
    #[track_caller]
    fn cost(&self, script: &str) -> (Vec<String>, usize) {
        self.sandbox.write("../runs", "");
        self.server.relay.sent.store(0, SeqCst);
        self.ok(script);
        let runs = String::from_utf8(self.sandbox.read("../runs")).unwrap();
        (runs.lines().map(String::from).collect(), self.server.relay.sent.load(SeqCst))
    }

    /// The files on the server, but for hidden ones.
    fn files(&self) -> Vec<String> {
        let mut files = self.sandbox.tree("served/backups");
        files.retain(|name| !name.starts_with(".aegisx-"));
        files
    }
}

#[test]
fn whatever_cannot_work_on_a_remote_is_refused_by_name() {
    let sandbox = Sandbox::with_file(9);
    for (command, message) in [
        ("decrypt -k key f.aegisx -o rclone:far:x", "plaintext is never written"),
        ("restore -k key f.aegisx -C rclone:far:x", "plaintext is never written"),
        ("encrypt -k key rclone:far:x", "encrypt does not work"),
        ("backup -k key rclone:far:x --to v", "backup does not work"),
        ("rekey -k key rclone:far:x", "rekey does not work"),
        ("encrypt -k key f --rm -o rclone:far:x", "--rm does not work"),
        ("encrypt -k key f --output-dir rclone:far:x", "--output-dir"),
        ("verify -k key --recursive rclone:far:x", "--recursive does not work"),
        ("verify -k key rclone:x", "rclone:REMOTE:PATH"),
    ] {
        sandbox.refuses(&format!("aegisx {command}"), 2, message);
    }
    sandbox.ok("aegisx encrypt -k key f -o ./rclone:far:x; aegisx verify -k key ./rclone:far:x");
    for command in ["verify -k key rclone:far:x", "backup -k key f --to rclone:far:x"] {
        let script = format!("PATH=/nowhere $AEGISX_BINARY {command}");
        sandbox.refuses(&script, 1, "rclone cannot be run");
    }
}

#[test]
#[ignore = "needs rclone and ssh-keygen"]
fn a_file_and_its_companions_are_written_read_healed_and_replaced() {
    for protocol in BOTH {
        let far = Far::new(protocol);
        let name = "-a b:*[x].aegisx";
        let script = |script: &str| format!("it=$FAR/'{name}'; {script}");
        far.ok(&script(
            r#"ssh-keygen -q -t ed25519 -N '' -f id
            export RCLONE_MIN_AGE=1h RCLONE_EXCLUDE=x AEGISX_PASSPHRASE=hunter2 MINE=$(<key) ANY=$(aegisx keygen -q)
            aegisx encrypt --key-env MINE d/big --parity 5 --signing-key id -o "$it"
            if grep -e hunter2 -e $MINE -e SECRET-KEY ../variables; then exit 1; fi
            aegisx verify --no-key --signer id.pub "$it"; aegisx inspect "$it" >/dev/null
            aegisx decrypt -k key "$it"; cmp d/big ./-a*"#,
        ));
        assert_eq!(far.files(), ["", ".parity", ".sig"].map(|end| format!("{name}{end}")));
        let served = format!("served/backups/{name}");
        far.sandbox.edit(&served, &served, |bytes| bytes[200_000] ^= 1);
        far.run(&script(r#"aegisx decrypt -k key "$it" -o - | cmp - d/big"#))
            .exits(0)
            .says("help of its parity");
        far.run(&script(r#"aegisx pack -k key d -o "$it""#)).exits(1).says("already exists");
        far.run(&script(r#"aegisx pack -k key d -fo "$it"; aegisx diff -k key "$it""#))
            .exits(0)
            .says("removed, since");
        assert_eq!(far.sandbox.tree("served/backups"), [name]);
        if protocol == Protocol::Sftp {
            // Without that flag, rclone deletes the old file before it moves the new one.
            far.ok("grep moveto ../runs | tail -n 1 | grep -q -e --no-check-dest");
        }
        far.run("aegisx decrypt -k key $FAR/none -o -").exits(1).says("no such file");
    }
}

#[test]
#[ignore = "needs rclone"]
fn a_failed_upload_leaves_what_was_there() {
    for protocol in BOTH {
        let far = Far::new(protocol);
        far.ok("aegisx encrypt -k key d/a -o $FAR/old");
        let old = far.sandbox.read("served/backups/old");
        // Nothing else ends rclone, so the script waits for the last holder of its descriptor 3.
        let killed = |signal: &str, name: &str| {
            format!(
                r#"aegisx encrypt -k key -fo $FAR/{name} --from-command -- sh -c 'head -c 3M /dev/zero; kill -{signal} $PPID' 3>&1 | cat"#
            )
        };
        for (script, code) in [
            (killed("KILL", "old"), 137),
            (killed("KILL", "new"), 137),
            (killed("TERM", "new"), 143),
            (
                "aegisx encrypt -k key -o $FAR/new --from-command -- sh -c 'cat d/big; false'"
                    .into(),
                1,
            ),
            ("RCLONE_BUFFER_SIZE=0 aegisx encrypt -k key -o $FAR/new --from-command -- sh -c 'head -c 70K d/big; sleep .5; false'".into(), 1),
            ("aegisx pack -k key nope -fo $FAR/old".into(), 1),
            ("true | aegisx encrypt -k key -fo $FAR/old".into(), 1),
            ("RCLONE_DRY_RUN=true aegisx encrypt -k key d/sub/b -fo $FAR/old".into(), 1),
        ] {
            far.run(&script).exits(code);
            assert!(
                far.files() == ["old"] && far.sandbox.read("served/backups/old") == old,
                "{protocol:?}: {script}"
            );
        }
        far.run("aegisx pack -k key d nope -fo $FAR/old")
            .exits(1)
            .says("kept as rclone:far:backups/old.incomplete");
        far.ok("aegisx diff -k key $FAR/old.incomplete; aegisx decrypt -k key $FAR/old -o - | cmp - d/a");
    }
}

#[test]
#[ignore = "needs rclone"]
fn trouble_with_the_server_is_neither_damage_nor_an_empty_folder() {
    for protocol in BOTH {
        let far = Far::new(protocol);
        far.ok("head -c 3M /dev/urandom >d/big; for _ in 1 2; do aegisx backup -q -k key d --to $FAR/v; done");
        let (files, relay) = (far.files(), &far.server.relay);
        let fails = |settings: &str, commands: &[&str]| {
            for command in commands {
                let script = format!(
                    "rm -rf out; RCLONE_LOW_LEVEL_RETRIES=1 {settings} aegisx {command} $FAR/v -k key"
                );
                far.run(&script)
                    .exits(1)
                    .says("rclone failed: ")
                    .never_says("damage")
                    .never_says("vanished");
            }
        };
        let wrong = "RCLONE_CONFIG_FAR_{SECRET_ACCESS_KEY,USER}=wrong";
        fails(&format!("env {wrong}"), &["backup d --to", "verify"]);
        relay.hangs.store(true, SeqCst);
        fails("RCLONE_TIMEOUT=200ms", &["backup d --to"]);
        relay.hangs.store(false, SeqCst);
        for command in ["restore -C out", "verify", "backup d --full --to"] {
            relay.break_after(1 << 20);
            fails("", &[command]);
        }
        relay.break_after(0);
        assert_eq!(
            far.sandbox.history("served/backups/v")[1]["file"],
            format!("served/backups/{}", files[1])
        );
        far.run("aegisx backup -q -k key d --to $FAR/v; aegisx diff -k key $FAR/v; aegisx verify -k key $FAR/v").exits(0);
        assert_eq!(far.sandbox.history("served/backups/v").len(), 3);
    }
}

#[test]
#[ignore = "needs rclone and ssh-keygen"]
fn a_backup_only_adds_files_and_works_as_a_local_one_does() {
    for protocol in BOTH {
        let far = Far::new(protocol);
        let backup = "aegisx backup -q -k key --parity 5 --signing-key id --to $FAR/v d";
        let (runs, _) = far.cost(&format!(
            "ssh-keygen -q -t ed25519 -N '' -f id; {backup}
            echo new >d/a; if {backup} gone 2>/dev/null; then exit 1; fi"
        ));
        let uploads = Vec::from_iter(
            runs.iter().filter(|run| !run.starts_with("lsjson") && !run.starts_with("cat")),
        );
        assert!(
            uploads.iter().all(|run| run.starts_with("rcat")) && uploads.len() == far.files().len(),
            "{uploads:?}"
        );

        // What a killed upload can leave on SFTP.
        far.ok("cd served/backups/v/*; head -c 99K 000001*x >000003-20010909T014640Z.tar.aegisx");
        far.sandbox.edit(&format!("served/backups/{}", far.files()[0]), "rotten", |bytes| {
            bytes[200_000] ^= 1
        });
        let restore = "cp rotten served/backups/v/*/000001*x; aegisx restore -k key --signer id.pub $FAR/v -C out";
        far.run(restore)
            .exits(1)
            .says("is no night")
            .says("night 2 is incomplete")
            .says("help of its parity");
        far.ok(&format!("diff -r d out/d; {backup}"));
        let history = far.ok("aegisx list $FAR/v --history | cut -c 5,30-33,53-");
        assert_eq!(history.text(), "1full\n2incr  incomplete\n3incr\n");
        far.ok(&format!("{backup} --full --keep 1; aegisx verify --no-key --signer id.pub $FAR/v"));
        assert_eq!(far.files().len(), 3);
    }
}

#[test]
#[ignore = "needs rclone and ssh-keygen"]
fn a_night_that_was_cut_off_neither_passes_a_check_nor_ousts_a_whole_one() {
    let sandbox = Sandbox::with_source();
    let backup = "aegisx backup -q -k key --signing-key id d --to rclone::local:v";
    let run = |script: &str| sandbox.run(&format!("export RCLONE_CONFIG=/dev/null; {script}"));
    run(&format!(
        "ssh-keygen -q -t ed25519 -N '' -f id; {backup}; {backup} --full; rm v/*/000002*.sig"
    ))
    .exits(0);
    run(&format!("{backup} gone --keep 1")).exits(1);
    assert_eq!(sandbox.nights(), "1F 2F 3F!");

    run("rm -r v/000001* v/000003*; dd of=$(echo v/*/*) if=/dev/zero bs=32 count=1 conv=notrunc status=none").exits(0);
    run("aegisx verify -k key rclone::local:v").exits(4);
    run("truncate -s 9K v/*/*; aegisx verify -k key rclone::local:v")
        .exits(1)
        .says("it has no night");
}

#[test]
#[ignore = "needs rclone"]
#[cfg(feature = "zstd")]
fn a_restore_downloads_little_more_than_it_needs_in_few_runs() {
    let sandbox = Sandbox::new();
    let name = |number: usize| format!("d/{}/{}/file-{number}.png", number / 1000, number / 100);
    let write = |number: usize, night: usize| {
        let mut bytes = [0; 3072];
        blake3::Hasher::new()
            .update(format!("{number} {night}").as_bytes())
            .finalize_xof()
            .fill(&mut bytes);
        sandbox.folders(&[name(number).rsplit_once('/').unwrap().0]).write(&name(number), bytes);
    };
    for night in 0..4 {
        (night..6000)
            .step_by(if night == 0 { 1 } else { 100 })
            .for_each(|number| write(number, night));
        sandbox.ok("aegisx backup -q -k key -z --no-sync d --to served/backups/v");
    }
    let size: u64 =
        sandbox.history("served/backups/v").iter().map(|it| it["size"].as_u64().unwrap()).sum();
    let mut far = Far { server: Server::start(&sandbox, Protocol::S3), sandbox };
    for protocol in BOTH {
        if protocol != Protocol::S3 {
            far.server = Server::start(&far.sandbox, protocol);
        }
        for number in [50, 3301, 5999] {
            let (runs, bytes) =
                far.cost(&format!("aegisx restore -k key $FAR/v -O {0} | cmp - {0}", name(number)));
            assert!(runs.len() <= 10 && bytes <= 3_000_000, "{protocol:?}: {bytes} in {runs:#?}");
        }
        let (runs, bytes) = far.cost("aegisx diff -k key $FAR/v");
        assert!(
            runs.len() <= 3 * 4 && bytes as u64 <= size * 12 / 10,
            "{protocol:?}: {bytes} of {size} in {runs:#?}"
        );
    }
}
