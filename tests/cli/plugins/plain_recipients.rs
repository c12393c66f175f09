//! Plugins that hand out a plain `age1…` or `age1pq1…` recipient.

use super::{runs, with_tokens};
use crate::sandbox::*;

fn with_corpus() -> Sandbox {
    let sandbox = with_tokens();
    sandbox.ok(&format!("cp '{ROOT}'/tests/corpus/age-slots-v1/* ."));
    sandbox
}

#[test]
fn a_plugin_is_offered_the_very_stanza_that_age_made() {
    let sandbox = with_corpus();
    for key in ["x25519", "pq"] {
        sandbox.ok(&format!(
            "MOCK=\"record seed=$(<{key}.seed)\" aegisx decrypt -k id -o - {key}.aegisx | cmp - f
            cmp ../offered {key}.stanza"
        ));
        assert_eq!(runs(&sandbox), 2);
        sandbox.refuses(&format!("aegisx verify -k id {key}.aegisx"), 3, "wrong key");
        runs(&sandbox);
    }
}

#[test]
fn a_plugin_is_offered_the_slots_of_plugins_first_and_never_one_that_it_cannot_open() {
    let sandbox = with_corpus();
    sandbox.ok("aegisx encrypt -R x25519.pub -R id.pub -o x f");
    runs(&sandbox);
    sandbox.ok("aegisx verify -k id x; aegisx verify -k id -k x25519 x25519.aegisx");
    sandbox.refuses("aegisx verify -k id x25519-0.1.1.aegisx", 3, "this file needs");
    assert_eq!(runs(&sandbox), 1);
}

#[test]
#[ignore = "needs the age plugins that .ci/plugins builds"]
fn the_identity_of_a_plugin_opens_what_was_encrypted_to_its_plain_recipient() {
    let sandbox = with_corpus();
    sandbox.ok(
        "aegisx keygen -o colleague; cp f only; aegisx encrypt -k colleague -R pq.pub --rm only
        aegisx decrypt -k pq-plugin only.aegisx; cmp only f
        aegisx encrypt -a --passphrase-file pass $CHEAP -o protected pq-plugin
        aegisx verify -k protected --key-passphrase-file pass only.aegisx
        aegisx encrypt -k pq-plugin <f | aegisx decrypt -k pq | cmp - f",
    );

    sandbox.refuses("aegisx verify -k pq-plugin pq-0.1.1.aegisx", 3, "rekey --add");
    sandbox.ok("aegisx rekey -qk key --add --new-recipients-file pq.pub pq-0.1.1.aegisx
        aegisx decrypt -k pq-plugin -o - pq-0.1.1.aegisx | cmp - f");
}

#[test]
#[ignore = "needs the age plugins that .ci/plugins builds"]
fn the_owner_of_a_token_can_rekey_and_keeps_the_slot_that_names_them() {
    let sandbox = with_corpus();
    sandbox.ok("aegisx encrypt -k key -R pq.pub -o x f; cp x before
        aegisx rekey -qk key --add --new-key pq-plugin x; cmp x before
        aegisx encrypt -R pq.pub -fo x f
        aegisx rekey -qk pq-plugin --reencrypt --new-recipients-file pq.pub x
        aegisx decrypt -k pq-plugin -o - x | cmp - f");
}
