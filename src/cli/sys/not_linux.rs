//! What stands in for the calls that only Linux has. All of them are optional.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

use super::Access;

pub(crate) fn create_unnamed(_folder: &Path, _access: Access) -> Option<File> {
    None
}

pub(crate) fn link_unnamed(_file: &File, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn reserve(_file: &File, _len: u64) {}

pub(crate) fn grow_pipe(_pipe: &File) {}

pub(crate) fn set_attribute(_file: &File, _name: &str, _value: Option<&[u8]>) {}

pub(crate) fn has_attribute(_file: &File, _name: &str, _value: &[u8]) -> bool {
    false
}

pub(crate) fn cpu_name() -> Option<String> {
    if cfg!(windows) {
        return std::env::var("PROCESSOR_IDENTIFIER").ok();
    }
    let name = if cfg!(target_os = "macos") { "machdep.cpu.brand_string" } else { "hw.model" };
    let output = Command::new("sysctl").args(["-n", name]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
