//! The old interface, until its last user has moved.

use super::{Job, Plan};
use crate::cli::args::Destination;
use crate::fs::identity::Identity;
use crate::fs::input::Input;
use crate::fs::output::Outputs;
use crate::fs::stamp::Stamp;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::select::{Selection, WritableFolders};

impl Job {
    pub fn unnamed(name: String, destination: &Destination) -> Self {
        Self::without_file(name, destination.place().target())
    }

    pub fn check_named(path: &std::path::Path) -> Result<(), Failure> {
        let mut selection = Selection::default();
        selection.maybe_passphrases = crate::cli::args::maybe_passphrases();
        selection.check_exists(path)
    }

    pub fn preserves(&self) -> bool {
        self.legacy.0
    }

    pub fn stamp_for(&self, input: Option<&Input>) -> Option<Stamp> {
        self.stamp_to_preserve(input).filter(|_| self.legacy.0)
    }
}

impl Plan {
    pub fn preserve(&mut self, is_asked: bool) {
        for job in self.jobs.iter_mut().filter(|_| is_asked) {
            job.legacy.0 = true;
            job.obstacle = job.check_preservable().err().map(Failure::of);
        }
    }

    pub fn unlock_folders(&self) -> WritableFolders {
        match self.jobs.iter().any(Job::preserves) {
            true => self.make_input_folders_writable(),
            false => WritableFolders::default(),
        }
    }

    pub fn outputs(
        &mut self,
        destination: &Destination,
        credential_files: &[Identity],
        reporter: &Reporter,
    ) -> Outputs {
        let mut outputs = Outputs::new(destination.sync.durability(), reporter);
        outputs.force = destination.force;
        outputs.preserves = self.jobs.iter().any(Job::preserves);
        outputs.protect(self.jobs.iter().map(|job| &job.identity), "an input");
        outputs.protect(credential_files, "a key or passphrase file");
        outputs
    }
}
