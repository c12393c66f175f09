//! `encrypt --update` and `--delete`.

mod night;
mod prune;
mod update;

pub(crate) use self::night::{MirrorOptions, update};
