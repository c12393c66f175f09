//! `aegisx inspect`

use anyhow::Result;
use serde_json::{Value, json};

use super::decrypt::with_header_hint;
use super::transfer::{blame, mention_terminal_input};
use crate::cli::args::Inspect;
use crate::cli::failure::{self, Exit};
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs::{self, Outcome};
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::{count, size};
use crate::format::{Argon2Cost, Slot, SlotType, VERSION};
use crate::stream::{self, Completeness, Inspection};

pub(super) fn run(args: &Inspect, console: &Console) -> Result<Exit> {
    let plan = Plan::to_read(&args.inputs, console)?;
    jobs::run_all(&plan.jobs, 1, console, |job, _| {
        let inspection = job.open_input().and_then(|input| {
            mention_terminal_input(&input, console);
            input
                .source()
                .and_then(stream::inspect)
                .map_err(|error| blame(job, with_header_hint(error)))
        });
        let report = match (&inspection, args.json) {
            (Ok(inspection), true) => format!("{}\n", json_report(job, inspection)),
            (Ok(inspection), false) => text_report(job, inspection),
            (Err(error), true) => format!(
                "{}\n",
                json!({ "file": job.json_name(), "complete": false, "error": failure::message(error) })
            ),
            (Err(_), false) => String::new(),
        };
        Outcome { report, result: inspection.map(drop) }
    })
}

fn text_report(job: &Job, inspection: &Inspection) -> String {
    let fixed = inspection.header.fixed;
    let plaintext = match inspection.plaintext_len {
        Some(len) => count(len, "byte"),
        None if fixed.padded => "hidden by padding".into(),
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
            format!("version {VERSION}{}", if inspection.armored { ", armored" } else { "" }),
        ),
        ("cipher".into(), fixed.cipher.to_string()),
        ("segment size".into(), size(fixed.segment_size.plain() as u64)),
        ("plaintext size".into(), plaintext),
        ("file".into(), state),
    ];
    for (number, slot) in (1..).zip(&inspection.header.slots) {
        let detail = match slot.argon2() {
            Some(params) => format!(" ({})", describe_cost(params.cost)),
            None if slot.known_type().is_none() => format!(" (type {})", slot.type_byte),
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
        size(cost.memory_bytes()),
        cost.passes,
        count(cost.lanes.into(), "lane")
    )
}

fn json_report(job: &Job, inspection: &Inspection) -> Value {
    let fixed = inspection.header.fixed;
    let slot = |(number, slot): (u32, &Slot)| {
        let mut fields = json!({ "number": number, "type": type_name(slot) });
        if let Some(params) = slot.argon2() {
            fields["memory_kib"] = params.cost.memory_kib.into();
            fields["passes"] = params.cost.passes.into();
            fields["lanes"] = params.cost.lanes.into();
        }
        fields
    };
    let (missing, extra) = match inspection.completeness {
        Completeness::Whole => (Some(0), 0),
        Completeness::CutShort(missing) => (missing, 0),
        Completeness::ExtraBytes(extra) => (Some(0), extra),
    };
    json!({
        "file": job.json_name(),
        "version": VERSION,
        "cipher": fixed.cipher.to_string(),
        "segment_size": fixed.segment_size.plain(),
        "plaintext_size": inspection.plaintext_len,
        "padded": fixed.padded,
        "armored": inspection.armored,
        "complete": inspection.completeness == Completeness::Whole,
        "missing_bytes": missing,
        "extra_bytes": extra,
        "authenticated": false,
        "slots": (1..).zip(&inspection.header.slots).map(slot).collect::<Vec<_>>(),
    })
}

/// The words of `keygen --type`.
fn type_name(slot: &Slot) -> &'static str {
    match slot.known_type() {
        Some(SlotType::Passphrase) => "passphrase",
        Some(SlotType::Symmetric) => "symmetric",
        Some(SlotType::X25519) => "x25519",
        Some(SlotType::PostQuantum) => "pq",
        None => "unknown",
    }
}
