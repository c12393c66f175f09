//! Work on files that are in the page cache, with no sync.

use std::thread;
use std::time::Duration;

use crate::race::{race, race_after, row};
use crate::shell::{
    CP, copy_other_build, for_other_build, make_tree, peak_memory, run, warm_pages,
};

const ENCRYPT: &str = "./aegisx encrypt --no-sync -k key 1g -o out";
const DECRYPT: &str = "./aegisx decrypt --no-sync -k key 1g.aegisx -o out";
const AGE: &str = "age -R public -o out 1g";
pub const GPG: &str = "gpg --homedir gnupg --no-autostart --no-symkey-cache --quiet --batch \
                   --passphrase x --s2k-count 65536 -z 0";
const OPENSSL: &str = "openssl enc -aes-256-ctr -pbkdf2 -iter 1 -k x -bufsize 1048576";

/// Cached work beside another build, which `AEGISX_BEFORE` names.
pub fn before() {
    if !copy_other_build() {
        return;
    }
    run("printf x >byte");
    make_tree(10_000, 1000);
    run("head -c 256M 1g >256m && ./aegisx encrypt -k key --parity 5 256m");
    run("ssh-keygen -q -t ed25519 -N '' -f raced && ./aegisx pack -k key tree10000");
    let rows: [(_, fn(), _, _); _] = [
        ("encrypt 1 GiB, file to file", warm_pages, 11, ENCRYPT),
        ("decrypt 1 GiB, file to file", warm_pages, 11, DECRYPT),
        ("verify 1 GiB", || (), 11, "./aegisx verify -k key 1g.aegisx"),
        ("encrypt between two `cat`s", || (), 7, "cat 1g | ./aegisx encrypt -k key | cat"),
        ("decrypt between two `cat`s", || (), 7, "cat 1g.aegisx | ./aegisx decrypt -k key | cat"),
        ("encrypt 1 byte", || (), 301, "./aegisx encrypt --no-sync -k key byte -o out"),
        (
            "decrypt 1 MiB",
            || (),
            101,
            "./aegisx decrypt --no-sync -k key --offset 5M --length 1M 1g.aegisx -o out",
        ),
        (
            "10,000 small files",
            || (),
            7,
            "./aegisx encrypt --no-sync -k key --recursive tree10000 --output-dir vault/$$ && :",
        ),
        (
            "the same over older copies",
            || (),
            5,
            "./aegisx encrypt --no-sync -f -k key --recursive tree10000 --output-dir vault/old",
        ),
        ("`pack` them", || (), 11, "./aegisx pack --no-sync -k key tree10000 -o out"),
        ("`pack -z` them", || (), 11, "./aegisx pack -z --no-sync -k key tree10000 -o out"),
        (
            "`unpack` them",
            || (),
            5,
            "./aegisx unpack --no-sync -k key tree10000.tar.aegisx -C vault/$$ && :",
        ),
        (
            "`encrypt --parity 5` 256 MiB",
            || run("rm -f out.parity"),
            7,
            "./aegisx encrypt --no-sync -k key --parity 5 256m -o out",
        ),
        (
            "`verify --no-key` 256 MiB",
            || run("rm -f out.parity"),
            11,
            "./aegisx verify --no-key 256m.aegisx",
        ),
        (
            "encrypt and sign 256 MiB",
            || run("rm -f out.sig"),
            7,
            "./aegisx encrypt --no-sync -k key --signing-key raced 256m -o out",
        ),
    ];
    for (work, prepare, rounds, command) in rows {
        let [ours, other] = race_after(prepare, rounds, [command, &for_other_build(command)]);
        row(work, ours, "the other build", other, "1.0");
    }
    run("rm -r tree10000* vault 256m* raced* out.sig && sync");
}

/// The time to start, beside the build that `AEGISX_BEFORE` names.
pub fn start() {
    if !copy_other_build() {
        return;
    }
    run("printf x >byte");
    let command = "./aegisx encrypt -k key byte -o -";
    let [ours, other] = race(1001, [command, &for_other_build(command)]);
    row("encrypt 1 byte to /dev/null", ours, "the other build", other, "1.2");
}

pub fn files() {
    let [encrypt, decrypt, padded, cp] = race_after(
        warm_pages,
        15,
        [ENCRYPT, DECRYPT, "./aegisx encrypt --no-sync -k key --pad 1g -o out", CP],
    );
    row("encrypt 1 GiB, file to file", encrypt, "`cp`", cp, "0.75");
    row("decrypt 1 GiB, file to file", decrypt, "`cp`", cp, "0.75");
    row("encrypt with `--pad`", padded, "without", encrypt, "");
    let [verify, cat] = race(21, ["./aegisx verify -k key 1g.aegisx", "cat 1g.aegisx"]);
    row("verify 1 GiB", verify, "`cat`", cat, "0.8");
}

pub fn rivals() {
    run("mkdir -p -m 700 gnupg");
    let ways = [
        (
            "encrypt",
            [
                ENCRYPT.to_owned(),
                AGE.into(),
                format!("{GPG} -o out -c 1g"),
                format!("{OPENSSL} -in 1g -out out"),
            ],
        ),
        (
            "decrypt",
            [
                DECRYPT.to_owned(),
                "age -d -i id -o out 1g.1".into(),
                format!("{GPG} -o out -d 1g.2"),
                format!("{OPENSSL} -d -in 1g.3 -out out"),
            ],
        ),
    ];
    for (number, command) in ways[0].1.iter().enumerate().skip(1) {
        run(&format!("rm -f out && {command} && mv out 1g.{number} && sync"));
    }
    for (way, commands) in &ways {
        let [ours, theirs @ ..] =
            race_after(warm_pages, 5, commands.each_ref().map(String::as_str));
        for (name, time) in ["age", "gpg", "`openssl enc`"].into_iter().zip(theirs) {
            row(&format!("{way} 1 GiB, file to file"), ours, name, time, "0.25");
        }
    }
    run("rm 1g.1 1g.2 1g.3");
}

pub fn cold() {
    let [encrypt, decrypt, cp, age] =
        race_after(|| thread::sleep(Duration::from_secs(8)), 5, [ENCRYPT, DECRYPT, CP, AGE]);
    row("encrypt 1 GiB, after 8 s idle", encrypt, "`cp`", cp, "");
    row("decrypt 1 GiB, after 8 s idle", decrypt, "`cp`", cp, "");
    row("encrypt 1 GiB, after 8 s idle", encrypt, "age", age, "");
}

pub fn pipes() {
    let [encrypt, decrypt, cats] = race(
        9,
        [
            "cat 1g | ./aegisx encrypt -k key | cat",
            "cat 1g.aegisx | ./aegisx decrypt -k key | cat",
            "cat 1g | cat | cat",
        ],
    );
    row("encrypt 1 GiB between two `cat`s", encrypt, "a third `cat`", cats, "1.0");
    row("decrypt 1 GiB between two `cat`s", decrypt, "a third `cat`", cats, "1.0");
}

pub fn small() {
    run("printf x >byte");
    let [ours, age] =
        race(301, ["./aegisx encrypt --no-sync -k key byte -o out", "age -R public -o out byte"]);
    row("encrypt 1 byte", ours, "age", age, "0.5");
    let [ours, reference] = race(
        11,
        [
            "./aegisx encrypt --no-sync --passphrase-file pass byte -o out </dev/null",
            "argon2 0123456789abcdef -id -t 3 -m 18 -p 4 -r <pass",
        ],
    );
    row("the default Argon2id", ours, "`argon2`", reference, "1.0");
}

pub fn many() {
    for count in [1, 1_000, 10_000, 100_000] {
        make_tree(count, 1000);
    }
    // Each run gets a new folder: ext4 is slow to reuse the inodes of files just removed.
    let encrypt = |flags: &str, count: u32| {
        format!(
            "ulimit -n 1024 && ./aegisx encrypt --no-sync {flags} --recursive tree{count} --output-dir vault/$$"
        )
    };
    let [one, thousand] =
        race(7, [&encrypt("--passphrase-file pass", 1), &encrypt("--passphrase-file pass", 1_000)]);
    row("1,000 small files, one passphrase", thousand, "1 file", one, "2.0");
    let [fewer, more] = race(3, [&encrypt("-k key", 10_000), &encrypt("-k key", 100_000)]);
    row("100,000 small files", more, "10,000", fewer, "linear");
    run("rm -r tree* vault && sync");
}

pub fn huge() {
    run("head -c 10M 1g | ./aegisx encrypt -k key -o 10m.aegisx");
    run("for i in 0 1 2 3 4 5 6 7 8 9; do cat 1g; done >10g && sync");
    let [one, ten] =
        race(3, ["./aegisx encrypt -k key 1g -o -", "./aegisx encrypt -k key 10g -o -"]);
    row("encrypt 10 GiB to /dev/null", ten, "1 GiB", one, "linear");
    let mut memory = ["1g", "10g"].map(|size| peak_memory(&format!("encrypt -f {size}"))).to_vec();
    run("rm 10g && sync");
    memory.extend(["1g", "10g"].map(|size| peak_memory(&format!("decrypt {size}.aegisx -o -"))));
    let [one, ten] =
        race(3, ["./aegisx verify -k key 1g.aegisx", "./aegisx verify -k key 10g.aegisx"]);
    row("verify 10 GiB", ten, "1 GiB", one, "linear");
    let [near, far] = race(
        101,
        [
            "./aegisx decrypt --no-sync -k key --offset 5M --length 1M 10m.aegisx -o out",
            "./aegisx decrypt --no-sync -k key --offset 5G --length 1M 10g.aegisx -o out",
        ],
    );
    row("1 MiB out of 10 GiB", far, "out of 10 MiB", near, "1.0");
    println!(
        "\nPeak memory on 2 cores, in MiB, to encrypt 1 and 10 GiB and to decrypt them: {memory:.1?}"
    );
}
