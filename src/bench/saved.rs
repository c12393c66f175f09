//! Reads the results that `bench --json` has printed, in this release or any earlier one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::findings::{self, nearest_to_a_segment};
use crate::io::text::to_utf8;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::{show, size};
use crate::sys;

const MAX_FILE_LEN: u64 = 4 << 20;
/// There is a column for each backend of each run, lettered from A to Z.
const MAX_COLUMNS: usize = 26;
/// The most characters shown of any text from a file.
const MAX_TEXT_LEN: usize = 120;

/// What `bench --json` printed. The optional fields are those that release 0.1.0 lacks.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
pub(crate) struct Run {
    pub cpu: String,
    pub memcpy_mib_per_s: f64,
    pub argon2_seconds: f64,
    pub results: Vec<Entry>,
    pub version: Option<String>,
    pub date: Option<String>,
    busy: Option<bool>,
    pub disk: Option<Disk>,
}

#[derive(Deserialize)]
pub(crate) struct Entry {
    pub cipher: String,
    pub backend: String,
    pub operation: String,
    pub bytes: usize,
    pub threads: usize,
    pub mib_per_s: f64,
    /// Releases before 0.2.0 lack this.
    pub batch_mib_per_s: Option<f64>,
    pub spread: f64,
}

#[derive(Deserialize)]
pub(crate) struct Disk {
    pub write_mib_per_s: f64,
    pub read_mib_per_s: f64,
}

/// The results of one backend in one run.
pub(crate) struct Column<'a> {
    /// The name of the file that the run was read from.
    pub name: &'a str,
    pub run: &'a Run,
    pub backend: &'a str,
}

/// Saved runs, each with the name of its file.
pub(crate) struct SavedRuns(Vec<(String, Run)>);

impl SavedRuns {
    pub fn columns(&self) -> Vec<Column<'_>> {
        let mut columns = Vec::new();
        for (name, run) in &self.0 {
            columns.extend(run.backends().into_iter().map(|backend| Column { name, run, backend }));
        }
        columns
    }
}

/// Reads the runs in all of `paths`, where `-` is stdin.
pub(crate) fn read_all(paths: &[PathBuf]) -> Result<SavedRuns> {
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
    Ok(SavedRuns(runs))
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
    let text = to_utf8(&bytes).context("it is not valid UTF-16")?;
    let text = String::from_utf8_lossy(&text);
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
    /// The backends in the order of the file. One more than the limit is enough to refuse the run.
    fn backends(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let all = self.results.iter().map(|entry| entry.backend.as_str());
        all.filter(|&backend| seen.insert(backend)).take(MAX_COLUMNS + 1).collect()
    }

    fn sizes(&self) -> BTreeSet<usize> {
        self.results.iter().map(|entry| entry.bytes).collect()
    }

    /// Release 0.1.0 does not say whether the machine was busy, but the spreads of its rates tell.
    pub fn was_busy(&self) -> bool {
        self.busy.unwrap_or_else(|| {
            let headline = nearest_to_a_segment(self.sizes());
            let counts = |entry: &&Entry| Some(entry.bytes) == headline && entry.threads == 1;
            findings::is_busy(0.0, self.results.iter().filter(counts).map(|entry| entry.spread))
        })
    }
}

/// For each cipher and operation, the rate in each column. The key is the cipher, whether the operation
/// is other than encrypting (so that encrypting sorts first), and the operation.
pub(crate) type Rates<'a> = BTreeMap<(&'a str, bool, &'a str), Vec<Option<f64>>>;

/// What the rates of one table have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Table {
    pub bytes: usize,
    pub is_batch: bool,
    pub is_parallel: bool,
}

/// The rates at a size that all runs share, or else at each run's own headline size.
pub(crate) fn rates<'a>(columns: &[Column<'a>]) -> BTreeMap<Table, Rates<'a>> {
    let sizes = columns.iter().map(|column| column.run.sizes());
    let shared = sizes.reduce(|all, these| &all & &these).and_then(nearest_to_a_segment);
    let mut tables = BTreeMap::<_, Rates>::new();
    for (index, column) in columns.iter().enumerate() {
        let bytes = shared.or_else(|| nearest_to_a_segment(column.run.sizes()));
        let is_shown =
            |entry: &&Entry| entry.backend == column.backend && Some(entry.bytes) == bytes;
        for entry in column.run.results.iter().filter(is_shown) {
            for (is_batch, rate) in [(false, Some(entry.mib_per_s)), (true, entry.batch_mib_per_s)]
            {
                let Some(rate) = rate else { continue };
                let table = Table { bytes: entry.bytes, is_batch, is_parallel: entry.threads > 1 };
                let key = (&*entry.cipher, entry.operation != "encrypt", &*entry.operation);
                let row = tables.entry(table).or_default().entry(key);
                row.or_insert_with(|| vec![None; columns.len()])[index] = Some(rate);
            }
        }
    }
    tables
}

/// Text from a saved file, made safe and short enough to show.
pub(crate) fn quoted(text: &str) -> String {
    let shown = show(text);
    match shown.char_indices().nth(MAX_TEXT_LEN) {
        Some((end, _)) => format!("{}...", &shown[..end]),
        None => shown,
    }
}
