//! A file that has both a signature and parity.

use super::run::*;

const FILE: &str = "f.aegisx";
const PARITY: &str = "f.aegisx.parity";

#[test]
fn a_signature_holds_through_the_parity_and_after_a_repair() {
    let sandbox = Sandbox::with_signed_file(300_000);
    sandbox.aegisx("protect f.aegisx").ok();
    sandbox.wipe(FILE, 200_000, 4096);
    let check = sandbox.aegisx("verify --no-key --signer web1.pub --json f.aegisx");
    assert_eq!(check.refuses(7, "`aegisx repair` can repair it").json()["repairable"], true);
    for output in ["-", "out"] {
        let ran = sandbox
            .aegisx(format!("decrypt -k key --signer web1.pub f.aegisx -o {output}"))
            .run()
            .exits(0);
        assert!(if output == "-" { ran.stdout } else { sandbox.read(output) } == data(300_000));
    }
    sandbox.aegisx("repair f.aegisx").run().exits(0);
    sandbox.accepts(FILE);
}

#[test]
fn a_signature_outweighs_parity_that_disagrees_with_it() {
    let sandbox = Sandbox::with_signed_file(400_000);
    sandbox.write("sound", sandbox.read(FILE)).forge_parity();
    let also: [fn(&mut Vec<u8>); 5] = [
        |file| file[40] ^= 1,
        |file| file[5000] ^= 1,
        |file| *file.last_mut().unwrap() ^= 1,
        |file| file.extend([0; 512]),
        |_| (),
    ];
    for damage in also {
        sandbox.edit("sound", FILE, damage);
        for flags in ["", "-o copy"] {
            let repair = sandbox.aegisx(format!("repair f.aegisx {flags}"));
            repair.refuses(4, "its parity and its signature disagree");
        }
    }
    let cut = sandbox.read(PARITY)[..1000].to_vec();
    for parity in [sandbox.read(PARITY), cut] {
        sandbox.write(PARITY, parity);
        let check = sandbox.aegisx("verify --no-key --signer web1.pub --json f.aegisx");
        assert_eq!(check.refuses(0, "do not repair it").json()["repairable"], false);
    }
}

#[test]
fn a_signature_holds_back_no_repair_that_is_right() {
    let sandbox = Sandbox::with_signed_file(400_000);
    sandbox.aegisx("protect f.aegisx").ok();
    let sound = sandbox.read(FILE);
    sandbox.write("sound", &sound).edit(FILE, FILE, |file| file.extend([0; 512]));
    for (start, flags) in [(200_000, ""), (0, "--saved-header")] {
        sandbox.wipe(FILE, start, 4096).wipe(FILE, sound.len() - 1000, 1000);
        sandbox.aegisx(format!("repair f.aegisx -fo copy {flags}")).run().exits(0);
        assert!(sandbox.read("copy") == sound);
    }
    sandbox.write(FILE, &sound).wipe(FILE, 100_000, 200_000);
    sandbox.aegisx("repair f.aegisx").run().exits(4).says("repaired as far as it can be");
}

#[test]
fn a_key_decides_against_a_signature_of_a_damaged_file() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.aegisx("protect f.aegisx --parity-file far").ok();
    let sound = sandbox.read(FILE);
    sandbox.edit(FILE, FILE, |file| file[5000] ^= 1);
    let sign = |flags| sandbox.aegisx(format!("sign -f --signing-key web1 f.aegisx {flags}"));
    sign("--parity-file far").refuses(4, "not signed");
    sign("--parity-file gone").refuses(1, "not signed");
    std::fs::remove_file(sandbox.path("f.aegisx.sig")).unwrap();
    sign("").ok();
    sandbox.aegisx("repair f.aegisx --parity-file far").refuses(4, "keep both");
    sandbox.aegisx("repair -k key f.aegisx --parity-file far").run().exits(0);
    assert!(sandbox.read(FILE) == sound);
}

#[test]
fn damage_that_the_parity_shows_is_neither_signed_nor_reencrypted() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.aegisx("protect f.aegisx").ok();
    let sign = || sandbox.aegisx("sign -f --signing-key web1 --label etc f.aegisx");
    sign().ok();
    sandbox.edit(FILE, FILE, |file| file[5000] ^= 1);
    sign().refuses(4, "`aegisx repair` can repair it");
    let rekey = |flags| sandbox.aegisx(format!("rekey -k key --new-key other {flags} f.aegisx"));
    rekey("--reencrypt -f").refuses(4, "try `aegisx repair` first");
    sandbox.edit(FILE, FILE, |file| file.truncate(99_000));
    rekey("").refuses(4, "try `aegisx repair` first");
}

#[test]
fn one_kind_of_companion_never_takes_the_place_of_the_other() {
    let sandbox = Sandbox::with_signed_file(1000);
    sandbox.aegisx("protect f.aegisx").ok();
    let encrypt = "encrypt -k key --signing-key web1 -o g f";
    for (command, code, message) in [
        ("sign -f --signing-key web1 f.aegisx --signature f.aegisx.parity", 1, "is a parity file"),
        ("protect -f f.aegisx --parity-file f.aegisx.sig", 1, "is a signature"),
        ("repair f.aegisx -fo f.aegisx.sig", 1, "same file as the signature"),
        (&format!("{encrypt} --parity-file both --signature ./both"), 2, "the place of its"),
        (&format!("{encrypt} --parity 5 --signature g.parity"), 2, "the place of its parity file"),
    ] {
        sandbox.aegisx(command).refuses(code, message);
    }
}

/// `.ci/file-systems` runs this on cloud mounts too, so it changes no file in place.
#[test]
fn both_companions_serve_on_any_disk() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.aegisx("protect f.aegisx").ok();
    let sound = sandbox.read(FILE);
    sandbox.wipe(FILE, 0, 2000).edit(FILE, FILE, |file| file[50_000] ^= 1).wipe(PARITY, 0, 100);
    sandbox.aegisx("repair f.aegisx").run().exits(0).says("is made anew");
    assert!(sandbox.read(FILE) == sound);

    sandbox.aegisx("rekey -q -k key --new-key other f.aegisx").ok();
    sandbox.aegisx("sign -f --signing-key web1 --label etc f.aegisx").ok();
    sandbox.accepts(FILE);
    sandbox.edit(FILE, FILE, |file| file.truncate(file.len() - 2000));
    sandbox.aegisx("decrypt -k other --signer web1.pub --rm f.aegisx -o out").run().exits(0);
    assert!(sandbox.read("out") == data(100_000) && sandbox.names(FILE).is_empty());
}
