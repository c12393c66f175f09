//! age plugins: real ones, and `bin/age-plugin-mock`, which misbehaves as `MOCK` tells it to.

mod plain_recipients;

use bech32::{Bech32, Hrp};

use crate::portable::slot_types;
use crate::sandbox::*;

fn bech32(prefix: &str, data: &str) -> String {
    bech32::encode::<Bech32>(Hrp::parse(prefix).unwrap(), data.as_bytes()).unwrap()
}

/// With the identities `id` and `bob`, their `.pub` files, and `f.aegisx` for both.
pub fn with_tokens() -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, name) in [("id", "alice"), ("bob", "bob")] {
        sandbox.write(file, bech32("age-plugin-mock-", name).to_uppercase());
        sandbox.write(&format!("{file}.pub"), format!("{} # {name}\n", bech32("age1mock", name)));
    }
    sandbox.write("f", data(1000)).ok("aegisx encrypt -R id.pub -R bob.pub f; rm ../runs");
    sandbox
}

/// How often the plugin ran since the last call. None of those runs may be alive.
#[track_caller]
pub fn runs(sandbox: &Sandbox) -> usize {
    let runs = std::fs::read_to_string(sandbox.path("../runs")).unwrap_or_default();
    let is_alive = |pid| {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "))
    };
    for pid in runs.lines() {
        assert!((0..1_000_000).any(|_| !is_alive(pid)), "plugin {pid} lives on");
    }
    sandbox.write("../runs", "");
    runs.lines().count()
}

#[test]
fn each_recipient_has_a_slot_that_only_its_identity_opens() {
    let sandbox = with_tokens();
    assert_eq!(slot_types(&sandbox), "plugin plugin");
    sandbox.ok("aegisx decrypt -k id -o - f.aegisx | cmp - f");
    assert_eq!(runs(&sandbox), 1);
    sandbox.ok("aegisx decrypt -k bob --salvage <f.aegisx | cmp - f
        aegisx encrypt -k id -a --pad <f >own; aegisx decrypt -k id --offset 0 -o - own | cmp - f");
    sandbox.refuses("aegisx verify -k bob own", 3, "wrong key");
    sandbox.refuses("aegisx verify -k key own", 3, "needs the identity of an age plugin");
    sandbox.refuses("aegisx keygen -y id", 1, "only an age plugin knows");
}

#[test]
fn a_plugin_runs_only_for_a_file_that_needs_it_and_fails_no_other_key() {
    let sandbox = with_tokens();
    sandbox.ok("aegisx keygen --passphrase-file pass $CHEAP --type symmetric -o protected
        export AEGISX_KEY_PASSPHRASE=$(cat pass); aegisx encrypt -k key -o native f
        aegisx encrypt -R id.pub -k key -k protected --passphrase-file pass $CHEAP -o all f");
    runs(&sandbox);
    sandbox.ok("aegisx verify -k id -k key all native; aegisx verify -k id --passphrase-file pass all
        aegisx verify -k id -k protected --key-passphrase-file pass all; aegisx inspect all >/dev/null");
    sandbox.refuses("aegisx verify -k id native", 3, "needs a symmetric key");
    assert_eq!(runs(&sandbox), 0);
    // There is no terminal, so neither may ask for the protected key's passphrase.
    sandbox.write("absent", bech32("age-plugin-absent-", ""));
    sandbox.ok("aegisx verify -k protected -k id f.aegisx; aegisx verify -k absent -k id f.aegisx
        aegisx encrypt -a --passphrase-file pass $CHEAP id
        aegisx verify -k id.aegisx --key-passphrase-file pass f.aegisx");
}

#[test]
fn a_plugin_that_fails_is_named_with_the_cause_and_leaves_nothing() {
    let sandbox = with_tokens();
    for (mock, cause) in [
        ("die", "ended before it was done (exit status: 7): no token for (a secret key)"),
        ("hang", "gave no answer in 300ms, and was stopped\nhint: if it needs longer"),
        ("babble", "broke the plugin protocol: it sent a line that is no stanza"),
        ("pin", "asks \"Enter PIN\", but there is no terminal"),
        ("confirm", "says: skipped"),
    ] {
        let limit = if mock == "hang" { "300ms" } else { "1m" };
        for command in [
            "encrypt -R id.pub --rm -o out f",
            "decrypt -k id --rm -o out f.aegisx",
            "rekey -k id --new-key key f.aegisx",
        ] {
            let line = format!("MOCK={mock} aegisx {command} --plugin-timeout {limit}");
            sandbox.refuses(&line, 1, &format!("age-plugin-mock {cause}"));
            runs(&sandbox);
        }
    }
    sandbox.refuses("MOCK=flood aegisx verify -k id f.aegisx", 1, "it sent more than 1 MiB");
    sandbox.ok("MOCK='noise linger' aegisx verify -k id f.aegisx");
    assert_eq!(runs(&sandbox), 2);
    let many = "MOCK=hang AEGISX_PLUGIN_TIMEOUT=1 aegisx verify -j 4 -k id f.aegisx{,,,,,,,,,,,}";
    sandbox.refuses(many, 1, "gave no answer");
    assert_eq!(runs(&sandbox), 1);
}

#[test]
fn a_plugin_is_never_taken_from_the_current_folder() {
    let sandbox = with_tokens();
    sandbox
        .write("here.pub", bech32("age1here", "x"))
        .write("here", bech32("age-plugin-here-", "x"));
    sandbox.ok("cp \"$(command -v age-plugin-mock)\" age-plugin-here");
    for command in ["encrypt -R here.pub pass", "verify -k here f.aegisx"] {
        let line = format!("PATH=.::$PATH aegisx {command}");
        sandbox.refuses(&line, 1, "age-plugin-here is not installed");
    }
    sandbox.ok("PATH=$PWD:$PATH aegisx encrypt -R here.pub pass");
}

#[test]
fn a_plugin_sees_no_secret_variable() {
    let sandbox = with_tokens();
    let run = "export MOCK=env OLD=$(cat id) NEW=$(cat key) PASS=a AEGISX_PASSPHRASE=b AEGISX_KEY_PASSPHRASE=c
        aegisx rekey -q --key-env OLD --add --new-key-env NEW --new-passphrase-env PASS $CHEAP f.aegisx
        cut -d= -f1 ../env | grep -xE 'MOCK|OLD|NEW|PASS|AEGISX_(KEY_)?PASSPHRASE'";
    assert_eq!(sandbox.ok(run).text(), "MOCK\n");
}

#[test]
fn labels_decide_who_may_share_a_file() {
    let sandbox = with_tokens();
    sandbox.ok("aegisx keygen -o pq; aegisx keygen --type x25519 -o x25519");
    for (mock, others, refusal) in [
        ("", "-k x25519 -k key", None),
        ("", "-k pq", Some("keygen --type x25519")),
        ("labels=postquantum", "-k pq -k key", None),
        ("labels=postquantum", "-k x25519", Some("cannot be mixed")),
        ("labels=ours", "-R bob.pub", None),
        ("labels=ours", "-k x25519", Some("labels forbid")),
        ("labels=ours", "-k key", Some("labels forbid")),
    ] {
        let line = format!("MOCK={mock} aegisx encrypt -R id.pub {others} -fo out f");
        match refusal {
            Some(why) => sandbox.refuses(&line, 2, why),
            None => sandbox.ok(&line),
        };
    }
    sandbox.ok("MOCK=labels=postquantum aegisx encrypt -R id.pub -k key -o strong f");
    sandbox.refuses("aegisx rekey -k key --add --new-key x25519 strong", 2, "cannot be mixed");
    sandbox.refuses("aegisx rekey -k key --add --new-recipients-file bob.pub strong", 2, "mixed");
    sandbox.refuses("aegisx rekey -k id --add --new-key pq f.aegisx", 2, "cannot be mixed");
    sandbox.ok("aegisx rekey -qk key --add --new-key pq strong");
}

#[test]
fn a_plugins_recipient_is_named_removed_and_never_doubled() {
    let sandbox = with_tokens();
    let slots = sandbox.ok("aegisx inspect --json -k id -R id.pub -R bob.pub f.aegisx").json();
    assert_eq!([&slots["slots"][0]["owner"], &slots["slots"][1]["owner"]], ["alice", "bob"]);
    assert_eq!(runs(&sandbox), 1);
    for again in ["--new-recipients-file bob.pub", "--new-key bob", "--new-key bob"] {
        sandbox.run(&format!("aegisx rekey -k id --add {again} f.aegisx")).exits(0);
        assert_eq!(slot_types(&sandbox), "plugin plugin");
    }
    let only = "aegisx rekey -k id --only --new-recipients-file <(cat id.pub bob.pub) f.aegisx";
    sandbox.run(only).exits(0).never_says("locks you out");
    let own =
        "aegisx encrypt -k id -o own f; aegisx rekey -k id --only --new-recipients-file id.pub own";
    sandbox.run(own).exits(0).says("added alice (yours)").never_says("warning");
    let remove = "aegisx rekey -k id --names bob.pub f.aegisx --remove-recipient";
    let bob = bech32("age1mock", "bob").to_uppercase();
    sandbox.run(&format!("{remove} {bob}")).exits(0).says("removed bob");
    sandbox.refuses("aegisx verify -k bob f.aegisx", 3, "wrong key");
}

#[test]
fn a_rekey_needs_a_members_plugin_only_to_make_their_slot() {
    let sandbox = with_tokens();
    sandbox.write("here.pub", bech32("age1here", "x"));
    sandbox.ok(
        "cp \"$(command -v age-plugin-mock)\" age-plugin-here; aegisx encrypt -k key -o without f
        PATH=$PWD:$PATH aegisx encrypt -k key -R here.pub -o with f",
    );
    let rekey = "aegisx rekey -qk key --new-recipients-file here.pub --new-key other";
    sandbox.ok(&format!("{rekey} --add with; aegisx verify -k other with"));
    for rest in ["--add without", "--only with"] {
        sandbox.refuses(&format!("{rekey} {rest}"), 1, "age-plugin-here is not installed");
    }
}

#[test]
fn an_identity_that_opens_the_slots_of_others_never_replaces_them() {
    let sandbox = with_tokens();
    sandbox.write("admin", bech32("age-plugin-mock-", "admin"));
    sandbox.ok("aegisx encrypt -k key -R id.pub -R bob.pub -fo x f; cp x before");
    let rekey = |flags| sandbox.run(&format!("{flags} x")).exits(0);
    rekey("MOCK=master aegisx rekey -k key --add --new-key admin").says("nothing to change");
    sandbox.ok("cmp x before");
    rekey("aegisx rekey -k key --add --new-key bob --new-key other").says("removed none");
    rekey("aegisx rekey -k key --remove-recipients-file bob.pub").says("removed bob");
    sandbox.refuses("aegisx verify -k bob x", 3, "wrong key");
    // Where the old credential opens it too, it has to go.
    let replace = "MOCK=master aegisx rekey -k id --new-key admin";
    rekey(replace).says("removed 1 plugin slot (yours); added 1 plugin slot (yours)");
    sandbox.ok("aegisx verify -k admin x");
    sandbox.refuses("aegisx verify -k id x", 3, "wrong key");
    let only = "MOCK=master aegisx rekey -k key --only --new-key admin --names bob.pub before";
    sandbox.run(only).exits(0).says("kept none;").says("bob");
}

#[test]
fn the_plugin_slot_of_the_corpus_opens_with_its_seed_and_malformed_ones_are_not_offered() {
    let sandbox = with_tokens();
    let inspect = format!(
        "c='{ROOT}/tests/corpus/keys-v1'; export MOCK=seed=AAECAwQFBgcICQoLDA0ODw
        aegisx inspect --json -k id -R \"$c/plugin.pub\" \"$c/plugin.aegisx\""
    );
    assert_eq!(sandbox.ok(&inspect).json()["slots"][4]["owner"], "token");
    assert_eq!(runs(&sandbox), 1);
}

#[test]
#[ignore = "needs the age plugins that .ci/plugins builds"]
fn real_plugins_wrap_and_unwrap() {
    let sandbox = Sandbox::new();
    sandbox
        .write("f", data(1000))
        .write("batch", bech32("age-plugin-batchpass-", "").to_uppercase());
    sandbox.ok(&format!("cp '{ROOT}'/tests/corpus/keys-v1/plugin* .
        aegisx decrypt -k plugin -o - plugin.aegisx | cmp - f
        aegisx keygen -o native; age-plugin-pq -identity -o pq native; aegisx keygen -o stranger
        aegisx encrypt -R plugin.pub -k key <f >tag.aegisx; aegisx decrypt -k pq -k plugin <tag.aegisx | cmp - f
        aegisx encrypt -k pq -k stranger <f >pq.aegisx; aegisx decrypt -k plugin -k pq <pq.aegisx | cmp - f"));
    sandbox.refuses("aegisx verify -k plugin pq.aegisx", 3, "wrong key");
    sandbox.refuses("aegisx encrypt -k pq -R plugin.pub f", 2, "cannot be mixed");
    let cannot_wrap = "age-plugin-tagtest ended before it was done (exit status: 1): recipient-v1";
    sandbox.refuses("aegisx encrypt -k plugin --rm f", 1, cannot_wrap);

    let rekey = "aegisx rekey -fk plugin --reencrypt --new-recipients-file plugin.pub tag.aegisx";
    sandbox.run(rekey).exits(0).says("kept token (yours); removed 1 symmetric slot");
    sandbox.ok("aegisx decrypt -k plugin <tag.aegisx | cmp - f");

    let batch = "export AGE_PASSPHRASE=right AGE_PASSPHRASE_WORK_FACTOR=2;";
    sandbox.ok(&format!(
        "{batch} aegisx encrypt -k batch f; aegisx decrypt -k batch <f.aegisx | cmp - f"
    ));
    sandbox.refuses(&format!("{batch} aegisx encrypt -k batch -k key pass"), 2, "labels forbid");
    sandbox.refuses("aegisx verify -k batch f.aegisx", 1, "age-plugin-batchpass says: ");
    sandbox.refuses(
        "AGE_PASSPHRASE=wrong aegisx verify -k batch f.aegisx",
        1,
        "incorrect passphrase",
    );
}
