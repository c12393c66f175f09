//! Lists the members of an archive.

use anyhow::{Result, anyhow};

use super::member::{KEPT_CHANGING, Member, ReadFault, WAS_UNREADABLE, normalized};
use super::read::{ArchiveOptions, OpenArchive, with_archive};
use crate::report::names::show_bytes;
use crate::setup::Setup;

const PRINTED_AT_ONCE: usize = 32 << 10;

/// Prints the `line` of each wanted member that `unpack` would find. Damage is reported and counted.
pub(crate) fn list(
    archive: ArchiveOptions,
    setup: &Setup,
    line: impl Fn(&Member) -> String,
) -> Result<()> {
    let reporter = &setup.reporter;
    with_archive(
        archive,
        None,
        setup,
        |OpenArchive { name, mut members, mut wanted, shortfall, .. }| {
            shortfall.last().inspect(|summary| reporter.warn(summary));
            let report_damage =
                |error: anyhow::Error| reporter.error(&error.context(name.to_owned()));
            let mut text = String::new();
            let end = loop {
                let mut member = match members.next_metadata(&wanted, report_damage) {
                    Ok(Some(member)) => member,
                    end => break end,
                };
                if !wanted.takes(&normalized(&member.name)) {
                    continue;
                }
                match members.conclude(&mut member) {
                    Some(ReadFault::Replaced) => {}
                    Some(ReadFault::Lost) => {
                        reporter.error(&anyhow!(WAS_UNREADABLE).context(show_bytes(&member.name)));
                    }
                    _ => text += &line(&member),
                }
                if member.kept_changing {
                    reporter.warn(format_args!("{}: {KEPT_CHANGING}", show_bytes(&member.name)));
                }
                if text.len() >= PRINTED_AT_ONCE {
                    reporter.print(std::mem::take(&mut text))?;
                }
            };
            reporter.print(text)?;
            match end {
                Ok(_) => wanted.report_missing(reporter),
                Err(error) => report_damage(error),
            }
            Ok(())
        },
    )
}
