//! From names, lists and excludes to a plan of jobs, which never changes afterwards.
//!
//! ```text
//! Selection + Naming -> gather -> Inventory -> Plan of Jobs
//! ```

pub(crate) mod exclude;
mod filter;
mod gather;
mod inventory;
mod job;
pub(crate) mod jobs;
mod kept_times;
mod list;
pub(crate) mod naming;
mod neighbours;
mod plan;
mod request;
mod scope;
mod selection;
#[cfg(test)]
mod tests;
mod walk;
mod writable;

pub(crate) use self::filter::{CACHE_TAG, Contents, Filter};
pub(crate) use self::gather::VANISHED;
pub(crate) use self::inventory::{Folder, Found, Inventory, Origin, Tree};
pub(crate) use self::job::Job;
pub(crate) use self::kept_times::KeptTimes;
pub(crate) use self::list::NameList;
pub(crate) use self::naming::{Destination, Direction, Naming};
pub(crate) use self::neighbours::is_metadata_name;
pub(crate) use self::plan::Plan;
pub(crate) use self::request::{Purpose, Request};
pub(crate) use self::selection::Selection;
#[cfg(windows)]
pub(crate) use self::selection::wildcard_in;
pub(crate) use self::walk::list as list_folder;
pub(crate) use self::writable::WritableFolders;
