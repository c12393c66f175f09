//! What the user has said about outputs.

use crate::fs::staged::Durability;
use crate::select::Destination;

#[derive(Clone, Default)]
pub(crate) struct OutputRules {
    pub destination: Destination,
    /// `-f`: an output may replace any file.
    pub force: bool,
    /// `--update`: an output may replace a file that aegisx wrote.
    pub updates: bool,
    /// `--rm`
    pub removes_inputs: bool,
    /// `--preserve`: an output gets the time and the mode of its input.
    pub preserves: bool,
    /// `--dry-run`: the plan is printed, and nothing is changed.
    pub is_dry: bool,
    pub durability: Durability,
}
