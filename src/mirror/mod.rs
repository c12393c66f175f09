//! `encrypt --update` and `--delete`: one encrypted file for each file of a tree, night after night.
//!
//! A mirror keeps two things. The host's [local state](crate::state) says which inputs are stored
//! already, and may be lost. The [record](crate::mirror_record) in the mirror says which files are this mirror's own to
//! replace and to delete.
//!
//! | step of a night | file |
//! | --- | --- |
//! | Hold the destination, and read the state and the record | `mirror.rs`, `owners.rs` |
//! | Compare each input with its state, and look at what its output would replace | `survey.rs`, `output.rs` |
//! | Take over the files of a mirror that has no record | `adopt.rs` |
//! | Refuse a mirror that has vanished, or a secret that does not open it | `checks.rs` |
//! | Claim the new outputs in the record, and write them | `store.rs` |
//! | Find what has no input left, ask the guards, and delete | `leftovers.rs`, `guards.rs`, `delete.rs` |

mod adopt;
mod checks;
mod delete;
mod guards;
mod leftovers;
#[expect(clippy::module_inception, reason = "it defines the type of that name")]
mod mirror;
mod night;
mod on_disk;
mod output;
mod owners;
mod store;
mod successors;
mod survey;

pub(crate) use self::night::{MirrorOptions, update};
