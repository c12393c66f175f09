//! The frozen compatibility corpus, made by an independent implementation. Only ever add to it.

use std::path::Path;

use bech32::{Bech32, Hrp};
use serde_json::Value;

use crate::sandbox::*;

#[test]
fn every_file_has_the_outcome_in_its_manifest() {
    let folder = Path::new(ROOT).join("tests/corpus/format-v1");
    let manifest: Value =
        serde_json::from_slice(&std::fs::read(folder.join("manifest.json")).unwrap()).unwrap();
    let credentials = &manifest["credentials"];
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

    let cases = manifest["cases"].as_array().unwrap();
    assert_eq!(cases.len() + 1, folder.read_dir().unwrap().count());
    for case in cases {
        let (file, credential) =
            (case["file"].as_str().unwrap(), case["credential"].as_str().unwrap());
        let flag = if credential == "passphrase" { "--passphrase-file" } else { "-k" };
        for command in [&["verify"][..], &["decrypt", "-o", file]] {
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
        let plaintext = std::fs::read(sandbox.path(file)).ok();
        assert!(plaintext == case["length"].as_u64().map(|len| data(len as usize)), "{file}");
    }
}
