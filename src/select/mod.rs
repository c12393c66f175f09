//! From names, lists and excludes to a plan of jobs, and how those run side by side.

pub(crate) mod exclude;
pub(crate) mod folders;
pub(crate) mod jobs;
pub(crate) mod list;
pub(crate) mod plan;
pub(crate) mod walk;
