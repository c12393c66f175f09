//! The test vectors of RFC 10032, in the JSON form that its authors publish.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use super::{Cipher, Message, Sealed, reference, report};

fn read(file: &str) -> Vec<Value> {
    let folder = env::var_os("AEGISX_RFC_VECTORS").expect("AEGISX_RFC_VECTORS is not set");
    let text = fs::read_to_string(Path::new(&folder).join(file)).expect(file);
    serde_json::from_str(&text).expect(file)
}

fn bytes(vector: &Value, field: &str) -> Vec<u8> {
    hex::decode(vector[field].as_str().expect(field)).expect(field)
}

fn array<const N: usize>(vector: &Value, field: &str) -> [u8; N] {
    bytes(vector, field).try_into().expect(field)
}

#[test]
#[ignore = "set AEGISX_RFC_VECTORS to the folder of RFC 10032's JSON test vectors"]
fn vectors_pass() {
    let round = &read("aesround-test-vector.json")[0];
    let [input, key, output] = ["in", "rk", "out"].map(|f| u128::from_be_bytes(array(round, f)));
    assert_eq!(reference::aes_round(input, key), output);

    for cipher in Cipher::ALL {
        let (mut valid, mut forged) = (0, 0);
        let vectors = read(&format!("{cipher}-test-vectors.json"));
        // The others show intermediate states.
        for vector in vectors.iter().filter(|vector| vector.get("ct").is_some()) {
            let mut message = Message {
                cipher,
                key: bytes(vector, "key"),
                nonce: bytes(vector, "nonce"),
                ad: bytes(vector, "ad"),
                plaintext: Vec::new(),
            };
            let sealed = Sealed {
                ciphertext: bytes(vector, "ct"),
                short_tag: array(vector, "tag128"),
                long_tag: array(vector, "tag256"),
            };
            if vector.get("error").is_some() {
                message.assert_refuses(&sealed.ciphertext, &sealed.short_tag);
                message.assert_refuses(&sealed.ciphertext, &sealed.long_tag);
                forged += 1;
            } else {
                message.plaintext = bytes(vector, "msg");
                assert_eq!(reference::seal(&message), sealed);
                message.assert_seals_as(&sealed, 0);
                valid += 1;
            }
        }
        let published = if cipher.nu() == 1 { (5, 4) } else { (2, 0) };
        assert_eq!((valid, forged), published, "vectors for {cipher}");
    }
    report("RFC 10032");
}
