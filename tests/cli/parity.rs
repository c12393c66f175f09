//! Parity under kills, failing calls and bad sectors, and with links and modes.

use crate::access::UNPRIVILEGED;
use crate::portable::protected;
use crate::sandbox::*;

const FILE: &str = "f.aegisx";
const PARITY: &str = "f.aegisx.parity";
const FAULTS: [(&str, &str); 5] = [
    ("store", "kill"),
    ("store", "kill-after"),
    ("store", "fail"),
    ("read", "fail"),
    ("rename", "kill"),
];

/// It has lost its first header, a few blocks, and a sector of its parity.
fn damaged() -> Sandbox {
    let sandbox = protected(20_000, "");
    sandbox.wipe(FILE, 0, 100).wipe(FILE, 9000, 1500).wipe(PARITY, 3000, 4096);
    sandbox
}

#[test]
fn a_repair_that_is_killed_or_fails_anywhere_makes_nothing_worse_and_can_be_finished() {
    let sandbox = damaged();
    sandbox.ok("cp f.aegisx damaged; cp f.aegisx.parity parity");
    let sound = sandbox.read("sound");
    // With its first header it can also do without its end.
    let cut = [&sound[..9000], &[0; 1500], &sound[10_500..19_500]].concat();
    for before in [sandbox.read("damaged"), cut] {
        sandbox.write("damaged", &before);
        let script = "cp damaged f.aegisx; cp parity f.aegisx.parity; aegisx repair -j1 f.aegisx";
        for (call, action) in FAULTS {
            sandbox.at_every(call, action, script, |ran| {
                let after = sandbox.read(FILE);
                let is_no_worse =
                    |(i, (old, new)): (usize, (&u8, &u8))| new == old || *new == sound[i];
                assert!(
                    after.len() >= before.len()
                        && before.iter().zip(&after).enumerate().all(is_no_worse)
                );
                // A read that fails once is a bad sector, which is repaired like any other.
                let is_excused = call == "read" || ran.stderr.contains("could not be made anew");
                assert!(ran.code() != 0 || is_excused && after == sound, "{}", ran.stderr);
                sandbox.aegisx("repair f.aegisx").run().exits(0);
                sandbox.assert_sound();
            });
        }
    }
}

#[test]
fn one_undo_file_takes_back_a_repair_that_was_interrupted_anywhere() {
    let sandbox = damaged();
    let before = sandbox.wipe(FILE, 15_000, 10).read(FILE);
    sandbox.write("damaged", &before).aegisx("protect --parity 30 sound").ok();
    let start = "rm -f f.aegisx.undo*; cp damaged f.aegisx; cp sound.parity f.aegisx.parity";
    let undo = "aegisx repair -q --undo f.aegisx.undo f.aegisx";
    let succeeds = |script: &str| sandbox.run(script).exits(0);
    for (call, action) in [("store", "kill"), ("store", "kill-after"), ("store", "fail")] {
        sandbox.at_every(call, action, &format!("{start}; aegisx repair -j1 f.aegisx"), |ran| {
            assert!(sandbox.read(FILE) == before || ran.stderr.contains("f.aegisx.undo"));
            succeeds("aegisx repair -q f.aegisx; cmp f.aegisx sound; test ! -e f.aegisx.undo2");
            succeeds(&format!("{undo}; cmp f.aegisx damaged"));
        });
        let script = format!("rm -f f.aegisx.undo?; cp sound f.aegisx; {undo}");
        sandbox.at_every(call, action, &script, |_| {
            succeeds(&format!("{undo}; cmp f.aegisx damaged"));
        });
    }
}

#[test]
fn an_undo_file_is_as_private_as_its_file_and_lies_beside_the_target_of_a_link() {
    let sandbox = damaged();
    sandbox.ok(
        "chmod 640 f.aegisx; ln -s f.aegisx latest; umask 0; aegisx repair -q latest 2>/dev/null
        test $(stat -c %a f.aegisx.undo) = 640",
    );
}

#[test]
#[ignore = "needs root"]
fn what_is_read_only_is_repaired_only_if_that_can_be_undone() {
    let sandbox = damaged();
    let repair = format!("{UNPRIVILEGED} aegisx repair");
    sandbox.ok("cp f.aegisx damaged; chmod 555 .");
    sandbox.refuses(&format!("{repair} f.aegisx"), 1, "what would be overwritten cannot be kept");
    sandbox.ok(&format!(
        "chmod 755 .; chmod 444 f.aegisx; {repair} -q --preserve f.aegisx 2>/dev/null; cmp f.aegisx sound
        {repair} -q --preserve --undo f.aegisx.undo f.aegisx 2>/dev/null; cmp f.aegisx damaged"
    ));
}

#[test]
fn sign_and_protect_sync_unless_told_not_to_and_share_the_syncs_of_small_files() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.ok("mkdir d; for n in $(seq 40); do cp f.aegisx d/$n.aegisx; done");
    for command in ["sign --signing-key web1", "protect"] {
        let fault = sandbox.faulty("sync 1 fail");
        sandbox.refuses(&format!("{fault} aegisx {command} d/1.aegisx"), 1, "could not be synced");
        sandbox.ok(&format!("{fault} aegisx {command} --no-sync d/1.aegisx; rm d/1.aegisx.*"));
        let fault = sandbox.faulty("sync 30 kill");
        sandbox.ok(&format!("{fault} aegisx {command} -j1 --sync --recursive d"));
        assert_eq!(sandbox.tree("d").len(), 80);
        sandbox.ok("rm d/*.aegisx.*");
    }
}

#[test]
fn a_repair_that_rewrites_a_file_leaves_the_old_one_or_the_new() {
    let sandbox = protected(20_000, "");
    sandbox.edit("sound", "gap", |file| drop(file.drain(19_000..19_100)));
    let script = "rm -f f.aegisx link; cp gap f.aegisx; ln f.aegisx link; aegisx repair f.aegisx";
    for (call, action) in [("store", "kill"), ("store", "fail"), ("rename", "kill")] {
        sandbox.at_every(call, action, script, |ran| {
            assert!(
                ran.code() != 0
                    && [sandbox.read("gap"), sandbox.read("sound")].contains(&sandbox.read(FILE))
            );
            sandbox.aegisx("repair f.aegisx").run().exits(0);
            sandbox.assert_sound();
        });
    }
    sandbox.run(script).exits(0).says("hard links keep the damage");
}

#[test]
#[ignore = "needs root"]
fn what_is_read_only_is_checked_and_repaired_into_a_copy() {
    let sandbox = protected(20_000, "");
    let repair = format!("{UNPRIVILEGED} aegisx repair f.aegisx");
    sandbox.ok(&format!("chmod 444 f.aegisx; {repair}"));
    sandbox.wipe(FILE, 9000, 100).refuses(&repair, 1, "-o PATH repairs it");
    sandbox.run(&format!("{repair} -o copy; cmp copy sound")).exits(0);

    sandbox
        .wipe(PARITY, 0, 100)
        .ok("chmod 644 f.aegisx; mkdir disc; mv f.aegisx.parity disc; chmod -R a-w disc");
    let ran = sandbox.run(&format!("{repair} --parity-file disc/f.aegisx.parity"));
    ran.exits(0).says("could not be made anew").says("repaired");
    assert!(sandbox.read(FILE) == sandbox.read("sound"));
}

#[test]
fn a_failed_write_costs_neither_the_input_nor_the_old_parity() {
    let sandbox = protected(20_000, "");
    let script = "rm -f out out.parity; cp f in; aegisx encrypt -k key --parity 5 --rm in -o out";
    for action in ["fail", "kill"] {
        sandbox.at_every("store", action, script, |ran| {
            assert_ne!(ran.code(), 0);
            // The last sync is that of the removal.
            if sandbox.has("in") {
                assert!(sandbox.read("in") == data(20_000));
            } else {
                sandbox.aegisx("verify --no-key out").ok();
                assert!(sandbox.decrypt("-k key", "out") == data(20_000));
            }
        });
        sandbox.aegisx("verify --no-key out").ok();
        sandbox.at_every("store", action, "aegisx protect -f --parity 50 f.aegisx", |ran| {
            assert_ne!(ran.code(), 0);
            sandbox.assert_sound();
        });
    }
}

#[test]
fn a_rekey_saves_its_header_before_it_changes_the_file() {
    for len in [1000, LARGE] {
        let sandbox = protected(len, "");
        sandbox.write("parity", sandbox.read(PARITY));
        let old_slot = &sandbox.read("sound")[39..119];
        let holds_it = |name| memchr::memmem::find_iter(&sandbox.read(name), old_slot).count();
        let rekey = "aegisx rekey -k key --new-key other f.aegisx";
        for action in ["kill", "fail"] {
            let script =
                format!("rm f.aegisx; cp sound f.aegisx; cp parity f.aegisx.parity; {rekey}");
            sandbox.at_every("store", action, &script, |ran| {
                assert!(ran.code() != 0 && (holds_it(FILE) == 2 || holds_it(PARITY) == 0));
                sandbox.run(rekey).exits(0);
                sandbox.aegisx("verify --no-key f.aegisx").ok();
            });
        }
    }
}

#[test]
fn a_rekey_that_cannot_save_its_header_changes_nothing() {
    let sandbox = protected(1000, "");
    sandbox.write(PARITY, crate::portable::parity_to_come(&sandbox.read(FILE)));
    sandbox.refuses("aegisx rekey -k key --new-key other f.aegisx", 5, "parity file version 9");
}

#[test]
fn an_unreadable_sector_is_damage() {
    let sandbox = protected(300_000, "");
    for sector in [0, 40_960] {
        let with = |command: &str| {
            format!("{} FAULT_SECTOR={sector} aegisx {command}", sandbox.faulty("none 0 none"))
        };
        sandbox.refuses(&with("verify --no-key f.aegisx"), 4, "can repair it");
        let report = sandbox.refuses(&with("verify -k key --json f.aegisx"), 1, "can repair it");
        assert_eq!(report.json()["repairable"], true);
        for flags in ["", "--salvage"] {
            let ran = sandbox.run(&with(&format!("decrypt -k key f.aegisx -o - {flags}")));
            assert!(ran.exits(0).stdout == data(300_000));
        }
        assert!(
            sandbox.run(&with("repair f.aegisx -o -")).exits(0).stdout == sandbox.read("sound")
        );
    }
}

impl Sandbox {
    /// The start of a command that meets an unreadable sector, whose bytes are gone.
    fn with_bad_sector(&self, name: &str, offset: usize) -> String {
        self.edit(name, name, |bytes| {
            bytes.iter_mut().skip(offset).take(4096).for_each(|it| *it = 0)
        });
        format!(
            "{} FAULT_SECTOR={offset} FAULT_SECTOR_IN={name} aegisx",
            self.faulty("none 0 none")
        )
    }
}

#[test]
fn a_sector_that_takes_only_a_whole_write_is_repaired_in_place() {
    let sandbox = protected(100_000, "");
    let last_sector = |name| sandbox.read(name).len() / 4096 * 4096;
    for (name, offset) in [(FILE, 0), (FILE, 40_960), (FILE, last_sector(FILE)), (PARITY, 0)] {
        sandbox.run(&format!("{} repair f.aegisx", sandbox.with_bad_sector(name, offset))).exits(0);
        sandbox.assert_sound();
    }
    // A header that keeps its length is saved in place, which such a sector refuses.
    let sandbox = protected(LARGE, "");
    let aegisx = sandbox.with_bad_sector(PARITY, 4096);
    sandbox.run(&format!("{aegisx} rekey -k key --new-key other f.aegisx")).exits(0);
    sandbox.aegisx("repair f.aegisx").run().exits(0);
}

#[test]
fn a_direct_read_names_a_bad_sector_otherwise_and_it_is_still_damage() {
    let sandbox = protected(LARGE, "");
    let aegisx = sandbox.with_bad_sector(FILE, 1 << 20);
    sandbox
        .run(&format!("{aegisx} verify --no-key --io direct f.aegisx"))
        .exits(4)
        .says("can repair");
    sandbox.run(&format!("{aegisx} decrypt -k key --io direct f.aegisx -o - | cmp - f")).exits(0);
}

#[test]
fn a_backup_that_takes_the_name_meanwhile_keeps_its_parity() {
    let sandbox = protected(9000, "");
    sandbox.ok("cp f.aegisx.parity sound.parity; aegisx encrypt -k key --parity 5 f -o new");
    let start = "cp sound f.aegisx; cp sound.parity f.aegisx.parity; cp new a; cp new.parity b";
    let replace = "FAULT_COMMAND='mv a f.aegisx; mv b f.aegisx.parity'";
    for command in ["protect -f", "rekey -k key --reencrypt --new-key other"] {
        for moment in ["write 1 run", "sync 1 run"] {
            let fault = sandbox.faulty(moment);
            sandbox.run(&format!("{start}; {fault} {replace} aegisx {command} f.aegisx")).exits(1);
            sandbox.ok("cmp f.aegisx new; cmp f.aegisx.parity new.parity");
        }
    }
    // A file that is only touched is not reencrypted either.
    let touch =
        format!("{} FAULT_COMMAND='touch -d 2020-01-01 f.aegisx'", sandbox.faulty("sync 1 run"));
    sandbox.refuses(
        &format!("{touch} aegisx rekey -k key --reencrypt --new-key other f.aegisx"),
        1,
        "changed",
    );
}

#[test]
fn a_rekey_removes_no_slot_while_its_parity_is_on_a_disk_that_is_not_there() {
    let sandbox = Sandbox::with_file(10);
    sandbox.ok("ln -s unmounted/p f.aegisx.parity");
    sandbox.refuses("aegisx rekey -q -k key --new-key other f.aegisx", 1, "keeps the old slots");
}

#[test]
fn parity_is_as_private_as_its_file_and_is_found_through_a_link() {
    let sandbox = Sandbox::with_file(9000);
    sandbox.ok("mkdir d; mv f.aegisx d; ln -s d/f.aegisx latest; chmod 600 d/f.aegisx; aegisx protect latest
        test $(stat -c %a d/f.aegisx.parity) = 600
        mv d/f.aegisx.parity elsewhere; ln -s ../elsewhere d/f.aegisx.parity
        aegisx rekey -q -k key --new-key other latest; aegisx verify --no-key d/f.aegisx --parity-file elsewhere
        aegisx decrypt -k other --rm latest -o out 2>/dev/null; aegisx verify --no-key d/f.aegisx");
    sandbox.ok("cp d/f.aegisx g; mkfifo g.parity; aegisx verify -k other g");
    sandbox.run("aegisx protect g").exits(1).says("already exists");
}

#[test]
fn direct_reads_give_the_same_parity_and_the_same_repair() {
    let sandbox = protected(LARGE, "--io direct");
    sandbox.ok("aegisx protect --io direct sound; cmp sound.parity f.aegisx.parity");
    assert!(sandbox.read(PARITY).len() * 1000 <= sandbox.read(FILE).len() * 55);
    sandbox.wipe(FILE, 5 << 20, LARGE * 3 / 100);
    sandbox.ok("aegisx decrypt -k key --io direct f.aegisx -fo out 2>/dev/null; cmp f out; aegisx repair -q --io direct f.aegisx 2>/dev/null");
    sandbox.assert_sound();
}

#[test]
#[cfg(target_os = "linux")]
fn a_redirected_output_warns_of_the_companions_that_it_outdates() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.ok("aegisx protect f.aegisx");
    let ran = sandbox.run("aegisx encrypt -k key <f >f.aegisx").exits(0);
    ran.says("f.aegisx.parity: it is the parity file of an earlier file");
}

#[test]
fn a_signature_that_is_a_broken_symlink_fails_the_scrub() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.ok("ln -s unmounted/s f.aegisx.sig");
    sandbox.refuses(
        "aegisx verify -k key f.aegisx",
        4,
        "f.aegisx.sig is a symlink that leads nowhere",
    );
}
