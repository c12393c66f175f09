//! Signatures that are damaged, and files that have changed under their signatures.

use super::*;

const SIGNATURE: &str = "f.aegisx.sig";
const SCRUBS: [&str; 5] = [
    "verify -k key",
    "verify -k key --quick",
    "verify --no-key",
    "verify -k key --signer web1.pub",
    "verify --no-key --signer web1.pub",
];

/// The library's tests change every byte. These are one in each part of the file.
#[test]
fn a_changed_byte_in_a_signature_is_damage_to_every_scrub() {
    let sandbox = Sandbox::with_signed_file(10);
    let sound = sandbox.write("sound", sandbox.read(SIGNATURE)).read("sound");
    let armor = memchr::memmem::find(&sound, b"U1NIU0lH").unwrap();
    let in_armor = [9, 30, 60, 110, 200].map(|offset| armor + offset);
    let others = [0, 30, 120, armor - 35, armor - 10, sound.len() - 9, sound.len() - 1];
    for offset in in_armor.into_iter().chain(others) {
        sandbox.edit("sound", SIGNATURE, |text| text[offset] ^= 2);
        for command in SCRUBS.into_iter().chain(["decrypt -k key --signer web1.pub -o out"]) {
            let ran = sandbox.aegisx(format!("{command} f.aegisx"));
            ran.refuses(4, "damaged signature f.aegisx.sig");
        }
    }
    assert_eq!(sandbox.decrypt("-k key", "f.aegisx"), data(10));
}

#[test]
fn a_damaged_signature_is_not_blamed_on_the_file_and_hides_no_damage_to_that() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.aegisx("protect f.aegisx").ok();
    let sound = sandbox.read(SIGNATURE);
    for damaged in [&[][..], &[0; 400], &sound[..300], &sound[200..]] {
        sandbox.write(SIGNATURE, damaged);
        for command in SCRUBS {
            let ran = sandbox.aegisx(format!("{command} --json f.aegisx"));
            let report = ran.refuses(4, "damaged signature").never_says("parity").json();
            assert_eq!((&report["damaged"], &report["repairable"]), (&json!([]), &json!(false)));
        }
    }
    let mut other_digest = sound;
    other_digest[120] = if other_digest[120] == b'0' { b'1' } else { b'0' };
    sandbox.write(SIGNATURE, other_digest).wipe("f.aegisx", 5000, 10);
    let ran = sandbox.aegisx("verify --no-key --signer web1.pub f.aegisx");
    ran.refuses(4, "can repair it").says("damaged signature");
    sandbox.aegisx("repair f.aegisx").run().exits(0).says("f.aegisx.undo");
}

#[test]
fn only_the_signature_of_a_known_program_passes_in_silence() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.aegisx("encrypt -k key --signing-key web1 f -o g").ok();
    let verify = || sandbox.aegisx("verify -q -k key f.aegisx");
    sandbox.write(SIGNATURE, sandbox.read("g.sig"));
    verify().refuses(4, "f.aegisx: f.aegisx.sig belongs to another file");
    sandbox.write(SIGNATURE, data(400));
    verify().refuses(4, "damaged beyond recognition");
    sandbox.write(SIGNATURE, [0x89, 1, 0x33, 4]);
    verify().ok();

    sandbox.write("f.aegisx.parity", data(400));
    verify().refuses(0, "is damaged at both ends");
    let sign = sandbox.aegisx("sign -q -f --signing-key web1 f.aegisx").run();
    sign.exits(0).says("is damaged at both ends");
}

#[test]
fn a_file_that_differs_from_its_signature_gets_neither_a_new_one_nor_parity() {
    let sandbox = Sandbox::with_signed_file(100_000);
    sandbox.edit("f.aegisx", "f.aegisx", |file| file[5000] ^= 1);
    for command in
        ["sign -f --signing-key web1", "sign --signing-key web2 --signature s", "protect -f"]
    {
        let ran = sandbox.aegisx(format!("{command} f.aegisx"));
        ran.refuses(4, "no longer what its signature states");
    }
}

#[test]
fn a_file_that_another_has_overwritten_fails_by_either_companion() {
    for companion in ["f.aegisx.parity", SIGNATURE] {
        let sandbox = Sandbox::with_signed_file(10);
        sandbox.aegisx("protect f.aegisx").ok();
        sandbox.aegisx("encrypt -k key f -o g").ok();
        sandbox.write(&companion.replace("f.aegisx", "g"), sandbox.read(companion));
        for command in ["verify -k key g", "verify -k key --quick g"] {
            sandbox.aegisx(command).refuses(4, "belongs to another file");
        }
    }
}

#[test]
fn the_companions_of_a_deleted_file_count_as_an_existing_output() {
    for command in ["encrypt -k key f", "pack -k key f -o f.aegisx", "repair g -o f.aegisx"] {
        let sandbox = Sandbox::with_signed_file(10);
        sandbox.aegisx("protect f.aegisx").ok();
        sandbox.aegisx("encrypt -k key --parity 5 f -o g").ok();
        std::fs::remove_file(sandbox.path("f.aegisx")).unwrap();
        sandbox.aegisx(command).refuses(1, "the parity file of an earlier f.aegisx");
        sandbox.aegisx(format!("{command} -f")).run().exits(0).says("f.aegisx.sig: removed");
        assert_eq!(sandbox.names("f.aegisx"), ["f.aegisx"]);
    }
}
