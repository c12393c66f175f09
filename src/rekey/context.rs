//! What the planning of each file draws on.

use super::keys::RekeyKeys;
use super::links::HardLinks;
use super::request::Request;
use super::survey::Survey;
use crate::stored::rekey::Resigner;

/// Plans the files of one run. `plan.rs` has its entry point.
pub(super) struct Planner<'a> {
    pub request: Request,
    pub keys: &'a RekeyKeys,
    pub survey: Survey<'a>,
    pub links: HardLinks<'a>,
    pub resigner: Option<Resigner>,
    pub is_dry_run: bool,
}
