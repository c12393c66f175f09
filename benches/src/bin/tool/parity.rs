//! Parity: beside par2 and `cat`, the damage that it must survive, and its memory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Instant;

use crate::race::{race, race_after, row};
use crate::shell::{printed, remove_output, run};

const SECTOR: u64 = 4096;
const FILE: &str = "damaged.aegisx";
const PARITY: &str = "damaged.aegisx.parity";

/// par2's time for each byte doesn't depend on the size, so a quarter of a gibibyte spares minutes.
pub fn rivals() {
    run("head -c 256M 1g | ./aegisx encrypt -k key -o damaged.aegisx");
    let [ours, par2] = race_after(
        || run("rm -f out.parity out.par2 out.vol000+100.par2"),
        3,
        [
            "./aegisx protect --no-sync damaged.aegisx --parity-file out.parity",
            "par2 create -qq -r5 -n1 out.par2 damaged.aegisx",
        ],
    );
    row("`protect` 256 MiB", ours, "`par2 create -r5`", par2, "");
    row("its CPU time", ours.of_cpu(), "the same", par2.of_cpu(), "0.025");
    println!(
        "| par2 takes {:.0} times the CPU time |",
        par2.of_cpu().median / ours.of_cpu().median
    );

    run(
        "rm -f out.* && ./aegisx protect damaged.aegisx && par2 create -qq -r5 -n1 out.par2 damaged.aegisx",
    );
    let [ours, par2] = race_after(
        || {
            run("rm -f damaged.aegisx.1");
            hole(FILE);
        },
        3,
        ["./aegisx repair -q damaged.aegisx", "par2 repair -qq out.par2"],
    );
    row("`repair` a hole of 3% in it", ours, "`par2 repair`", par2, "");
    row("its CPU time", ours.of_cpu(), "the same", par2.of_cpu(), "");
    run("rm -f damaged.aegisx* out.* && ./aegisx protect -f 1g.aegisx && sync");

    let [scrub, cat] = race(21, ["./aegisx verify --no-key 1g.aegisx", "cat 1g.aegisx"]);
    row("`verify --no-key` 1 GiB", scrub, "`cat`", cat, "1.0");
    run("rm 1g.aegisx.parity");
}

/// What `--parity 5` adds to a default `encrypt` of a cached file.
pub fn cost() {
    let [with, without] = race_after(
        || run("rm -f out.parity && cat 1g"),
        9,
        ["./aegisx encrypt -k key --parity 5 1g -o out", "./aegisx encrypt -k key 1g -o out"],
    );
    row("`encrypt --parity 5` 1 GiB, synced", with, "without", without, "2.5");
    run("rm -f out.parity");
}

/// Each kind of damage must be repaired to the exact bytes, also with a bad sector in the parity.
pub fn damage() {
    remove_output();
    run("cp 1g.aegisx damaged.aegisx && ./aegisx protect damaged.aegisx");
    let share = len(PARITY) as f64 / len(FILE) as f64;
    println!("| the parity of 1 GiB is {:.2}% of it |", 100.0 * share);
    let kinds: [(_, fn(&str), _); 6] = [
        ("400 scattered sectors", scatter, ""),
        ("one hole of 3%", hole, ""),
        ("the last 2% cut off", |name| open(name).set_len(len(name) / 50 * 49).expect("a cut"), ""),
        ("the first header", |name| wipe(name, 0, SECTOR), ""),
        ("the spare header", wipe_end, ""),
        (
            "both headers",
            |name| (wipe(name, 0, SECTOR), wipe_end(name)).0,
            "--saved-header -o out && mv out damaged.aegisx",
        ),
    ];
    for (kind, spoil, flags) in kinds {
        for in_parity in [None, Some(0), Some(random(len(PARITY) / SECTOR))] {
            spoil(FILE);
            in_parity.into_iter().for_each(|sector| wipe(PARITY, sector * SECTOR, SECTOR));
            let start = Instant::now();
            run(&format!("./aegisx repair -q damaged.aegisx 2>/dev/null {flags}"));
            let seconds = start.elapsed().as_secs_f64();
            run("cmp damaged.aegisx 1g.aegisx");
            let also = in_parity.map(|sector| format!(", and sector {sector} of the parity"));
            println!("| repaired exactly: {kind}{} | {seconds:.1} s |", also.unwrap_or_default());
        }
    }
    run("rm damaged.aegisx damaged.aegisx.parity");
}

pub fn huge() {
    for gibibytes in [1, 10] {
        run(&format!("head -c {gibibytes}G /dev/zero | ./aegisx encrypt -k key -o damaged.aegisx"));
        let measure = |arguments: &str| {
            let figures = printed(&format!(
                "taskset -c 0,1 time -o figures -f '%e %U %S %M' ./aegisx {arguments} -j2 damaged.aegisx >/dev/null 2>&1 && cat figures"
            ));
            let [wall, user, system, kib] = figures[..] else { panic!("four figures") };
            let (cpu, mib) = (user + system, kib / 1024.0);
            println!(
                "| `{arguments}`, {gibibytes} GiB | {wall:.1} s, {cpu:.1} s of CPU, {mib:.0} MiB at its peak |"
            );
        };
        measure("protect");
        measure("verify --no-key");
        // A hole of 3% in each gibibyte, so that every group is rebuilt.
        (0..gibibytes).for_each(|number| wipe(FILE, (number << 30) + (100 << 20), (3 << 30) / 100));
        measure("decrypt -k key -o -");
        measure("repair");
        run("rm damaged.aegisx damaged.aegisx.parity");
    }
}

fn scatter(name: &str) {
    (0..400).for_each(|_| wipe(name, (1 + random(len(name) / SECTOR - 3)) * SECTOR, SECTOR));
}

fn hole(name: &str) {
    wipe(name, SECTOR + random(len(name) / 10 * 9), len(name) / 100 * 3);
}

fn wipe_end(name: &str) {
    wipe(name, len(name) - 2 * SECTOR, 2 * SECTOR);
}

fn wipe(name: &str, offset: u64, count: u64) {
    open(name).write_all_at(&vec![0; count as usize], offset).expect("the damage");
}

fn open(name: &str) -> File {
    File::options().write(true).open(name).expect("the file")
}

fn len(name: &str) -> u64 {
    fs::metadata(name).expect("the file").len()
}

fn random(below: u64) -> u64 {
    getrandom::u64().expect("random bits") % below
}
