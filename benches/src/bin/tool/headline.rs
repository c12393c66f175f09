//! Default commands on a file that is not cached, until the output is on the disk.

use crate::cached::GPG;
use crate::race::{race_after, row};
use crate::shell::{copy_other_build, run};

const OURS: [(&str, &str); 2] = [
    ("encrypt", "./aegisx encrypt -k key 1g -o out"),
    ("decrypt", "./aegisx decrypt -k key 1g.aegisx -o out"),
];

/// The rivals do not sync, so `sync` follows each.
pub fn headline() {
    let rivals = [
        ["age -R public -o out 1g".into(), format!("{GPG} -o out -c 1g")],
        ["age -d -i id -o out 1g.age".into(), format!("{GPG} -o out -d 1g.gpg")],
    ];
    run("mkdir -p -m 700 gnupg");
    for (command, suffix) in rivals[0].iter().zip(["age", "gpg"]) {
        run(&format!("rm -f out && {command} && mv out 1g.{suffix} && sync"));
    }
    for ((way, ours), [age, gpg]) in OURS.into_iter().zip(&rivals) {
        let [cp, age, gpg] =
            ["cp --reflink=never 1g out", age, gpg].map(|it| format!("{it} && sync out"));
        let [ours, theirs @ ..] = race_after(evict, 5, [ours, &cp, &age, &gpg]);
        for (name, time) in ["`cp`", "age", "gpg"].into_iter().zip(theirs) {
            let name = format!("{name}, then `sync`");
            row(&format!("{way} 1 GiB, not cached"), ours, &name, time, "");
            row("its CPU time", ours.of_cpu(), "the same", time.of_cpu(), "");
        }
    }
    run("rm 1g.age 1g.gpg");
}

/// The same work beside another build, which `AEGISX_BEFORE` names.
pub fn before() {
    if !copy_other_build() {
        return;
    }
    for (way, command) in OURS {
        // Older releases sync only when they are asked to.
        let other = command.replace("./aegisx", "./before") + " --sync";
        let [ours, other] = race_after(evict, 11, [command, &other]);
        row(&format!("{way} 1 GiB, not cached, synced"), ours, "the other build", other, "1.0");
        row("its CPU time", ours.of_cpu(), "the same", other.of_cpu(), "");
    }
}

fn evict() {
    run("for file in 1g 1g.*; do dd if=$file iflag=nocache count=0 status=none; done >/dev/null");
}
