//! What holds for every kind of companion.

use sha2::{Digest, Sha256};

use super::run::*;

/// All that it takes to be recognised as the parity of `file`, here of a version yet to come.
pub fn parity_to_come(file: &[u8]) -> Vec<u8> {
    let summed = [b"\x89AGXPAR\r\n\x1a\n\x09\0\0\0\0", &file[..32], &[0; 20]].concat();
    [&summed[..], &Sha256::digest(&summed)[..16]].concat()
}

/// `d/own.aegisx` has a companion. The other two files there have strangers at that name.
fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.folders(&["d"]);
    for name in ["own", "stale", "gpg"] {
        sandbox.aegisx(format!("encrypt -k key -o d/{name}.aegisx")).pipe(name).ok();
    }
    let parity = parity_to_come(&sandbox.read("d/own.aegisx"));
    sandbox.write("d/own.aegisx.parity", &parity).write("d/stale.aegisx.parity", &parity);
    sandbox.write("d/gpg.aegisx.parity", data(200));
    sandbox
}

#[test]
fn a_recursive_read_takes_a_companion_as_part_of_its_file() {
    let sandbox = with_tree();
    sandbox.write("d/gone.aegisx.parity", sandbox.read("d/own.aegisx.parity"));
    (sandbox.aegisx("inspect --recursive d").run().exits(4))
        .never_says("own.aegisx")
        .says("stale.aegisx.parity: skipped")
        .says("gpg.aegisx.parity: skipped")
        .says("gone.aegisx: is gone");
}

#[test]
fn decrypt_removes_a_companion_with_its_file_and_never_a_stranger() {
    let sandbox = with_tree();
    sandbox.aegisx("decrypt -k other --rm d/own.aegisx").run().exits(3);
    assert!(sandbox.has("d/own.aegisx.parity"));
    sandbox.aegisx("decrypt -k key --rm --recursive d").run().exits(0);
    let left = ["own", "stale", "gpg"].map(|name| sandbox.has(&format!("d/{name}.aegisx.parity")));
    assert_eq!(left, [false, true, true]);
}

#[test]
fn encrypt_takes_a_companion_like_any_file() {
    let sandbox = with_tree();
    sandbox.aegisx("encrypt -k key --recursive d --output-dir vault").ok();
    let parity = sandbox.decrypt("-k key", "vault/own.aegisx.parity.aegisx");
    assert_eq!(parity, sandbox.read("d/own.aegisx.parity"));
    sandbox.aegisx("encrypt -k key --rm d/own.aegisx").ok();
    assert!(sandbox.has("d/own.aegisx.parity"));
}

#[test]
fn a_companion_goes_with_its_payload_and_a_stranger_stays() {
    let sandbox = with_tree();
    let replace =
        |name| sandbox.aegisx(format!("encrypt -k key -af -o d/{name}.aegisx")).pipe("new");
    replace("own").run().exits(0).says("own.aegisx.parity: removed");
    assert!(!sandbox.has("d/own.aegisx.parity"));
    replace("gpg").ok();
    assert_eq!(sandbox.read("d/gpg.aegisx.parity"), data(200));
}

#[test]
fn a_check_with_no_key_needs_a_companion() {
    let sandbox = with_tree();
    sandbox.aegisx("verify --no-key d/gpg.aegisx").refuses(1, "nothing to check it with");
    sandbox.aegisx("verify --no-key -k key d/own.aegisx").refuses(2, "with a credential");
    sandbox.aegisx("verify --no-key --recursive d --parity-file p").refuses(2, "of one file");
}
