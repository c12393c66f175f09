//! `aegisx inspect`

use aegisx::{Argon2Cost, Completeness, EncryptedFile, Header, Inspection, Slot, SlotType};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::damage::with_recovery_hint;
use super::transfer::blame;
use crate::cli::args::Inspect;
use crate::cli::failure::{self, Exit};
use crate::cli::files::input::Input;
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs::{self, Outcome};
use crate::cli::terminal::console::{Console, json_line};
use crate::cli::terminal::names::{count, size};
use crate::cli::terminal::paste::encrypted_source;

pub(super) fn run(args: &Inspect, console: &Console) -> Result<Exit> {
    let plan = Plan::to_read(&args.inputs, console)?;
    jobs::run_all(&plan.jobs, 1, console, |job, _| {
        let inspection = job.open_input().and_then(|input| {
            inspect(&input, console).map_err(|error| blame(job, with_recovery_hint(error)))
        });
        let report = match (&inspection, args.json) {
            (Ok(inspection), true) => json_line(&json_report(job, inspection)),
            (Ok(inspection), false) => text_report(job, inspection),
            (Err(error), true) => json_line(
                &json!({ "file": job.json_name(), "complete": false, "error": failure::message(error) }),
            ),
            (Err(_), false) => String::new(),
        };
        Outcome { report, result: inspection.map(drop) }
    })
}

struct Inspected {
    header: Header,
    armored: bool,
    inspection: Inspection,
}

fn inspect(input: &Input, console: &Console) -> aegisx::Result<Inspected> {
    let mut file = EncryptedFile::open(encrypted_source(input, console)?)?;
    Ok(Inspected {
        inspection: file.inspect()?,
        header: file.header().clone(),
        armored: file.is_armored(),
    })
}

fn text_report(job: &Job, Inspected { header, armored, inspection }: &Inspected) -> String {
    let plaintext = match inspection.data_len {
        Some(len) => count(len, "byte"),
        None if header.is_padded() => "hidden by padding".into(),
        None => "unknown".into(),
    };
    let state = match inspection.completeness {
        Completeness::Whole => "whole".into(),
        Completeness::CutShort(Some(missing)) => {
            format!("cut short: it lacks {}", count(missing, "byte"))
        }
        Completeness::CutShort(None) => {
            "cut short, unless its end is overwritten or has over 2 MiB after it".into()
        }
        Completeness::ExtraBytes(extra) => format!("has {}", count(extra, "extra byte")),
    };
    let mut rows = vec![
        (
            "format".to_owned(),
            format!("version {}{}", header.version(), if *armored { ", armored" } else { "" }),
        ),
        ("cipher".into(), header.cipher().to_string()),
        ("segment size".into(), size(header.segment_size() as u64)),
        ("plaintext size".into(), plaintext),
        ("file".into(), state),
    ];
    for (number, slot) in (1..).zip(header.slots()) {
        let detail = match slot.cost() {
            Some(cost) => format!(" ({})", describe_cost(cost)),
            None if slot.slot_type().is_none() => format!(" (type {})", slot.type_number()),
            None => String::new(),
        };
        rows.push((format!("slot {number}"), format!("{}{detail}", type_name(slot))));
    }
    let rows: String = rows.iter().map(|(name, value)| format!("  {name:<16}{value}\n")).collect();
    format!("{}\n{rows}  None of this is authenticated: use `aegisx verify`.\n", job.name)
}

pub(super) fn describe_cost(cost: Argon2Cost) -> String {
    let passes = if cost.passes == 1 { "pass" } else { "passes" };
    format!(
        "Argon2id, {}, {} {passes}, {}",
        size(u64::from(cost.memory_kib) << 10),
        cost.passes,
        count(cost.lanes.into(), "lane")
    )
}

#[derive(Serialize)]
struct Report {
    file: String,
    version: u8,
    cipher: String,
    segment_size: usize,
    plaintext_size: Option<u64>,
    padded: bool,
    armored: bool,
    complete: bool,
    missing_bytes: Option<u64>,
    extra_bytes: u64,
    authenticated: bool,
    slots: Vec<SlotReport>,
}

#[derive(Serialize)]
struct SlotReport {
    number: usize,
    r#type: &'static str,
    #[serde(flatten)]
    cost: Option<CostReport>,
}

#[derive(Serialize)]
struct CostReport {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

fn json_report(job: &Job, Inspected { header, armored, inspection }: &Inspected) -> Report {
    let cost = |Argon2Cost { memory_kib, passes, lanes }| CostReport { memory_kib, passes, lanes };
    let slot = |(number, slot): (usize, &Slot)| SlotReport {
        number,
        r#type: type_name(slot),
        cost: slot.cost().map(cost),
    };
    let (missing_bytes, extra_bytes) = match inspection.completeness {
        Completeness::Whole => (Some(0), 0),
        Completeness::CutShort(missing) => (missing, 0),
        Completeness::ExtraBytes(extra) => (Some(0), extra),
    };
    Report {
        file: job.json_name(),
        version: header.version(),
        cipher: header.cipher().to_string(),
        segment_size: header.segment_size(),
        plaintext_size: inspection.data_len,
        padded: header.is_padded(),
        armored: *armored,
        complete: inspection.completeness == Completeness::Whole,
        missing_bytes,
        extra_bytes,
        authenticated: false,
        slots: (1..).zip(header.slots()).map(slot).collect(),
    }
}

/// The words of `keygen --type`.
fn type_name(slot: &Slot) -> &'static str {
    match slot.slot_type() {
        Some(SlotType::Passphrase) => "passphrase",
        Some(SlotType::Symmetric) => "symmetric",
        Some(SlotType::X25519) => "x25519",
        Some(SlotType::PostQuantum) => "pq",
        _ => "unknown",
    }
}
