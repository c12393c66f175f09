//! A rekey of many files that is cut off, and run again.

use crate::sandbox::*;

/// Three files in `v` for Alice, Bob and Carol, and a copy in `pristine`.
fn vault() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"for who in alice bob carol dave; do
            aegisx keygen -q --type x25519 -o $who; echo "$(aegisx keygen -y $who) # $who" >$who.pub
        done
        cat {alice,bob,carol}.pub >team; cat *.pub >all
        mkdir pristine; for n in 1 2 3; do aegisx encrypt -R team pass -o pristine/$n.aegisx; done"#);
    sandbox
}

fn owners(sandbox: &Sandbox) -> Vec<String> {
    let ran = sandbox.ok("aegisx inspect -k carol -k dave -R all --json --recursive v");
    let of_file = |line| {
        let report: serde_json::Value = serde_json::from_str(line).unwrap();
        let slots = report["slots"].as_array().unwrap().iter();
        slots.map(|slot| slot["owner"].as_str().unwrap_or("?")).collect::<Vec<_>>().join(" ")
    };
    ran.text().lines().map(of_file).collect()
}

#[test]
fn every_mode_finishes_whichever_file_it_was_killed_at() {
    let sandbox = vault();
    // The exit codes are those of the second run, after a kill at each file. Where the slots cannot
    // prove that a file is finished, it must not say so.
    for (flags, expected, codes) in [
        ("--new-key dave", "bob carol dave", [0, 0, 3]),
        ("--only --new-key dave", "dave", [0; 3]),
        ("--reencrypt --new-key dave --new-recipients-file carol.pub", "dave carol", [0; 3]),
        ("-f --new-recipients-file dave.pub", "bob carol dave", [3; 3]),
        ("-f --reencrypt --new-recipients-file dave.pub", "dave", [3; 3]),
        (
            "--add --new-recipients-file dave.pub --new-passphrase-file pass $CHEAP",
            "alice bob carol ? dave",
            [0; 3],
        ),
        ("--remove-recipients-file bob.pub --names team", "alice carol", [0, 0, 1]),
        ("-f --remove-recipients-file alice.pub", "bob carol", [3; 3]),
    ] {
        let rekey = format!("aegisx rekey -k alice {flags} --recursive v");
        let script = format!("rm -rf v; cp -r pristine v; exec {rekey}");
        let mut seen = Vec::new();
        sandbox.at_every("rename", "kill-after", &script, |ran| {
            ran.exits(137);
            seen.push(sandbox.run(&rekey).code());
            assert_eq!(owners(&sandbox), [expected; 3], "{flags}");
        });
        assert_eq!(seen, codes, "{flags}");
    }
}

#[test]
fn a_file_that_is_encrypted_anew_ends_up_with_its_parity_wherever_the_run_was_killed() {
    let sandbox = Sandbox::with_file(1000);
    let rekey = "aegisx rekey -qk key --reencrypt --new-key other f.aegisx";
    let fresh = "aegisx encrypt -k key -f --parity 30 f";
    sandbox.ok(fresh);
    let mut kills = 0;
    sandbox.at_every("rename", "kill-after", &format!("exec {rekey}"), |_| {
        kills += 1;
        sandbox.ok(&format!(
            "{rekey}; aegisx verify -k other f.aegisx; aegisx verify -q --no-key f.aegisx"
        ));
        assert_eq!(sandbox.read("f.aegisx.parity")[12], 30);
        sandbox.ok(fresh);
    });
    assert_eq!(kills, 2);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signed_file_can_be_signed_anew_wherever_the_run_was_killed() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.ok("ssh-keygen -qt ed25519 -N '' -f web
        mkdir pristine; aegisx encrypt -k key --parity 9 --signing-key web f -o pristine/f.aegisx");
    let old_slot = &sandbox.read("pristine/f.aegisx")[39..119];
    let holds_it = |name| memchr::memmem::find(&sandbox.read(name), old_slot).is_some();
    let rekey = "aegisx rekey -qk key --reencrypt --new-key other --signer web.pub --signing-key web v/f.aegisx";
    let script = format!("rm -rf v; cp -r pristine v; exec {rekey}");
    for (call, action) in [("rename", "kill-after"), ("store", "kill"), ("store", "fail")] {
        sandbox.at_every(call, action, &script, |_| {
            assert!(holds_it("v/f.aegisx") || !holds_it("v/f.aegisx.parity"));
            sandbox.ok(&format!(
                "{rekey}; aegisx verify -k other --signer web.pub v/f.aegisx; aegisx verify -q --no-key v/f.aegisx"
            ));
            assert_eq!(sandbox.ok("ls v | xargs").text(), "f.aegisx f.aegisx.parity f.aegisx.sig\n");
        });
    }
}

#[test]
fn the_receipt_of_an_older_release_is_not_carried_over() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let file = sandbox.path("f.aegisx");
        for name in ["user.aegisx.rekey", "user.other"] {
            xattr::set(&file, name, &[7; 32]).unwrap();
        }
        // A run that fails for another file used to leave a receipt.
        sandbox.run("aegisx rekey -k key --add --new-key other f.aegisx missing").exits(1);
        let names = xattr::list(&file).unwrap();
        let names: Vec<_> = names.filter(|it| it.to_string_lossy().starts_with("user.")).collect();
        assert_eq!(names, ["user.other"]);
    }
}

#[test]
fn the_companions_of_a_symlink_and_of_its_target_both_go_with_the_payload() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.ok("mkdir d; mv f.aegisx d; ln -s d/f.aegisx latest; aegisx protect latest
        cp d/f.aegisx.parity latest.parity; cp latest.parity old
        aegisx rekey -qk key --reencrypt --new-key other latest
        test -L latest; cmp latest.parity d/f.aegisx.parity; aegisx verify -q --no-key latest");

    // Under the link's name it may be the parity of what the link once led to.
    sandbox.ok("cp old latest.parity");
    let rekey = "aegisx rekey -k other --reencrypt --new-key key latest";
    sandbox.refuses(rekey, 1, "latest.parity belongs to another file");
    sandbox.ok("ln -sf unmounted/p latest.parity");
    sandbox.refuses(rekey, 1, "latest.parity cannot be read as a parity file");
}

#[test]
fn a_removal_in_place_can_be_killed_at_every_write_and_sync() {
    let sandbox = vault();
    sandbox.write("f", data(LARGE)).ok("mkdir v; aegisx encrypt -R team f");
    let rekey = "aegisx rekey -k alice --remove-recipients-file bob.pub v/f.aegisx";
    let script = format!("rm -f v/*; cp f.aegisx v; exec {rekey}");
    sandbox.at_every("store", "kill-after", &script, |ran| {
        ran.exits(137);
        let again = sandbox.run(rekey);
        assert!(again.code() == 0 || again.exits(1).stderr.contains("an earlier run may have"));
        sandbox.ok("aegisx verify --quick -k carol v/f.aegisx");
        assert_eq!(owners(&sandbox), ["alice carol"]);
    });
}

#[test]
fn a_file_with_more_slots_than_the_command_gives_is_not_taken_for_finished() {
    let sandbox = vault();
    for mode in ["--only", "--reencrypt"] {
        for (both, extra) in [
            ("--new-key carol", "--new-key bob"),
            ("--new-recipients-file carol.pub", "--new-passphrase-file pass $CHEAP"),
        ] {
            let rekey = format!("aegisx rekey -fk alice {mode} {both} x");
            sandbox.run(&format!("cp pristine/1.aegisx x; {rekey} {extra}")).exits(0);
            sandbox.refuses(&rekey, 3, "wrong key");
            sandbox.run(&format!("{rekey} {extra}")).exits(0);
        }
    }
}

#[test]
fn a_forced_lock_out_is_told_before_the_first_write() {
    let sandbox = vault();
    let rekey = "aegisx rekey -fk alice --new-recipients-file dave.pub --recursive pristine";
    sandbox
        .run(&format!("{} exec {rekey}", sandbox.faulty("write 1 kill")))
        .exits(137)
        .says("locks you out");
    sandbox.ok("aegisx verify -k alice --recursive pristine");
}
