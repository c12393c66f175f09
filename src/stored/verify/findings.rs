//! What is learned about one file, besides whether it passes.

use crate::file::{Ignored, Loss, Salvaged};
use crate::parity::Scrub;
use crate::signature::Claim;

#[derive(Default)]
pub(crate) struct Findings {
    /// The data that is damaged.
    pub lost: Vec<Loss>,
    /// The bytes that salvage would make no use of.
    pub ignored: Vec<Ignored>,
    /// Whether parity can bring back all that is damaged. Nothing, if the file has no parity.
    pub repairable: Option<bool>,
    /// Only if all of the parity was read.
    pub scrub: Option<Scrub>,
    /// Who signed the file, if a signer is required and the file has passed.
    pub claim: Option<Claim>,
}

impl Findings {
    pub(super) fn add_survey(&mut self, survey: Salvaged) {
        (self.lost, self.ignored) = (survey.lost, survey.ignored);
    }
}
