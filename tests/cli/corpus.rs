//! The frozen compatibility corpus: files from an independent implementation, and from each
//! release. Only ever add to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bech32::{Bech32, Hrp};
use serde_json::Value;

use crate::sandbox::*;

fn corpus() -> PathBuf {
    // Under Wine, ROOT lacks its drive.
    std::path::absolute(ROOT).unwrap().join("tests/corpus")
}

fn manifest(folder: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join("manifest.json")).unwrap()).unwrap()
}

/// A sandbox with a file for each credential of the corpus.
fn with_credentials() -> Sandbox {
    let credentials = &manifest(&corpus().join("format-v1"))["credentials"];
    let sandbox = Sandbox::new();
    sandbox.write("passphrase", credentials["passphrase"].as_str().unwrap());
    for (name, prefix) in
        [("symmetric", "aegisx-key-"), ("x25519", "age-secret-key-"), ("pq", "age-secret-key-pq-")]
    {
        let bytes = hex::decode(credentials[name]["hex"].as_str().unwrap()).unwrap();
        sandbox.write(
            name,
            bech32::encode_upper::<Bech32>(Hrp::parse(prefix).unwrap(), &bytes).unwrap(),
        );
        if let Some(public) = credentials[name]["public"].as_str() {
            let printed =
                aegisx().args(["keygen", "-y"]).arg(sandbox.path(name)).output().unwrap().stdout;
            assert_eq!(printed, format!("{public}\n").as_bytes());
        }
    }
    sandbox
}

fn assert_outcomes(folder: &str) {
    let (sandbox, folder) = (with_credentials(), corpus().join(folder));
    let manifest = manifest(&folder);
    let cases = manifest["cases"].as_array().unwrap();
    let files: BTreeSet<_> = cases.iter().map(|case| case["file"].as_str()).collect();
    assert_eq!(files.len() + 1, folder.read_dir().unwrap().count());
    for case in cases {
        let (file, credential) =
            (case["file"].as_str().unwrap(), case["credential"].as_str().unwrap());
        let flag = if credential == "passphrase" { "--passphrase-file" } else { "-k" };
        let out = format!("{file}-{credential}");
        for command in [&["verify"][..], &["decrypt", "-o", &out]] {
            let output = aegisx()
                .args(command)
                .args([flag, credential])
                .arg(folder.join(file))
                .current_dir(sandbox.path(""))
                .output()
                .unwrap();
            assert_eq!(
                output.status.code().map(i64::from),
                case["exit"].as_i64(),
                "{file}: {output:?}"
            );
        }
        let plaintext = std::fs::read(sandbox.path(&out)).ok();
        assert!(plaintext == case["length"].as_u64().map(|len| data(len as usize)), "{file}");
    }
}

#[test]
fn the_files_of_an_independent_implementation_have_their_outcomes() {
    assert_outcomes("format-v1");
}

#[test]
fn the_files_of_release_0_1_0_open() {
    assert_outcomes("release-0.1.0");
}

#[test]
fn the_files_of_release_0_1_1_open() {
    let (sandbox, folder) = (with_credentials(), corpus().join("release-0.1.1"));
    let run = |words: &str, name: &str| {
        let signer = corpus().join("release-0.1.1/signer.pub");
        let signer = words.contains("--label").then(|| ["--signer".into(), signer]);
        sandbox.aegisx(words).args(signer.into_iter().flatten()).args([folder.join(name)]).ok()
    };
    for key in ["x25519", "pq"] {
        assert!(
            run(&format!("decrypt -k {key} -o -"), &format!("{key}.aegisx")).stdout == data(1000)
        );
    }
    run("verify --no-key --label archive", "signed.tar.aegisx");
    run("unpack -k pq --label archive -C archive", "signed.tar.aegisx");
    run("verify --no-key --label mirror --recursive", "mirror");
    run("decrypt -k x25519 --label mirror --recursive --output-dir mirror", "mirror");
    for tree in ["archive/tree", "mirror"] {
        assert_eq!(sandbox.tree(tree), ["a", "empty", "sub/b"]);
        for (name, len) in [("a", 1000), ("empty", 0), ("sub/b", 70_000)] {
            assert!(sandbox.read(&format!("{tree}/{name}")) == data(len));
        }
    }

    let mut damaged = std::fs::read(folder.join("signed.tar.aegisx")).unwrap();
    let whole = damaged.clone();
    damaged[30_000] ^= 1;
    sandbox.write("damaged", damaged);
    let parity = folder.join("signed.tar.aegisx.parity");
    sandbox.aegisx("repair -k pq damaged -o mended --parity-file").args([parity]).run().exits(0);
    assert!(sandbox.read("mended") == whole);
}

impl Sandbox {
    /// Copies a mirror of the corpus to `v`, and writes its source to `tree`.
    fn copy_mirror(&self, release: &str) {
        let mirror = corpus().join(release).join("mirror");
        for entry in walkdir::WalkDir::new(&mirror).into_iter().map(Result::unwrap) {
            let copy = self.path("v").join(entry.path().strip_prefix(&mirror).unwrap());
            match entry.file_type().is_dir() {
                true => std::fs::create_dir(copy).unwrap(),
                false => _ = std::fs::copy(entry.path(), copy).unwrap(),
            }
        }
        self.write("signer.pub", std::fs::read(mirror.with_file_name("signer.pub")).unwrap());
        self.folders(&["tree/sub"]).write("tree/a", data(1000)).write("tree/empty", "");
        self.write("tree/sub/b", data(70_000));
    }
}

#[test]
fn a_mirror_of_release_0_1_1_goes_on_after_one_full_night() {
    let sandbox = with_credentials();
    sandbox.copy_mirror("release-0.1.1");
    let night = || {
        sandbox.aegisx(
            "encrypt -k x25519 --parity 5 --update --delete --recursive tree --output-dir v",
        )
    };
    night().run().exits(0).says("everything is encrypted anew");
    std::fs::remove_file(sandbox.path("tree/empty")).unwrap();
    night().run().exits(0).says("2 files up to date").says("removed 1 file");
    sandbox.aegisx("decrypt -k x25519 --recursive v --output-dir back").ok();
    assert_eq!(sandbox.tree("back"), ["a", "sub/b"]);
    assert!(sandbox.read("back/sub/b") == data(70_000));
}

#[test]
fn the_record_and_the_signatures_of_a_mirror_of_release_0_2_0_hold() {
    let sandbox = with_credentials();
    sandbox.copy_mirror("release-0.2.0");
    sandbox
        .aegisx(
            "decrypt -k x25519 --signer signer.pub --label mirror --recursive v --output-dir back",
        )
        .ok();
    assert!(sandbox.read("back/sub/b") == data(70_000));
    // Only the record shows that these files are another host's, and that `sub` is not the top.
    sandbox
        .aegisx("encrypt -k x25519 --update --recursive tree --output-dir v")
        .run()
        .exits(1)
        .says("--adopt");
    for name in ["a.aegisx", "a.aegisx.sig"] {
        std::fs::rename(sandbox.path("v").join(name), sandbox.path("v/sub").join(name)).unwrap();
    }
    sandbox.aegisx("verify --no-key --signer signer.pub v/sub/a.aegisx").refuses(7, "wrong path");
}
