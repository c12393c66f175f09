//! The calls that only Linux has. `not_linux.rs` stands in for them elsewhere.

mod accounts;
mod acl;
mod direct;
mod files;
mod syncs;
mod writers;

pub(crate) use self::accounts::*;
pub(crate) use self::acl::*;
pub(crate) use self::direct::*;
pub(crate) use self::files::*;
pub(crate) use self::syncs::*;
pub(crate) use self::writers::has_writer;
