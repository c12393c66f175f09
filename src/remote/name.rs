//! Paths of the form `rclone:REMOTE:PATH`.

use std::path::{Path, PathBuf};

use crate::report::failure::Failure;
use crate::report::names::show;

const PREFIX: &str = "rclone:";

/// Whether a path that the user has given names something on a remote. A local file with such a
/// name is `./rclone:…`.
pub(crate) fn is_remote(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// The path as rclone spells it.
pub(super) fn for_rclone(path: &Path) -> Result<&str, Failure> {
    // Without a second colon, rclone would take the rest for a local path.
    let name = path.to_str().and_then(|text| text.strip_prefix(PREFIX));
    name.filter(|name| name.contains(':')).ok_or_else(|| {
        Failure::usage(format!("{}: a remote is named as rclone:REMOTE:PATH, in UTF-8", show(path)))
            .hint("for a local file of that name, put ./ in front")
    })
}

/// The path of `name` in a local or remote `folder`.
pub(crate) fn join(folder: &Path, name: &str) -> PathBuf {
    if !is_remote(folder) {
        return name.split('/').fold(folder.to_owned(), |path, part| path.join(part));
    }
    // On SFTP, `remote:/x` is another folder than `remote:x`.
    let text = folder.to_string_lossy();
    let slash = if text.ends_with('/') || text.len() == path_start(&text) { "" } else { "/" };
    format!("{text}{slash}{name}").into()
}

/// The last name of a remote path.
pub(crate) fn file_name(path: &Path) -> String {
    let text = path.to_string_lossy();
    text[name_start(&text)..].trim_end_matches('/').to_owned()
}

/// The folder that holds a remote file.
pub(crate) fn parent(path: &Path) -> PathBuf {
    let text = path.to_string_lossy();
    text[..name_start(&text)].into()
}

fn name_start(text: &str) -> usize {
    let after_slash = text.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1);
    after_slash.max(path_start(text))
}

/// Where PATH starts. REMOTE may be a connection string such as `:s3,endpoint='http://host':`.
fn path_start(text: &str) -> usize {
    let mut quote = None;
    for (at, character) in text.char_indices().skip(PREFIX.len() + 1) {
        match (quote, character) {
            (None, ':') => return at + 1,
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_split_and_joined_after_its_remote() {
        for (folder, name) in [
            ("rclone:s3:", "a:b"),
            ("rclone:sftp:/", "-x *"),
            ("rclone:s3:bucket/c:/", "x"),
            ("rclone::s3,endpoint='http://host:1':", "x"),
        ] {
            let path = join(Path::new(folder), name);
            assert_eq!(path.to_str().unwrap(), format!("{folder}{name}"));
            assert_eq!((parent(&path), file_name(&path)), (folder.into(), name.into()));
        }
        assert_eq!(join(Path::new("rclone:s3:c:"), "x").to_str(), Some("rclone:s3:c:/x"));
    }
}
