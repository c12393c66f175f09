//! The recipes for keys, for git and CI, and for leaving age and gpg.

use super::{script_between, script_of};
use crate::plugins::with_tokens;
use crate::sandbox::*;

#[test]
#[ignore = "needs ssh-keygen"]
fn the_key_recipes() {
    let sandbox = with_tokens();
    sandbox
        .ok("mv f notes; mv pass old.pass; mv pass2 new.pass; mv id token.id; mv id.pub token.pub");
    // The default cost of Argon2 would take most of this test's time.
    let cheaply = r#"aegisx() { case $* in verify* | decrypt* | *-y*) command aegisx "$@" ;;
        *--passphrase-file*) command aegisx "$@" $CHEAP ;; *) command aegisx "$@" ;; esac; }"#;
    let ran = sandbox.run(&format!("{cheaply}\n{}", script_of("docs/keys.md"))).exits(0);
    assert!(ran.text().contains("x25519, zoe@laptop"), "{}", ran.text());
    sandbox.ok(
        "cmp from-token notes; test ! -e clear.key; aegisx verify -k safe.key for-token.aegisx
        aegisx decrypt -k again.key --key-passphrase-file new.pass -o - notes.aegisx | cmp - notes",
    );
    let old = "aegisx verify -k laptop.key --key-passphrase-file old.pass notes.aegisx";
    sandbox.refuses(old, 3, "wrong passphrase for this key");
}

/// Runs a script in `repo`, with the sandbox as its home.
fn in_repository(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.run(&format!(
        "unset XDG_CONFIG_HOME ${{!GIT_*}}; export HOME=$PWD GIT_CONFIG_NOSYSTEM=1 GIT_{{AUTHOR,COMMITTER}}_{{NAME=me,EMAIL=me@example.org}}
        git -c init.defaultBranch=main init -q repo; cd repo\n{script}"
    ))
}

#[test]
#[ignore = "needs git"]
fn the_recipes_for_git_and_ci() {
    let sandbox = Sandbox::new();
    let script = script_between("docs/teams.md", "## Secrets in git", "## The modes");
    let (admin, job) = script.split_at(script.find("secrets=").unwrap());
    let setup = r#"export EDITOR='echo API_TOKEN=second >>'; aegisx keygen -o ~/.config/aegisx/me.key
        aegisx keygen -y ~/.config/aegisx/me.key >team.txt; echo "PASSWORD='first one'" >prod.env
        printf '#!/bin/sh\necho "$PASSWORD, $API_TOKEN, ${CI_KEY-no key}"' >deploy; chmod +x deploy; git add deploy"#;
    let diff = in_repository(&sandbox, &format!("{setup}\n{admin}")).exits(0);
    assert!(
        diff.text().contains("\n PASSWORD='first one'\n+API_TOKEN=second\n"),
        "{}",
        diff.text()
    );
    let objects =
        in_repository(&sandbox, "git log -p >/dev/null; git cat-file --batch-all-objects --batch");
    let objects = String::from_utf8_lossy(&objects.exits(0).stdout).into_owned();
    assert!(objects.contains("AEGISX") && !objects.contains("first one"));

    let job = |key| {
        let clone = "rm -rf ../job; git clone -q . ../job; cd ../job; set +e";
        in_repository(&sandbox, &format!("{clone}; export CI_KEY={key}\n{job}"))
    };
    assert_eq!(job("$(cat ../ci.key)").exits(0).text(), "first one, second, no key\n");
    assert_eq!(job("").exits(1).says("CI_KEY is empty").text(), "");

    let as_newcomer = "git -c diff.aegisx.textconv='aegisx decrypt -k ~/ci.key -o -' log -p";
    in_repository(&sandbox, as_newcomer).exits(128).says("wrong key");
    in_repository(&sandbox, &format!("{as_newcomer} --no-textconv")).exits(0);
}

#[test]
#[ignore = "needs git"]
fn a_clean_filter_fails_in_the_ways_that_the_page_says() {
    let sandbox = Sandbox::new();
    let script = "echo 'secret filter=aegisx' >.gitattributes; echo plain >secret
        git add .; git cat-file blob :secret
        git config filter.aegisx.clean 'aegisx filter -k ~/key'
        git add --renormalize .; git commit -qm first; touch -d tomorrow secret; git status --short";
    assert_eq!(in_repository(&sandbox, script).exits(0).text(), "plain\n M secret\n");
}

#[test]
#[ignore = "needs age, gpg and strace"]
fn the_recipes_for_leaving_age_and_gpg() {
    let sandbox = Sandbox::new();
    // gpg's agent starts outside strace, which would wait for it, and ends with the script.
    let run = |script: &str| {
        sandbox.run(&format!(
            "export GNUPGHOME=$PWD/../gnupg; mkdir -pm 700 $GNUPGHOME
            trap 'gpgconf --kill gpg-agent' EXIT; gpgconf --launch gpg-agent\n{script}"
        ))
    };
    sandbox.write("plain", "PLAINTEXT\n".repeat(20_000));
    run(r#"age-keygen -o age.key; gpg -q --batch --passphrase '' --quick-gen-key me future-default
        age -e -i age.key -o db.age plain; gpg -r me -z 0 -e -o mail.gpg plain
        mkdir -p 'archive/sub dir'; cp db.age archive/$'-two\nlines.txt.age'; cp mail.gpg 'archive/sub dir/é.gpg'
        touch -d 2001-02-03 archive/*/*.gpg; age -e -i age.key -o archive/empty.age </dev/null"#)
    .exits(0);
    let script = script_of("docs/migrating.md");
    sandbox.write("recipe", &script);
    run("strace -fy --seccomp-bpf -s 100 -e trace=write,writev,pwrite64,pwritev -o trace bash -e recipe").exits(0);
    let trace = String::from_utf8(sandbox.read("trace")).unwrap();
    let mut writes = trace.lines().filter(|line| line.contains("PLAINTEXT")).peekable();
    assert!(writes.peek().is_some() && writes.all(|line| line.contains("<pipe:")));
    sandbox.ok(r#"for file in db mail archive/$'-two\nlines.txt' 'archive/sub dir/é'; do
            aegisx decrypt -k age.key -o - "$file.aegisx" | cmp - plain; done
        test "$(date -I -r archive/*/é.aegisx)" = 2001-02-03
        cmp db.age retired/archive/-two*; cmp mail.gpg retired/archive/*/é.gpg"#);
    let left =
        "find archive -type f ! -name '*.aegisx' | sort; find archive -name '*.aegisx' -printf .";
    assert_eq!(sandbox.ok(left).text(), "...");

    // Two that fail only at their ends, a name that is taken, no message at all, and one half done.
    run("head -c -1 db.age >archive/cut.age; head -c -1 mail.gpg >archive/cut2.gpg; cp mail.gpg archive/empty.gpg
        gpg --export >archive/ring.gpg; cp db.age db.aegisx archive").exits(0);
    run(script.lines().last().unwrap()).exits(123).says("./archive/empty.gpg stays");
    let stay = "archive/cut.age\narchive/cut2.gpg\narchive/empty.gpg\narchive/ring.gpg\n....";
    assert_eq!(sandbox.ok(left).text(), stay);
}
