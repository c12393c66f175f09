//! Signing and checking, on files that are in the page cache.

use crate::race::{race, race_after, row};
use crate::shell::{CP, peak_memory, run, warm_pages};

const TRUST: &str = "--signer host.pub 1g.aegisx";

fn make_key() {
    run("rm -f host host.pub && ssh-keygen -q -t ed25519 -N '' -f host");
}

/// The rival's outputs go too, since replacing a file would cost a sync.
fn prepare() {
    run("rm -f out.sig");
    warm_pages();
}

pub fn signatures() {
    make_key();
    run("./aegisx sign -f --signing-key host 1g.aegisx");
    let [encrypt, decrypt, unsigned, cp] = race_after(
        prepare,
        11,
        [
            "./aegisx encrypt --no-sync -k key --signing-key host 1g -o out",
            &format!("./aegisx decrypt --no-sync -k key {TRUST} -o out"),
            "./aegisx encrypt --no-sync -k key 1g -o out",
            CP,
        ],
    );
    row("encrypt and sign 1 GiB", encrypt, "`cp`", cp, "1.0");
    row("check and decrypt 1 GiB", decrypt, "`cp`", cp, "1.0");
    row("encrypt and sign 1 GiB", encrypt, "not signing", unsigned, "");

    let [encrypt, decrypt, age] = race_after(
        prepare,
        3,
        [
            "./aegisx encrypt --no-sync -k key --signing-key host 1g -o out",
            &format!("./aegisx decrypt --no-sync -k key {TRUST} -o out"),
            "age -R public -o out 1g && ssh-keygen -q -Y sign -n file -f host out",
        ],
    );
    row("encrypt and sign 1 GiB", encrypt, "age, then `ssh-keygen -Y sign`", age, "0.25");
    row("check and decrypt 1 GiB", decrypt, "the same", age, "0.25");

    let [keyless, twice, once, cat] = race(
        7,
        [
            &format!("./aegisx verify --no-key {TRUST}"),
            &format!("./aegisx decrypt -k key {TRUST} -o -"),
            "./aegisx decrypt -k key 1g.aegisx -o -",
            "cat 1g.aegisx",
        ],
    );
    row("`verify --no-key --signer`", keyless, "`cat`", cat, "");
    row("two passes, to /dev/null", twice, "one, unchecked", once, "");
    run("rm -f out.sig 1g.aegisx.sig");
}

pub fn huge() {
    make_key();
    // The input is a hole, so only its ciphertext takes room.
    run("truncate -s 10G 10g");
    let memory = [
        "encrypt --signing-key host 10g",
        "verify --signer host.pub 10g.aegisx",
        "decrypt --signer host.pub 10g.aegisx -o -",
    ]
    .map(|work| peak_memory(&format!("{work} --io cached")));
    let direct = peak_memory("decrypt --signer host.pub 10g.aegisx -o - --io direct");
    println!(
        "\nPeak memory on 2 cores, in MiB, to sign, to verify and to decrypt 10 GiB in two passes: \
         {memory:.1?}; the last with direct I/O: {direct:.1}"
    );
    run("rm 10g 10g.aegisx 10g.aegisx.sig");
}
