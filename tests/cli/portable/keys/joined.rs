//! Key files that were joined, where the first had no final newline.

use super::{public_key, text, with_corpus};
use crate::portable::run::*;

pub(super) const ALICE: &str = "age1xkq8943ktzqdrth2x2ddlyfp8qu9rmfp528rka0fvhgd9ngkvf2qu2snyf";
const IN_A_COMMENT: &str = "a key stands inside a comment";

fn of_age_corpus(name: &str) -> String {
    let text = std::fs::read_to_string(format!("{ROOT}/tests/corpus/age-slots-v1/{name}")).unwrap();
    text.split_whitespace().next().unwrap().into()
}

fn rsa_line() -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/corpus/signature-v1/rsa.pub")).unwrap()
}

#[test]
fn no_public_key_is_lost_at_the_end_of_another_line() {
    let sandbox = with_corpus();
    let (ssh, bob) = (public_key(&sandbox), of_age_corpus("x25519.pub"));
    let plugin = text(&sandbox, "plugin.pub");
    let plugin = plugin.split_whitespace().find(|word| word.starts_with("age1")).unwrap();
    let of_age = [&bob, &bob.to_uppercase(), &of_age_corpus("pq.pub"), plugin].map(String::from);
    let of_ssh = [format!("{ssh} bob@host"), format!("\u{feff}{ssh}"), rsa_line()];

    let refuses = |first: &str, second: &str, cause| {
        sandbox.write("team", format!("{first}{second}\n"));
        sandbox.aegisx("encrypt -R team pass").refuses(1, cause).never_says("warning");
    };
    for second in of_age.iter().chain(&of_ssh) {
        for first in ["KEY # Alice", "KEY # Alice ", "KEY #", "KEY\n# the end.", "KEY\n# \"Al\""] {
            refuses(&first.replace("KEY", ALICE), second, IN_A_COMMENT);
        }
        refuses(&format!("# {ALICE}"), second, IN_A_COMMENT);
        refuses(ALICE, second, "several keys");
    }
    for second in &of_age {
        for comment in ["", " ", " alice@host"] {
            refuses(&format!("{ssh}{comment}"), second, "several keys");
        }
        refuses(&format!("{ssh} # Alice"), second, IN_A_COMMENT);
    }
    for first in [ALICE, &format!("{ALICE} # Alice"), "# the team"] {
        for options in ["no-pty", "restrict", "command=\"echo hi\",no-pty"] {
            refuses(first, &format!("{options} {ssh}"), "line 1: ");
        }
    }
}

#[test]
fn a_rekey_drops_no_member_for_a_missing_newline() {
    let sandbox = with_corpus();
    let (ssh, bob) = (public_key(&sandbox), of_age_corpus("x25519.pub"));
    sandbox.write("team", format!("{ssh} # Alice\n{bob} # Bob"));
    sandbox.aegisx("encrypt -R team -o x pass").ok();
    sandbox.write("team", format!("{ssh} # Alice{bob} # Bob"));
    for flags in [
        "rekey --only --new-recipients-file",
        "rekey --reencrypt --new-recipients-file",
        "rekey --add --new-recipients-file",
        "rekey --remove-recipients-file",
        "inspect -R",
    ] {
        sandbox.aegisx(format!("{flags} team -k ssh x")).refuses(1, "team: line 1: a key stands");
    }
    // A list of names passes over an RSA key, but not over what has run into it.
    let rsa = rsa_line().split(' ').take(2).collect::<Vec<_>>().join(" ");
    sandbox.write("team", format!("{ssh}\n{}{bob}\n", rsa.trim()));
    sandbox.aegisx("inspect -k ssh -R team x").refuses(1, "line 2: several keys");
}

#[test]
fn files_with_other_line_ends_or_encodings_lose_no_key_when_joined() {
    let sandbox = with_corpus();
    let bob = of_age_corpus("x25519.pub");
    sandbox.write("team", format!("# Alice\r{ALICE}\r{bob}\n"));
    sandbox.aegisx("encrypt -R team -o x pass").ok();
    let report = sandbox.aegisx("inspect --json x").ok().json();
    assert_eq!(report["slots"].as_array().unwrap().len(), 2);

    let first = format!("\u{feff}{ALICE} # Alice");
    let first = first.encode_utf16().flat_map(u16::to_le_bytes);
    sandbox.write("team", first.chain(bob.bytes()).collect::<Vec<_>>());
    sandbox.aegisx("encrypt -R team pass").refuses(1, "mixes UTF-16 and UTF-8");
}

#[test]
fn ordinary_comments_in_a_recipients_file_stand() {
    let sandbox = with_corpus();
    let (ssh, bob) = (public_key(&sandbox), of_age_corpus("x25519.pub"));
    for comment in [
        format!("# public key: {ALICE}"),
        format!("{ALICE} # again:{ALICE}"),
        format!("# {bob}"),
        format!("#{bob} # Bob"),
        format!("## {ssh} bob@host"),
        format!("# restrict,command=\"echo hi\" {ssh}"),
        format!("# {}", rsa_line()),
        format!("# {}", text(&sandbox, "plugin.pub").replace('\n', "\n#")),
        "# storage1, page1 and ssh-ed25519 keys".into(),
    ] {
        sandbox.write("team", format!("{comment}\n{ALICE}"));
        sandbox.aegisx("encrypt -R team -fo x pass").ok();
    }
    for comment in [format!("# public key: {bob}"), format!("# Bob has left (`{bob}`).")] {
        sandbox.write("team", format!("{comment}\n{ALICE}"));
        let ran = sandbox.aegisx("encrypt -R team -fo x pass").run();
        ran.exits(0).says("line 1: a public key stands in a comment");
    }
}

#[test]
fn no_secret_key_is_lost_at_the_end_of_another_line() {
    let sandbox = with_corpus();
    let mine = of_age_corpus("x25519");
    let symmetric = sandbox.aegisx("keygen --type symmetric").ok().text().to_owned();
    let in_bech32 = [of_age_corpus("pq"), of_age_corpus("pq-plugin"), symmetric.to_lowercase()];
    let others = [
        text(&sandbox, "ssh"),
        text(&sandbox, "protected"),
        text(&sandbox, "key"),
        "4OHi4+Tl5ufo6err7O3u7/Dx8vP09fb3+Pn6+/z9/v8=".into(),
    ];
    let refuses = |first: &str, second: &str, cause| {
        sandbox.write("ring", format!("{first}{second}\n"));
        sandbox.aegisx("encrypt -k ring pass").refuses(1, cause).never_says(&second[20..40]);
    };
    for second in in_bech32.iter().chain(&others) {
        refuses(&format!("{mine} # mine"), second, IN_A_COMMENT);
        refuses(&format!("{mine}\n# made in 2026"), second, IN_A_COMMENT);
    }
    for second in &in_bech32 {
        refuses(&format!("{mine} # mine "), second, IN_A_COMMENT);
        refuses(&mine, second, "several keys");
    }
}

#[test]
fn ordinary_comments_in_a_key_file_stand() {
    let sandbox = with_corpus();
    let (mine, hex) = (of_age_corpus("x25519"), text(&sandbox, "key"));
    for comment in [
        format!("\n# public key:{ALICE}"),
        format!(" # {ALICE}"),
        format!("\n#{}", of_age_corpus("pq")),
        format!("\n# retired: {}", of_age_corpus("pq-plugin")),
        format!("\n# {}", text(&sandbox, "ssh").replace('\n', "\n# ")),
        format!("\n#{hex}"),
        format!(" # sha256:{hex}, id={hex} 0x{hex} {hex} {hex}{hex}"),
        " # made by age-plugin-yubikey".into(),
    ] {
        sandbox.write("ring", format!("{mine}{comment}\n"));
        sandbox.aegisx("encrypt -k ring -fo x pass").ok();
        let report = sandbox.aegisx("inspect --json x").ok().json();
        assert_eq!(report["slots"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn no_signer_is_lost_at_the_end_of_another_line() {
    let sandbox = with_corpus();
    sandbox.aegisx("encrypt -k key --signing-key ssh pass").ok();
    let ssh = public_key(&sandbox);
    let verify = |first: &str| {
        sandbox.write("signers", format!("{first}{ssh} bob@host\n"));
        sandbox.aegisx("verify -k key --signer signers pass.aegisx")
    };
    for first in [&format!("{ssh} alice@host"), &format!("{ssh} # Alice"), "# our hosts"] {
        verify(first).refuses(1, IN_A_COMMENT);
    }
    verify(&format!("# retired: {ssh}\n")).ok();
}
