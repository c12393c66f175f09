//! `encrypt --update` and `--delete`.

pub(crate) mod prune;
pub(crate) mod update;
