//! Times the `aegisx` command beside its rivals, and prints a Markdown table.
//!
//! Usage: `tool AEGISX FOLDER [SECTION...]`. Run it with tool.sh, which builds both.

mod archives;
mod backup;
mod cached;
mod folders;
mod headline;
mod nightly;
mod parity;
mod race;
mod remote;
mod restic;
mod shell;
mod signatures;

use std::{env, fs};

use shell::run;

const SECTIONS: &[(&str, fn())] = &[
    ("headline", headline::headline),
    ("backup", backup::backup),
    ("syncing", backup::syncing),
    ("before-backup", headline::before),
    ("before-cached", cached::before),
    ("before-start", cached::start),
    ("files", cached::files),
    ("rivals", cached::rivals),
    ("cold", cached::cold),
    ("pipes", cached::pipes),
    ("small", cached::small),
    ("many", cached::many),
    ("nightly", nightly::unchanged),
    ("nightly-evicted", nightly::evicted),
    ("million", nightly::million),
    ("archives", archives::archives),
    ("restic", restic::nights),
    ("remote", remote::uploads),
    ("million-nights", restic::million),
    ("signatures", signatures::signatures),
    ("signatures-huge", signatures::huge),
    ("huge", cached::huge),
    ("folders-rivals", folders::rivals),
    ("folders-seek", folders::seek),
    ("folders-million", folders::million),
    ("parity-rivals", parity::rivals),
    ("parity-cost", parity::cost),
    ("parity-damage", parity::damage),
    ("parity-huge", parity::huge),
];

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [aegisx, folder, wanted @ ..] = &arguments[..] else {
        panic!("usage: tool AEGISX FOLDER [SECTION...]");
    };
    let aegisx = fs::canonicalize(aegisx).expect("the binary");
    env::set_current_dir(folder).expect("the folder");
    fs::copy(aegisx, "aegisx").expect("a copy of the binary");
    run("./aegisx keygen --type symmetric -o key && printf passphrase >pass");
    run("./aegisx keygen --type x25519 -o id && ./aegisx keygen -y id >public");
    run("head -c 1G /dev/urandom >1g && ./aegisx encrypt -k key 1g && sync");

    println!("| work | time | against | its time | ratio | of the best runs | target |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for (name, section) in SECTIONS {
        let family = name.split('-').next();
        if wanted.is_empty() || wanted.iter().any(|it| it == name || Some(it.as_str()) == family) {
            section();
        }
    }
}
