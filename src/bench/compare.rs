//! `--compare`: saved results side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::findings;
use super::nearest_to_a_segment;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::{count, show, size};
use crate::sys;

const MAX_FILE_LEN: u64 = 4 << 20;
/// One for each backend of each run, lettered from A to Z.
const MAX_COLUMNS: usize = 26;
/// The most characters shown of any text from a file.
const MAX_TEXT_LEN: usize = 120;

/// What `bench --json` printed. The optional fields are those that release 0.1.0 lacks.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Run {
    cpu: String,
    memcpy_mib_per_s: f64,
    argon2_seconds: f64,
    results: Vec<Entry>,
    version: Option<String>,
    date: Option<String>,
    busy: Option<bool>,
    disk: Option<Disk>,
}

#[derive(Deserialize)]
struct Entry {
    cipher: String,
    backend: String,
    operation: String,
    bytes: usize,
    threads: usize,
    mib_per_s: f64,
    spread: f64,
}

#[derive(Deserialize)]
struct Disk {
    write_mib_per_s: f64,
    read_mib_per_s: f64,
}

struct Column<'a> {
    name: &'a str,
    run: &'a Run,
    backend: &'a str,
}

pub(super) fn side_by_side(paths: &[PathBuf]) -> Result<String> {
    let (mut runs, mut column_count) = (Vec::new(), 0);
    for path in paths {
        let name = if path == Path::new("-") { "stdin".into() } else { show(path) };
        for run in read(path).with_context(|| name.clone())? {
            column_count += run.backends().len();
            if column_count > MAX_COLUMNS {
                let excess =
                    format!("over {MAX_COLUMNS} results, counting each backend of each run");
                return Err(Failure::of_kind(FailureKind::Unsupported, excess).into());
            }
            runs.push((name.clone(), run));
        }
    }
    let mut columns = Vec::new();
    for (name, run) in &runs {
        columns.extend(run.backends().into_iter().map(|backend| Column { name, run, backend }));
    }
    let lines = [legend(&columns), table(&columns)].concat();
    Ok(lines.iter().map(|line| format!("{}\n", line.trim_end())).collect())
}

/// The runs in a file. There are several if each was appended to it.
fn read(path: &Path) -> Result<Vec<Run>> {
    let file = if path == Path::new("-") { sys::stdin() } else { File::open(path) }?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_LEN + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_LEN {
        let excess = format!("over {}, too large for saved results", size(MAX_FILE_LEN));
        return Err(Failure::of_kind(FailureKind::Unsupported, excess).into());
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let runs: Result<Vec<Run>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let runs = runs.map_err(|error| {
        anyhow!("not the output of `aegisx bench --json`: {}", quoted(&error.to_string()))
    })?;
    ensure!(
        !runs.is_empty() && runs.iter().all(|run| !run.results.is_empty()),
        "it has no results"
    );
    Ok(runs)
}

impl Run {
    /// In their order in the file, and no further than just past the limit.
    fn backends(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let all = self.results.iter().map(|entry| entry.backend.as_str());
        all.filter(|&backend| seen.insert(backend)).take(MAX_COLUMNS + 1).collect()
    }

    fn sizes(&self) -> BTreeSet<usize> {
        self.results.iter().map(|entry| entry.bytes).collect()
    }

    /// Release 0.1.0 does not say, but its spreads do.
    fn was_busy(&self) -> bool {
        self.busy.unwrap_or_else(|| {
            let headline = nearest_to_a_segment(self.sizes());
            let counts = |entry: &&Entry| Some(entry.bytes) == headline && entry.threads == 1;
            findings::is_busy(0.0, self.results.iter().filter(counts).map(|entry| entry.spread))
        })
    }
}

fn legend(columns: &[Column]) -> Vec<String> {
    let mut lines = Vec::new();
    for (letter, &Column { name, run, backend }) in ('A'..).zip(columns) {
        let version = quoted(run.version.as_deref().unwrap_or("0.1.0"));
        let date = run.date.as_ref().map(|date| format!(", {}", quoted(date))).unwrap_or_default();
        lines.push(format!("{letter}  {name}: aegisx {version}{date}"));
        let threads = run.results.iter().map(|entry| entry.threads as u64).fold(1, u64::max);
        let (cpu, backend) = (quoted(&run.cpu), quoted(backend));
        lines.push(format!("   {cpu}, {backend}, {}", count(threads, "thread")));
        if run.was_busy() {
            lines.push("   The machine was busy, so these figures are unreliable.".into());
        }
    }
    lines
}

fn table(columns: &[Column]) -> Vec<String> {
    let is_steady: Vec<_> = columns.iter().map(|column| !column.run.was_busy()).collect();
    let heading = |title: &str| {
        let letters = ('A'..).zip(columns).map(|(letter, _)| format!("{letter:>9}{:8}", ""));
        [String::new(), format!("{title:<26}{}", letters.collect::<String>())]
    };
    // Beside each figure is its ratio to the first column's, unless either is noise.
    let row = |title: &str, decimals: usize, figures: &[Option<f64>]| {
        let cell = |(index, figure): (usize, &Option<f64>)| {
            let Some(figure) = figure else { return format!("{:>9}{:8}", "-", "") };
            let ratio = match figures[0].filter(|&base| index > 0 && base > 0.0) {
                Some(base) if is_steady[0] && is_steady[index] => format!("{:.2}x", figure / base),
                Some(_) => "?".into(),
                None => String::new(),
            };
            format!("{figure:>9.decimals$} {ratio:>7}")
        };
        format!("{title:<26}{}", figures.iter().enumerate().map(cell).collect::<String>())
    };
    let each = |figure: fn(&Run) -> Option<f64>| -> Vec<_> {
        columns.iter().map(|column| figure(column.run)).collect()
    };

    let mut lines = Vec::new();
    for ((bytes, is_parallel), rates) in rates(columns) {
        let cores = if is_parallel { "all cores" } else { "one core" };
        lines.extend(heading(&format!("{}, {cores}, MiB/s", size(bytes as u64))));
        for ((cipher, _, operation), figures) in rates {
            lines.push(row(&format!("{:<12} {}", quoted(cipher), quoted(operation)), 0, &figures));
        }
    }
    lines.extend(heading("The rest"));
    lines.push(row("memcpy, MiB/s", 0, &each(|run| Some(run.memcpy_mib_per_s))));
    if columns.iter().any(|column| column.run.disk.is_some()) {
        lines.push(row(
            "disk write, MiB/s",
            0,
            &each(|run| Some(run.disk.as_ref()?.write_mib_per_s)),
        ));
        lines.push(row(
            "disk read, MiB/s",
            0,
            &each(|run| Some(run.disk.as_ref()?.read_mib_per_s)),
        ));
    }
    lines.push(row("a passphrase, s", 2, &each(|run| Some(run.argon2_seconds))));
    lines
}

/// For each cipher and operation, the rate in each column. The flag sorts encrypting first.
type Rates<'a> = BTreeMap<(&'a str, bool, &'a str), Vec<Option<f64>>>;

/// By size, and then on one core and on all. The size is one that all runs share, or else each
/// run's own headline.
fn rates<'a>(columns: &[Column<'a>]) -> BTreeMap<(usize, bool), Rates<'a>> {
    let sizes = columns.iter().map(|column| column.run.sizes());
    let shared = sizes.reduce(|all, these| &all & &these).and_then(nearest_to_a_segment);
    let mut tables = BTreeMap::<_, Rates>::new();
    for (index, column) in columns.iter().enumerate() {
        let bytes = shared.or_else(|| nearest_to_a_segment(column.run.sizes()));
        let is_shown =
            |entry: &&Entry| entry.backend == column.backend && Some(entry.bytes) == bytes;
        for entry in column.run.results.iter().filter(is_shown) {
            let table = tables.entry((entry.bytes, entry.threads > 1)).or_default();
            let row = table.entry((&entry.cipher, entry.operation != "encrypt", &entry.operation));
            row.or_insert_with(|| vec![None; columns.len()])[index] = Some(entry.mib_per_s);
        }
    }
    tables
}

fn quoted(text: &str) -> String {
    let shown = show(text);
    match shown.char_indices().nth(MAX_TEXT_LEN) {
        Some((end, _)) => format!("{}...", &shown[..end]),
        None => shown,
    }
}
