//! `--compare`: saved results side by side.

use crate::bench::saved::{Column, Run, SavedRuns, Table, quoted, rates};
use crate::report::names::{count, size};

pub(super) fn side_by_side(runs: &SavedRuns) -> String {
    let columns = runs.columns();
    let lines = [legend(&columns), table(&columns)].concat();
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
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
    for (Table { bytes, is_batch, is_parallel }, rates) in rates(columns) {
        let cores = if is_parallel { "all cores" } else { "one core" };
        let what = size(bytes as u64) + if is_batch { " in files" } else { "" };
        lines.extend(heading(&format!("{what}, {cores}, MiB/s")));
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
