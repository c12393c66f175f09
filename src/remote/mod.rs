//! Files on rclone's remotes. aegisx runs the user's `rclone`, and has no network code of its own.
//!
//! A remote file or folder is named by a path of the form `rclone:REMOTE:PATH`, so that it can be
//! given wherever a local one can.

mod download;
mod listing;
mod name;
mod rclone;
mod upload;

pub(crate) use self::download::RemoteFile;
pub(crate) use self::listing::{Found, list, look_up, remove, remove_empty_folder};
pub(crate) use self::name::{file_name, is_remote, join, parent};
pub(crate) use self::rclone::hide_variables;
pub(crate) use self::upload::{Collision, Upload};
