//! Times the `aegisx` command beside its rivals, and prints a Markdown table.
//!
//! Usage: `tool AEGISX FOLDER [SECTION...]`. Run it with tool.sh, which builds both.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{array, env, fs, thread};

const ENCRYPT: &str = "./aegisx encrypt -k key 1g -o out";
const DECRYPT: &str = "./aegisx decrypt -k key 1g.aegisx -o out";
const AGE: &str = "age -R public -o out 1g";
const CP: &str = "cp --reflink=never 1g out";
const GPG: &str = "gpg --homedir gnupg --no-autostart --no-symkey-cache --quiet --batch \
                   --passphrase x --s2k-count 65536 -z 0";
const OPENSSL: &str = "openssl enc -aes-256-ctr -pbkdf2 -iter 1 -k x -bufsize 1048576";

const SECTIONS: [(&str, fn()); 9] = [
    ("backup", backup),
    ("before", before),
    ("files", files),
    ("rivals", rivals),
    ("cold", cold),
    ("pipes", pipes),
    ("small", small),
    ("many", many),
    ("huge", huge),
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
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            section();
        }
    }
}

/// What is not cached, and is wanted on the disk.
fn backup() {
    const SYNCED: &str = "./aegisx encrypt -k key --sync 2g -o out";
    run("cat 1g 1g >2g && ./aegisx encrypt -k key --sync 2g && sync");
    let [verify, cat] = race_after(evict, 5, ["./aegisx verify -k key 2g.aegisx", "cat 2g.aegisx"]);
    row("verify 2 GiB, not cached", verify, "`cat`", cat, "0.5");

    // fio cannot copy, but it can read one file while it writes another.
    let fio = [4, 8, 32].map(|depth| {
        format!(
            "fio --ioengine=libaio --direct=1 --bs=1M --size=2G --iodepth={depth} \
             --name=2g --filename=2g --rw=read --name=out --filename=out --rw=write --end_fsync=1"
        )
    });
    let [encrypt, decrypt, cp, direct @ ..] = race_after(
        evict,
        5,
        [
            SYNCED,
            "./aegisx decrypt -k key --sync 2g.aegisx -o out",
            "cp --reflink=never 2g out && sync out",
            &fio[0],
            &fio[1],
            &fio[2],
        ],
    );
    let fio = direct.into_iter().min_by(|a, b| a.median.total_cmp(&b.median)).expect("a depth");
    for (way, ours) in [("encrypt", encrypt), ("decrypt", decrypt)] {
        let work = format!("{way} 2 GiB, not cached, `--sync`");
        row(&work, ours, "`cp`, then `sync`", cp, "0.7");
        row("its CPU time", ours.of_cpu(), "the same", cp.of_cpu(), "0.4");
        row(&work, ours, "`fio`", fio, "1.25");
    }
    remove_output();
    evict();
    let memory = peak_memory("encrypt --sync 2g -o out");
    let cached = printed("fincore --bytes --noheadings --output RES 2g out");
    let share = cached.iter().sum::<f64>() / (4u64 << 30) as f64;
    run("rm 2g 2g.aegisx");

    make_tree(10_000, 8000);
    let [ours, cp] = race_after(
        || run("sync"),
        7,
        [
            "./aegisx encrypt -k key --sync --recursive tree10000 --output-dir vault/$$ && :",
            "mkdir -p vault && cp -r tree10000 vault/$$ && sync -f vault",
        ],
    );
    row("10,000 files of 8 KB, `--sync`", ours, "`cp -r`, then `sync -f`", cp, "2.0");
    run("rm -r tree10000 vault && sync");
    println!(
        "| direct I/O: {memory:.1} MiB at its peak, and {:.2}% of the data left cached |",
        100.0 * share
    );
}

fn evict() {
    for file in ["2g", "2g.aegisx"] {
        run(&format!("dd if={file} iflag=nocache count=0 status=none"));
    }
}

/// Cached work beside another build, which `AEGISX_BEFORE` names.
fn before() {
    let Some(other) = env::var_os("AEGISX_BEFORE") else { return };
    fs::copy(other, "before").expect("the other build");
    run("printf x >byte");
    make_tree(10_000, 1000);
    let rows: [(_, fn(), _, _); 8] = [
        ("encrypt 1 GiB, file to file", warm_pages, 11, ENCRYPT),
        ("decrypt 1 GiB, file to file", warm_pages, 11, DECRYPT),
        ("verify 1 GiB", || (), 11, "./aegisx verify -k key 1g.aegisx"),
        ("encrypt between two `cat`s", || (), 7, "cat 1g | ./aegisx encrypt -k key | cat"),
        ("decrypt between two `cat`s", || (), 7, "cat 1g.aegisx | ./aegisx decrypt -k key | cat"),
        ("encrypt 1 byte", || (), 301, "./aegisx encrypt -k key byte -o out"),
        (
            "decrypt 1 MiB",
            || (),
            101,
            "./aegisx decrypt -k key --offset 5M --length 1M 1g.aegisx -o out",
        ),
        (
            "10,000 small files",
            || (),
            7,
            "./aegisx encrypt -k key --recursive tree10000 --output-dir vault/$$ && :",
        ),
    ];
    for (work, prepare, rounds, command) in rows {
        let [ours, other] =
            race_after(prepare, rounds, [command, &command.replace("./aegisx", "./before")]);
        row(work, ours, "the other build", other, "1.0");
    }
    run("rm -r tree10000 vault && sync");
}

fn make_tree(count: u32, file_len: usize) {
    for number in 0..count {
        let folder = format!("tree{count}/{}", number / 1000);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(format!("{folder}/{number}"), vec![7; file_len]))
            .expect("a small file");
    }
}

fn files() {
    let [encrypt, decrypt, padded, cp] = race_after(
        warm_pages,
        41,
        [ENCRYPT, DECRYPT, "./aegisx encrypt -k key --pad 1g -o out", CP],
    );
    row("encrypt 1 GiB, file to file", encrypt, "`cp`", cp, "0.75");
    row("decrypt 1 GiB, file to file", decrypt, "`cp`", cp, "0.75");
    row("encrypt with `--pad`", padded, "without", encrypt, "");
    let [verify, cat] = race(21, ["./aegisx verify -k key 1g.aegisx", "cat 1g.aegisx"]);
    row("verify 1 GiB", verify, "`cat`", cat, "0.8");
}

fn rivals() {
    run("mkdir -m 700 gnupg");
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
            race_after(warm_pages, 9, commands.each_ref().map(String::as_str));
        for (name, time) in ["age", "gpg", "`openssl enc`"].into_iter().zip(theirs) {
            row(&format!("{way} 1 GiB, file to file"), ours, name, time, "0.25");
        }
    }
    run("rm 1g.1 1g.2 1g.3");
}

fn cold() {
    let [encrypt, decrypt, cp, age] =
        race_after(|| thread::sleep(Duration::from_secs(8)), 5, [ENCRYPT, DECRYPT, CP, AGE]);
    row("encrypt 1 GiB, after 8 s idle", encrypt, "`cp`", cp, "");
    row("decrypt 1 GiB, after 8 s idle", decrypt, "`cp`", cp, "");
    row("encrypt 1 GiB, after 8 s idle", encrypt, "age", age, "");
}

fn pipes() {
    let [encrypt, decrypt, cats] = race(
        15,
        [
            "cat 1g | ./aegisx encrypt -k key | cat",
            "cat 1g.aegisx | ./aegisx decrypt -k key | cat",
            "cat 1g | cat | cat",
        ],
    );
    row("encrypt 1 GiB between two `cat`s", encrypt, "a third `cat`", cats, "1.0");
    row("decrypt 1 GiB between two `cat`s", decrypt, "a third `cat`", cats, "1.0");
}

fn small() {
    run("printf x >byte");
    let [ours, age] =
        race(301, ["./aegisx encrypt -k key byte -o out", "age -R public -o out byte"]);
    row("encrypt 1 byte", ours, "age", age, "0.5");
    let [ours, reference] = race(
        11,
        [
            "./aegisx encrypt --passphrase-file pass byte -o out </dev/null",
            "argon2 0123456789abcdef -id -t 3 -m 18 -p 4 -r <pass",
        ],
    );
    row("the default Argon2id", ours, "`argon2`", reference, "1.0");
}

fn many() {
    for count in [1, 1_000, 10_000, 100_000] {
        make_tree(count, 1000);
    }
    // Each run gets a new folder: ext4 is slow to reuse the inodes of files just removed.
    let encrypt = |flags: &str, count: u32| {
        format!(
            "ulimit -n 1024 && ./aegisx encrypt {flags} --recursive tree{count} --output-dir vault/$$"
        )
    };
    let [one, thousand] =
        race(7, [&encrypt("--passphrase-file pass", 1), &encrypt("--passphrase-file pass", 1_000)]);
    row("1,000 small files, one passphrase", thousand, "1 file", one, "2.0");
    let [fewer, more] = race(3, [&encrypt("-k key", 10_000), &encrypt("-k key", 100_000)]);
    row("100,000 small files", more, "10,000", fewer, "linear");
    run("rm -r tree* vault && sync");
}

fn huge() {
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
            "./aegisx decrypt -k key --offset 5M --length 1M 10m.aegisx -o out",
            "./aegisx decrypt -k key --offset 5G --length 1M 10g.aegisx -o out",
        ],
    );
    row("1 MiB out of 10 GiB", far, "out of 10 MiB", near, "1.0");
    println!(
        "\nPeak memory on 2 cores, in MiB, to encrypt 1 and 10 GiB and to decrypt them: {memory:.1?}"
    );
}

fn peak_memory(arguments: &str) -> f64 {
    printed(&format!("taskset -c 0,1 time -f %M ./aegisx {arguments} -k key 2>&1 >/dev/null"))[0]
        / 1024.0
}

/// The numbers that a shell command prints.
fn printed(command: &str) -> Vec<f64> {
    let output = Command::new("sh").args(["-c", command]).output().expect("a shell");
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command}: {text}");
    text.split_whitespace().map(|word| word.parse().expect("a number")).collect()
}

/// The CPU time of all the commands that have ended, in seconds.
fn cpu_of_children() -> f64 {
    let status = fs::read_to_string("/proc/self/stat").expect("Linux");
    let fields = status.rsplit_once(')').expect("a name").1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a number") / 100.0).sum()
}

/// A virtual machine may hand idle pages back to its host, and then pay far more to fault them in
/// than to fill them. This gives every command the same freshly freed pages; `cold` times the rest.
fn warm_pages() {
    run(CP);
    remove_output();
}

fn remove_output() {
    if fs::exists("out").expect("the folder") {
        fs::remove_file("out").expect("the last output");
    }
}

/// In seconds. Noise only ever adds time, so the best run shows what a quiet machine would do.
#[derive(Clone, Copy)]
struct Timing {
    median: f64,
    best: f64,
    /// The median and the best of its CPU time.
    cpu: [f64; 2],
}

impl Timing {
    fn of_cpu(self) -> Self {
        Self { median: self.cpu[0], best: self.cpu[1], ..self }
    }
}

fn race<const N: usize>(rounds: usize, commands: [&str; N]) -> [Timing; N] {
    race_after(|| (), rounds, commands)
}

/// The commands take turns, after a round that warms the cache. `prepare` runs untimed before each.
fn race_after<const N: usize>(prepare: fn(), rounds: usize, commands: [&str; N]) -> [Timing; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        // A command inherits the free memory of the one before it, so the order is random.
        let mut order: [usize; N] = array::from_fn(|index| index);
        order.sort_by_cached_key(|_| getrandom::u32().expect("random bits"));
        for index in order {
            remove_output();
            prepare();
            let (cpu, start) = (cpu_of_children(), Instant::now());
            run(commands[index]);
            times[index].extend(
                (round > 0).then(|| [start.elapsed().as_secs_f64(), cpu_of_children() - cpu]),
            );
        }
    }
    times.map(|times| {
        let [[median, best], cpu] = [0, 1].map(|kind| {
            let mut times: Vec<f64> = times.iter().map(|time| time[kind]).collect();
            times.sort_by(f64::total_cmp);
            [times[times.len() / 2], times[0]]
        });
        Timing { median, best, cpu }
    })
}

/// Stdout goes to /dev/null. A shell is used only where one is needed, since it takes time too.
fn run(command: &str) {
    let words: Vec<_> = if command.contains(['|', '<', '>', '&']) {
        vec!["sh", "-c", command]
    } else {
        command.split_whitespace().collect()
    };
    let status = Command::new(words[0]).args(&words[1..]).stdout(Stdio::null()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command}: {status:?}");
}

fn row(work: &str, ours: Timing, rival: &str, theirs: Timing, target: &str) {
    let time = |seconds: f64| {
        if seconds < 0.1 { format!("{:.2} ms", seconds * 1e3) } else { format!("{seconds:.3} s") }
    };
    println!(
        "| {work} | {} | {rival} | {} | {:.2} | {:.2} | {target} |",
        time(ours.median),
        time(theirs.median),
        ours.median / theirs.median,
        ours.best / theirs.best
    );
}
