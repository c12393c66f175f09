//! `aegisx inspect`

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::slots::{OwnerJson, name_and_key, type_name};
use crate::cli::args::{Inspect, KnownOwners, Secrets, Speed};
use crate::cli::terminal::console::json_line;
use crate::companion::NamedCompanions;
use crate::convert::blame;
use crate::credentials::default_key::DefaultKey;
use crate::credentials::owners::{SlotId, SlotInfo};
use crate::credentials::{Credentials, RecipientList};
use crate::file::Completeness;
use crate::format::{Argon2Cost, Slot};
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::{count, size};
use crate::select::jobs::{self, Outcome};
use crate::select::{Job, Plan};
use crate::stored::damage::FINISH_REKEY;
use crate::stored::inspect::{InspectKeys, Inspected};
use crate::stored::{Opened, StoredFile};

pub(super) fn run(args: Inspect, reporter: &Reporter) -> Result<()> {
    let selection = args.inputs.into_selection();
    let plan = Plan::to_read(&selection, reporter)?;
    let keys = load_keys(args.secrets, args.owners, selection.reads_stdin(), reporter)?;
    let named = NamedCompanions::default();
    jobs::run_all(&plan.jobs, 1, reporter, |job, threads| {
        let inspected = Opened::of(job).and_then(|input| {
            let file = StoredFile::new(job, input.store(), &named, threads, reporter);
            file.inspect(keys.as_ref()).map_err(|error| blame(job, error))
        });
        let report = match (&inspected, args.json) {
            (Ok(inspected), true) => json_line(&json_report(job, inspected)),
            (Ok(inspected), false) => text_report(job, inspected),
            (Err(error), true) => json_line(
                &json!({ "file": job.json_name(), "complete": false, "error": failure::message(error) }),
            ),
            (Err(_), false) => String::new(),
        };
        Outcome { report, result: inspected.map(drop) }
    })
}

fn load_keys(
    secrets: Option<Secrets>,
    owners: Option<KnownOwners>,
    stdin_is_data: bool,
    reporter: &Reporter,
) -> Result<Option<InspectKeys>> {
    let options = match secrets {
        Some(secrets) => secrets.options_to_open()?,
        None if owners.is_none() => return Ok(None),
        None if DefaultKey::find().is_some() => Secrets::default().options_to_open()?,
        None => {
            let why = "the owners of slots show only to someone who can open the file";
            return Err(Failure::usage(why).hint("name your key file with -k").into());
        }
    };
    let setup = Speed::default().setup(options.kdf_limit, reporter)?;
    let own = Credentials::load(&options, stdin_is_data, reporter)?;
    let others =
        RecipientList::load_owners(&owners.unwrap_or_default().options(), stdin_is_data, reporter)?;
    Ok(Some(InspectKeys::new(&own, &others, &setup)))
}

fn text_report(job: &Job, inspected: &Inspected) -> String {
    let Inspected { header, is_armored, inspection, slots, headers_differ } = inspected;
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
            format!("version {}{}", header.version(), if *is_armored { ", armored" } else { "" }),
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
        let owner = slots.as_ref().map(|slots| describe_owner(&slots[number - 1]));
        let (kind, owner, id) =
            (type_name(slot.slot_type()), owner.unwrap_or_default(), SlotId::of(slot));
        let value = format!("{kind}{detail}{owner}, id {id}");
        rows.push((format!("slot {number}"), value));
    }
    let rows: String = rows.iter().map(|(name, value)| format!("  {name:<16}{value}\n")).collect();
    let caveat = match slots {
        Some(_) if *headers_differ == Some(true) => {
            &format!("The spare header differs, and may open for others: {FINISH_REKEY}.")
        }
        Some(_) => "The header is authentic. For the data, use `aegisx verify`.",
        None => "None of this is authenticated: use `aegisx verify`.",
    };
    format!("{}\n{rows}  {caveat}\n", job.name)
}

fn describe_owner(slot: &SlotInfo) -> String {
    let yours = if slot.is_yours { " (yours)" } else { "" };
    match &slot.owner {
        Some(owner) => format!(", {}{yours}", name_and_key(owner)),
        None if slot.is_yours => yours.into(),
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
struct FileJson {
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
    slots: Vec<SlotJson>,
}

#[derive(Serialize)]
struct SlotJson {
    number: usize,
    id: String,
    r#type: &'static str,
    #[serde(flatten)]
    cost: Option<CostJson>,
    #[serde(flatten)]
    owner: Option<OwnerJson>,
}

#[derive(Serialize)]
struct CostJson {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

fn json_report(job: &Job, inspected: &Inspected) -> FileJson {
    let Inspected { header, is_armored, inspection, slots, headers_differ } = inspected;
    let cost = |Argon2Cost { memory_kib, passes, lanes }| CostJson { memory_kib, passes, lanes };
    let slot = |(number, slot): (usize, &Slot)| SlotJson {
        number,
        id: SlotId::of(slot).to_string(),
        r#type: type_name(slot.slot_type()),
        cost: slot.cost().map(cost),
        owner: slots.as_ref().map(|slots| OwnerJson::of(&slots[number - 1])),
    };
    let (missing_bytes, extra_bytes) = match inspection.completeness {
        Completeness::Whole => (Some(0), 0),
        Completeness::CutShort(missing) => (missing, 0),
        Completeness::ExtraBytes(extra) => (Some(0), extra),
    };
    FileJson {
        file: job.json_name(),
        version: header.version(),
        cipher: header.cipher().to_string(),
        segment_size: header.segment_size(),
        plaintext_size: inspection.data_len,
        padded: header.is_padded(),
        armored: *is_armored,
        complete: inspection.completeness == Completeness::Whole,
        missing_bytes,
        extra_bytes,
        authenticated: slots.is_some(),
        headers_differ: *headers_differ,
        slots: (1..).zip(header.slots()).map(slot).collect(),
    }
}
