//! `aegisx list`

use anyhow::Result;

use super::history;
use super::member_lines::{JsonMember, long_line};
use crate::archive;
use crate::archive::member::Member;
use crate::cli::args::List;
use crate::cli::terminal::console::json_line;
use crate::report::Reporter;
use crate::report::names::show_bytes;

pub(super) fn run(List { json, history, archive }: List, reporter: &Reporter) -> Result<()> {
    if history {
        return history::run(archive, json, reporter);
    }
    let line: fn(&Member) -> String = match (json, reporter.is_verbose()) {
        (true, _) => |member| json_line(&JsonMember::of(member)),
        (false, true) => long_line,
        (false, false) => |member| show_bytes(&member.name) + "\n",
    };
    let setup = archive.setup(reporter)?;
    archive::list(archive.into_options(reporter)?, &setup, line)
}
