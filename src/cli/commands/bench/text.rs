//! The findings as charts, tables and sentences.

use console::style;

use super::words::{cipher_flags, family_name, kdf_flags, short_name};
use crate::bench::findings::{Bottleneck, Findings};
use crate::bench::kdf::Caveat;
use crate::bench::measure::{Case, FAMILIES, Measured, Rate};
use crate::cipher::{Backend, Cipher, Family};
use crate::cli::commands::inspect::describe_cost;
use crate::report::names::{count, show, size};

/// The columns of a chart row before its bar.
const ROW_WIDTH: usize = 54;
const PLAIN_WIDTH: usize = 78;

pub(super) fn text(findings: &Findings, terminal: bool) -> String {
    let mut paragraphs = vec![machine(findings)];
    for &backend in &findings.backends {
        paragraphs.push(chart(findings, backend, terminal));
        paragraphs.push(in_files(findings, backend));
        paragraphs.push(rates_by_size(findings, backend));
        paragraphs.push(shares_by_size(findings, backend));
    }
    paragraphs.extend([disk(findings), passphrase(findings), advice(findings)]);
    let joined = |lines: &Vec<String>| -> String {
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    };
    paragraphs.iter().filter(|lines| !lines.is_empty()).map(joined).collect::<Vec<_>>().join("\n")
}

fn machine(findings: &Findings) -> Vec<String> {
    let backends: Vec<_> = findings.backends.iter().map(|backend| backend.name()).collect();
    let features = Backend::cpu_features();
    let limit = |family| {
        let rate = findings.limit(family, 1)?.mib_per_s;
        Some(format!("{rate:.0} MiB/s for {}", family_name(family)))
    };
    let limits: Vec<_> = FAMILIES.into_iter().filter_map(limit).collect();
    let mut lines = vec![
        format!("CPU        {}", findings.cpu),
        format!(
            "Features   {}",
            if features.is_empty() { "none that help".into() } else { features.join(" ") }
        ),
        format!("Backend    {}", backends.join(" ")),
    ];
    if !limits.is_empty() {
        lines.push(format!("AES limit  {}, on one core", limits.join(" and ")));
    }
    if findings.is_busy() {
        lines.push("Warning    the machine was busy, so these figures are unreliable".into());
    }
    lines
}

fn chart(findings: &Findings, backend: Backend, terminal: bool) -> Vec<String> {
    let (memcpy, bytes) = (findings.measurements.memcpy, findings.headline);
    let rows: Vec<_> = (findings.ciphers.iter())
        .filter_map(|&cipher| findings.find(Case { backend, cipher, bytes, threads: 1 }))
        .collect();
    let rates = rows.iter().flat_map(|row| [row.encrypt, row.decrypt]).chain([memcpy]);
    let longest = rates.map(|rate| rate.mib_per_s).fold(0.0, f64::max);
    let width =
        if terminal { usize::from(console::Term::stdout().size().1).min(120) } else { PLAIN_WIDTH };
    let row = |name: &str, operation: &str, rate: Rate, share: Option<f64>, base: Option<Rate>| {
        let room = width.saturating_sub(ROW_WIDTH + 1);
        let cells = (rate.mib_per_s / longest * room as f64).ceil() as usize;
        let bar = if terminal {
            style("█".repeat(cells)).cyan().to_string()
        } else {
            "#".repeat(cells)
        };
        let speed_up = match base {
            Some(_) if findings.is_busy() => "?".into(),
            Some(base) => format!("{:.2}x", rate.mib_per_s / base.mib_per_s),
            None => String::new(),
        };
        let (spread, share) = (format!("{:.1}%", 100.0 * rate.spread), percent(share));
        let rate = rate.mib_per_s;
        format!("{name:<12} {operation:<7} {rate:>7.0} {spread:>7} {share:>8} {speed_up:>8} {bar}")
    };

    let title = format!("{}, one core", size(bytes as u64));
    let mut lines = vec![format!("{title:<20}   MiB/s  spread of limit  vs nu=1 ({backend})")];
    for &Measured { case, encrypt, decrypt, .. } in rows {
        let (name, base) = (case.cipher.to_string(), findings.base(case));
        let share = |rate| findings.share(case, rate);
        lines.push(row(&name, "encrypt", encrypt, share(encrypt), base.map(|base| base.encrypt)));
        lines.push(row("", "decrypt", decrypt, share(decrypt), base.map(|base| base.decrypt)));
    }
    lines.push(row("memcpy", "", memcpy, None, None));
    lines
}

/// The rates in a batch. Every other chart and table is of one message at a time.
fn in_files(findings: &Findings, backend: Backend) -> Vec<String> {
    let mut lines = vec![row(findings, "In files, MiB/s", short_name)];
    let mut add = |title: &str, threads, cell: &dyn Fn(&Measured) -> String| {
        lines.push(row(findings, title, |cipher| {
            let case = Case { backend, cipher, bytes: findings.headline, threads };
            findings.find(case).map(cell).unwrap_or_default()
        }));
    };
    for operation in ["encrypt", "decrypt"] {
        let of = |Measured { batch, .. }: &Measured| match operation {
            "encrypt" => batch.encrypt,
            _ => batch.decrypt,
        };
        let rate = |found: &Measured| format!("{:.0}", of(found).mib_per_s);
        add(operation, 1, &rate);
        if !findings.measurements.limits.is_empty() {
            add("  of the AES limit", 1, &|found| percent(findings.share(found.case, of(found))));
        }
        if findings.threads > 1 {
            add(&format!("  on {} threads", findings.threads), findings.threads, &rate);
        }
    }
    lines
}

fn rates_by_size(findings: &Findings, backend: Backend) -> Vec<String> {
    let rate = |found: &Measured| format!("{:.0}", found.encrypt.mib_per_s);
    let mut lines = by_size(findings, backend, "Encrypt, MiB/s", rate);
    if findings.sizes.len() > 1 && findings.ciphers.iter().any(|cipher| cipher.nu() == 1) {
        let overtakes = |cipher: Cipher| match findings.overtakes_at(backend, cipher) {
            _ if cipher.nu() == 1 => "-".into(),
            _ if findings.is_busy() => "?".into(),
            Some(bytes) => size(bytes as u64),
            None => "never".into(),
        };
        lines.insert(1 + findings.sizes.len(), row(findings, "overtakes nu=1 at", overtakes));
    }
    lines
}

fn shares_by_size(findings: &Findings, backend: Backend) -> Vec<String> {
    if findings.measurements.limits.is_empty() {
        return Vec::new();
    }
    let share = |found: &Measured| percent(findings.share(found.case, found.encrypt));
    by_size(findings, backend, "Of the AES limit", share)
}

/// A row for each size on one core, and one for all threads.
fn by_size(
    findings: &Findings,
    backend: Backend,
    title: &str,
    cell: impl Fn(&Measured) -> String,
) -> Vec<String> {
    let one_core = findings.sizes.iter().map(|&bytes| (bytes, 1));
    let all_cores = (findings.threads > 1).then_some((findings.headline, findings.threads));
    let mut lines = vec![row(findings, title, short_name)];
    for (bytes, threads) in one_core.chain(all_cores) {
        let on = if threads > 1 { format!(", {threads} threads") } else { String::new() };
        lines.push(row(findings, &(size(bytes as u64) + &on), |cipher| {
            findings.find(Case { backend, cipher, bytes, threads }).map(&cell).unwrap_or_default()
        }));
    }
    lines
}

fn row(findings: &Findings, title: &str, cell: impl Fn(Cipher) -> String) -> String {
    let cells = findings.ciphers.iter().map(|&cipher| format!("{:>9}", cell(cipher)));
    format!("{title:<20}{}", cells.collect::<String>())
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default()
}

fn disk(findings: &Findings) -> Vec<String> {
    let Some((folder, disk)) = &findings.disk else { return Vec::new() };
    let cipher = findings.against_disk();
    let line = |title: &str, disk: f64, cipher: Rate| {
        let limit = match findings.bottleneck(disk, cipher) {
            Some(Bottleneck::Disk) => "the disk is the limit",
            Some(Bottleneck::Cipher) => "the cipher is the limit",
            None if findings.is_busy() => "too busy to tell",
            None => "too close to call",
        };
        format!("{title:<20}{disk:>9.0}{:>9.0}  {limit}", cipher.mib_per_s)
    };
    vec![
        format!(
            "{} in {}, {}, against {} on {}",
            size(disk.bytes),
            show(folder),
            if disk.is_direct { "with direct I/O" } else { "through the page cache" },
            cipher.case.cipher,
            count(findings.threads as u64, "thread"),
        ),
        format!("{:<20}{:>9}{:>9}", "MiB/s", "disk", "cipher"),
        line("write, synced", disk.write, cipher.batch.encrypt),
        line("read, not cached", disk.read, cipher.batch.decrypt),
    ]
}

fn passphrase(findings: &Findings) -> Vec<String> {
    let (seconds, cost) = (findings.argon2.time.as_secs_f64(), findings.argon2.cost);
    let mut lines = vec![format!("A passphrase takes {seconds:.2} s ({}).", describe_cost(cost))];
    if let Some((target, found)) = findings.kdf_target {
        let seconds = found.time.as_secs_f64();
        lines.push(format!("Nearest to {target:?}, at {seconds:.2} s: {}", kdf_flags(found.cost)));
        lines.extend(found.caveat().map(|caveat| match caveat {
            Caveat::WeakerThanDefault => "That is weaker than the default.".into(),
            Caveat::AtKdfLimit => "That is the most that opens without --kdf-limit.".into(),
        }));
        if findings.is_busy() {
            lines.push("On an idle machine those flags take less time, so measure again.".into());
        }
    }
    lines
}

fn advice(findings: &Findings) -> Vec<String> {
    let line = |title: &str, cases: &[Case]| {
        let flags: Vec<_> = cases.iter().map(|&case| cipher_flags(findings, case)).collect();
        Some(match flags.split_first()? {
            (best, []) => format!("{title}: {best}"),
            (best, tied) => format!("{title}: {best}  (within noise of {})", tied.join(", ")),
        })
    };
    let fastest = findings.fastest(None);
    let Some(recommended) = line("Recommended", &fastest) else {
        return vec![
            "No recommendation: the machine was busy. Run this again when it is idle.".into(),
        ];
    };
    let mut lines = vec![recommended];
    if fastest[0].cipher.family() != Family::Aegis256X {
        lines.extend(line("With a 256-bit key", &findings.fastest(Some(Family::Aegis256X))));
    }
    lines
}
