//! What a command asks of the planner.

use std::path::Path;

use anyhow::Result;

use super::naming::{Destination, Naming};
use super::selection::Selection;
use crate::companion::Kind;
use crate::report::Reporter;
use crate::report::failure::Failure;

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub selection: &'a Selection,
    pub naming: &'a Naming,
    pub purpose: Purpose,
    /// A recursive `encrypt` in place skips the `.aegisx` files. It skips these kinds of their
    /// companions too, since it would otherwise remove them, or make companions of companions.
    pub skipped_companions: &'a [Kind],
    pub reporter: &'a Reporter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The inputs get no outputs.
    Read,
    Convert,
    /// As `Convert`, for a run that removes its inputs.
    Move,
    /// As `Convert`, for a run that expects to meet its earlier outputs.
    Update,
}

impl Request<'_> {
    pub fn output_folder(&self) -> Option<&Path> {
        self.naming.destination.folder()
    }

    /// Whether each output is named after its input.
    pub fn derives_names(&self) -> bool {
        self.purpose != Purpose::Read && !matches!(self.naming.destination, Destination::File(_))
    }

    /// Refuses flags that do not fit together.
    pub fn check(&self) -> Result<(), Failure> {
        let Self { selection, naming, purpose, .. } = self;
        if *purpose == Purpose::Update && selection.reads_stdin() {
            return Err(Failure::usage("--update needs files, and stdin is none"));
        }
        match naming.destination {
            Destination::File(_) if selection.may_be_many() => {
                Err(Failure::usage("-o takes the output of one file")
                    .hint("use --output-dir for several"))
            }
            Destination::Folder(_) if selection.reads_stdin() => {
                Err(Failure::usage("stdin has no name to use in --output-dir")
                    .hint("name the output with -o"))
            }
            _ if *purpose == Purpose::Move && selection.reads_stdin() => {
                Err(Failure::usage("--rm needs a file to remove, and stdin is none"))
            }
            _ if selection.uses_of_stdin() > 1 => {
                Err(Failure::usage("stdin can be read only once"))
            }
            _ => Ok(()),
        }
    }
}
