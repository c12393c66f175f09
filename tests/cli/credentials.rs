//! Passphrases, keys and recipients, as people save and mistake them.

use crate::sandbox::*;

fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    vec![
        text.trim_end().into(),
        format!("{text}\n\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        windows.into(),
    ]
}

#[test]
fn every_source_and_encoding_gives_the_same_passphrase() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "data").ok("AEGISX_PASSPHRASE='café au lait' aegisx encrypt $CHEAP f");
    for form in [saved_forms("café au lait\n"), saved_forms("cafe\u{301} au lait\n")].concat() {
        sandbox.write("saved", form).ok("aegisx verify --passphrase-file saved f.aegisx");
    }
    sandbox.ok("export AEGISX_PASSPHRASE=outranked SECRET=$(<pass)
        aegisx verify --passphrase-env SECRET f.aegisx
        aegisx verify --passphrase-fd 7 f.aegisx 7<pass
        aegisx verify --passphrase-file - f.aegisx <pass
        cat f.aegisx | aegisx verify --passphrase-command 'cat; cat pass'");
    sandbox.write("saved", "café au lait \n").refuses(
        "aegisx verify --passphrase-file saved f.aegisx",
        3,
        "wrong passphrase",
    );
}

#[test]
fn an_unusable_passphrase_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], _); 6] = [
        (b"", "empty"),
        (b"\r\n", "empty"),
        (b"a\nb\n", "more than one line"),
        (b"a\tb", "control character"),
        (b"caf\xe9", "not valid text"),
        (&[b'x'; 4097], "4,096"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("saved", bytes).refuses(
            "aegisx encrypt --passphrase-file saved key",
            1,
            cause,
        );
    }
    sandbox.refuses("AEGISX_PASSPHRASE= aegisx encrypt key", 1, "empty");
    sandbox.refuses("aegisx encrypt --passphrase-env UNSET key", 1, "UNSET is not set");
    sandbox
        .refuses("aegisx encrypt --passphrase-command 'echo hunter2; exit 3' key", 1, "failed")
        .never_says("hunter2");
    sandbox.refuses("aegisx encrypt --passphrase-fd 3 key 3<&-", 1, "descriptor 3");
    for flag in ["--passphrase-fd 0", "--passphrase-file /dev/stdin", "-k -"] {
        sandbox.refuses(&format!("aegisx encrypt {flag} -o out < <(cat pass)"), 2, "both");
    }
}

#[test]
fn a_secret_put_in_the_wrong_place_is_not_repeated() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx keygen --type x25519 -o id");
    let id = String::from_utf8(sandbox.read("id")).unwrap();
    let secret = id.lines().last().unwrap();
    for (flags, code, message) in [
        ("-r $S", 1, "secret key"),
        ("-R id", 1, "id: line 2: this is a secret key"),
        ("-k $S", 1, "name of a file"),
        ("-k key $S", 1, "not shown"),
        ("--nu $S", 2, "not shown"),
    ] {
        sandbox
            .refuses(&format!("S={secret}; aegisx encrypt {flags} </dev/null"), code, message)
            .never_says(&secret[20..40]);
    }
    for (flags, code) in [
        ("-p hunter2", 1),
        ("-vp hunter2", 1),
        ("--passphrase-fd hunter2", 2),
        ("--passphrase=hunter2", 2),
        ("--passphrase-env hunter2", 1),
    ] {
        sandbox.refuses(&format!("aegisx encrypt {flags}"), code, "").never_says("hunter2");
    }
}

#[test]
fn any_one_credential_opens_the_file() {
    for kind in ["pq", "x25519"] {
        let sandbox = Sandbox::new();
        sandbox.write("f", data(1000)).ok(&format!("for id in a b c stranger; do aegisx keygen --type {kind} -o $id; done; aegisx keygen -y b >b.pub"));
        sandbox.ok("aegisx encrypt -r $(aegisx keygen -y <a) -R b.pub -R b.pub -k c -k key --passphrase-file pass $CHEAP f
            cat stranger b >ring
            for flags in '-k a' '-i b' '--identity c' '-k key' '-k ring' '--passphrase-file pass' '-k other -k a'; do
                aegisx decrypt $flags <f.aegisx | cmp - f; done");
        assert_eq!(
            sandbox.ok("aegisx inspect --json f.aegisx").json()["slots"].as_array().unwrap().len(),
            5
        );
        sandbox.refuses("aegisx verify -k stranger f.aegisx", 3, "wrong key");
        for name in ["b", "b.pub"] {
            for form in saved_forms(&format!(
                "# mine\n\n  {}",
                String::from_utf8(sandbox.read(name)).unwrap()
            )) {
                let script = if name == "b" {
                    "aegisx verify -k saved f.aegisx"
                } else {
                    "aegisx encrypt -R saved <f | aegisx verify -k b"
                };
                sandbox.write("saved", form).ok(script);
            }
        }
    }
}

#[test]
fn a_wrong_kind_of_key_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    let public = sandbox
        .ok("aegisx keygen -o pq; aegisx keygen --type x25519 -o id; aegisx keygen -y id")
        .text()
        .trim()
        .to_owned();
    let mistyped = format!("{}{}", &public[..61], if public.ends_with('q') { 'p' } else { 'q' });
    let cases = [
        ("-R", mistyped.as_str(), "mistyped key: its checksum is wrong"),
        ("-R", &public[..50], "mistyped key: it is too short"),
        ("-k", &public, "this is a public key"),
        ("-R", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 me", "this is an SSH key"),
        ("-k", "-----BEGIN OPENSSH PRIVATE KEY-----", "this is an SSH key"),
        (
            "-R",
            "age1yubikey1qwt50d05nh5vutpdzmlg5wn80xq5negm4uj9ghv0snvdd3yysf5yw3rhl3t",
            "this is an age plugin key",
        ),
        ("-k", "AGE-PLUGIN-YUBIKEY-1QQQQQQ", "this is an age plugin key"),
        ("-k", "my passphrase", "not a key"),
    ];
    for (flag, line, cause) in cases {
        sandbox.write("saved", format!("# keys\n\n{line}\n")).refuses(
            &format!("aegisx encrypt {flag} saved key"),
            1,
            &format!("saved: line 3: {cause}"),
        );
    }
    sandbox.refuses("aegisx encrypt -k pq -k id key", 2, "cannot be mixed");
}

#[test]
fn keygen_makes_new_keys_and_never_overwrites() {
    let sandbox = Sandbox::new();
    for (flags, prefix) in [
        ("", "AGE-SECRET-KEY-PQ-1"),
        ("--type x25519", "AGE-SECRET-KEY-1"),
        ("--type symmetric", "AEGISX-KEY-1"),
    ] {
        let [first, second] =
            [(); 2].map(|()| sandbox.ok(&format!("aegisx keygen {flags} | tail -1")));
        assert!(first.text().starts_with(prefix) && first.text() != second.text());
    }
    sandbox.refuses("aegisx keygen -o key", 1, "never replaces");
    sandbox.refuses("aegisx keygen -y key", 1, "no public key");
    sandbox.run("umask 022; aegisx keygen >exposed").exits(0).says("others can read");
}

#[test]
fn the_default_cost_is_fixed_and_the_limit_can_be_moved() {
    let sandbox = Sandbox::new();
    let slot = &sandbox
        .ok("aegisx encrypt --passphrase-file pass key; aegisx inspect --json key.aegisx")
        .json()["slots"][0];
    assert_eq!([&slot["memory_kib"], &slot["passes"], &slot["lanes"]], [262_144, 3, 4]);
    sandbox.refuses(
        "aegisx verify --passphrase-file pass --kdf-limit 255M key.aegisx",
        5,
        "256 MiB",
    );
    sandbox.refuses(
        "aegisx encrypt --passphrase-file pass --kdf-passes 0 other",
        2,
        "at least 1 pass",
    );
}
