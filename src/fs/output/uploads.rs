//! Commits the outputs of a set that lie on a remote.

use anyhow::Result;

use super::outputs::Outputs;
use super::set::StaleFile;
use crate::remote::{self, Upload};

impl Outputs {
    /// The file comes before its companions. No old file is touched until all of them have arrived.
    pub(super) fn publish_uploads(
        &self,
        mut uploads: Vec<Upload>,
        stale: Vec<StaleFile>,
    ) -> Result<()> {
        uploads.iter_mut().try_for_each(Upload::complete_unseen)?;
        uploads.iter_mut().try_for_each(Upload::publish)?;
        for old in stale {
            remote::remove(&old.path)?;
            self.report_removal(&old);
        }
        Ok(())
    }
}
