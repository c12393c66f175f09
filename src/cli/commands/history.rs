//! `aegisx list --history`

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use super::member_lines::{JsonMember, long_line};
use crate::backup::{self, Night, format_time};
use crate::cli::args::Archive;
use crate::cli::terminal::console::json_line;
use crate::report::Reporter;

pub(super) fn run(archive: Archive, json: bool, reporter: &Reporter) -> Result<()> {
    let catalog = backup::history(&archive.path, archive.at, reporter)?;
    if archive.members.is_empty() {
        let line = |night| if json { json_line(&JsonNight::of(night)) } else { text_of(night) };
        return reporter.print(catalog.nights.iter().map(line).collect::<String>());
    }
    let setup = archive.setup(reporter)?;
    backup::versions(&catalog, &archive.into_options_for(None)?, &setup, |night, member| {
        if !json {
            return reporter.print(format_args!("{}  {}", start_of_line(night), long_line(member)));
        }
        // The size is that of the member.
        let mut line = serde_json::to_value(JsonNight::of(night))?;
        if let (Some(line), serde_json::Value::Object(member)) =
            (line.as_object_mut(), serde_json::to_value(JsonMember::of(member))?)
        {
            line.extend(member);
        }
        reporter.print(json_line(&line))
    })
}

fn start_of_line(night: &Night) -> String {
    format!("{:5}  {}", night.name.number, format_time(night.name.time))
}

fn text_of(night: &Night) -> String {
    let kind = if night.name.is_full { "full" } else { "incremental" };
    let incomplete = if night.name.is_complete { "" } else { "  incomplete" };
    format!(
        "{}  {kind:11} {:>11}{incomplete}\n",
        start_of_line(night),
        HumanBytes(night.size).to_string()
    )
}

#[derive(Serialize)]
pub(super) struct JsonNight {
    number: u64,
    time: String,
    file: String,
    full: bool,
    size: u64,
    complete: bool,
}

impl JsonNight {
    pub fn of(Night { name, path, size, .. }: &Night) -> Self {
        Self {
            number: name.number,
            time: format_time(name.time),
            file: path.to_string_lossy().into_owned(),
            full: name.is_full,
            size: *size,
            complete: name.is_complete,
        }
    }
}
