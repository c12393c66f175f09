//! The order of the sections in `--help`.

use clap::Command;

use super::cipher::SPEED;
use super::credentials::KDF;

pub(super) trait TuningLast {
    /// Moves the flags that few people need to the end of the help.
    fn tuning_last(self) -> Self;
}

impl TuningLast for Command {
    fn tuning_last(self) -> Self {
        let under = |heading| {
            let flags =
                self.get_arguments().filter(move |it| it.get_help_heading() == Some(heading));
            flags.map(|flag| flag.get_id().clone())
        };
        let tuning: Vec<_> = under(SPEED).chain(under(KDF)).collect();
        // clap orders the sections by their first flags, and `mut_arg` puts its flag last.
        tuning.into_iter().fold(self, |command, id| command.mut_arg(id, |flag| flag))
    }
}
