//! `aegisx inspect`

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::cli::args::{Inspect, Speed};
use crate::cli::terminal::console::json_line;
use crate::convert::blame;
use crate::credentials::{Credentials, RecipientList, Unlocker};
use crate::file::{Completeness, EncryptedFile, Inspection};
use crate::format::{Argon2Cost, Header, Slot};
use crate::fs::input::Input;
use crate::rekey::owners::{Holder, Ownership, Roster, type_name};
use crate::rekey::slot_id::SlotId;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::{count, size};
use crate::select::jobs::{self, Outcome};
use crate::select::plan::{Job, Plan};
use crate::stored::damage::{self, FINISH_REKEY, with_recovery_hint};
use crate::stored::paste::encrypted_source;

pub(super) fn run(args: Inspect, reporter: &Reporter) -> Result<()> {
    let Inspect { inputs, json, secrets, owners } = args;
    let plan = Plan::to_read(&inputs, reporter)?;
    let keyed = match secrets {
        Some(secrets) => {
            let setup = Speed::default().setup(secrets.kdf_limit, reporter)?;
            let stdin_is_data = inputs.reads_stdin();
            let own =
                Credentials::load(&secrets.options(Default::default())?, stdin_is_data, reporter)?;
            let known = RecipientList::load_owners(
                &owners.unwrap_or_default().options(),
                stdin_is_data,
                reporter,
            )?;
            Some((own.unlocker(setup.decryptor()), Roster::new(&own, None, &[&known], &setup)))
        }
        None if owners.is_some() => {
            return Err(Failure::usage(
                "the owners of slots show only to someone who can open the file",
            )
            .hint("name your key file with -k")
            .into());
        }
        None => None,
    };
    jobs::run_all(&plan.jobs, 1, reporter, |job, _| {
        let inspection = job.open_input().and_then(|input| {
            inspect(&input, keyed.as_ref(), reporter).map_err(|error| blame(job, error))
        });
        let report = match (&inspection, json) {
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

struct Inspected<'a> {
    header: Header,
    armored: bool,
    inspection: Inspection,
    /// One for each slot, if the header was authenticated.
    holders: Option<Vec<Holder<'a>>>,
    /// Looked into only with a credential, and never in a pipe.
    headers_differ: Option<bool>,
}

fn inspect<'a>(
    input: &Input,
    keyed: Option<&'a (Unlocker, Roster)>,
    reporter: &Reporter,
) -> Result<Inspected<'a>> {
    let opened = encrypted_source(input, reporter).and_then(EncryptedFile::open);
    let mut file = opened.map_err(with_recovery_hint)?;
    let holders = keyed.map(|(unlocker, roster)| {
        damage::unlock(&mut file, input, unlocker)?;
        let mut holders = roster.holders(&mut file)?;
        roster.try_passphrase(&mut file, &mut holders);
        anyhow::Ok(holders)
    });
    let holders = holders.transpose()?;
    Ok(Inspected {
        headers_differ: holders.as_ref().and_then(|_| damage::spare_differs(input)),
        holders,
        inspection: file.inspect().map_err(with_recovery_hint)?,
        header: file.header().clone(),
        armored: file.is_armored(),
    })
}

fn text_report(job: &Job, inspected: &Inspected) -> String {
    let Inspected { header, armored, inspection, holders, headers_differ } = inspected;
    let plaintext = match inspection.data_len {
        Some(len) => count(len, "byte"),
        None if header.is_padded() => "hidden by padding".into(),
        None => "unknown".into(),
    };
    let state = match inspection.completeness {
        Completeness::Whole => "has the size that it should".into(),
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
        let owner = holders.as_ref().map(|holders| describe_owner(&holders[number - 1]));
        let (kind, owner, id) = (type_name(slot), owner.unwrap_or_default(), SlotId::of(slot));
        let value = format!("{kind}{detail}{owner}, id {id}");
        rows.push((format!("slot {number}"), value));
    }
    let rows: String = rows.iter().map(|(name, value)| format!("  {name:<16}{value}\n")).collect();
    let caveat = match holders {
        Some(_) if *headers_differ == Some(true) => {
            &format!("The spare header differs, and may open for others: {FINISH_REKEY}.")
        }
        Some(_) => "The header is authentic. For the data, use `aegisx verify`.",
        None => "None of this is authenticated: use `aegisx verify`.",
    };
    format!("{}\n{rows}  {caveat}\n", job.name)
}

fn describe_owner(holder: &Holder) -> String {
    let yours = if holder.is_yours { " (yours)" } else { "" };
    match holder.owner {
        Some(owner) => format!(", {}{yours}", owner.in_full()),
        None if holder.is_yours => yours.into(),
        None => ", owner unknown".into(),
    }
}

pub(crate) fn describe_cost(cost: Argon2Cost) -> String {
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
    #[serde(skip_serializing_if = "Option::is_none")]
    headers_differ: Option<bool>,
    slots: Vec<SlotReport>,
}

#[derive(Serialize)]
struct SlotReport {
    number: usize,
    id: String,
    r#type: &'static str,
    #[serde(flatten)]
    cost: Option<CostReport>,
    #[serde(flatten)]
    ownership: Option<Ownership>,
}

#[derive(Serialize)]
struct CostReport {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

fn json_report(job: &Job, inspected: &Inspected) -> Report {
    let Inspected { header, armored, inspection, holders, headers_differ } = inspected;
    let cost = |Argon2Cost { memory_kib, passes, lanes }| CostReport { memory_kib, passes, lanes };
    let slot = |(number, slot): (usize, &Slot)| SlotReport {
        number,
        id: SlotId::of(slot).to_string(),
        r#type: type_name(slot),
        cost: slot.cost().map(cost),
        ownership: holders.as_ref().map(|holders| holders[number - 1].ownership()),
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
        authenticated: holders.is_some(),
        headers_differ: *headers_differ,
        slots: (1..).zip(header.slots()).map(slot).collect(),
    }
}
