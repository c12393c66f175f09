//! Armor that is pasted into the terminal.

use std::io::{self, Cursor, IsTerminal, Read};
use std::time::Duration;

use crate::error::Error;
use crate::fs::input::Input;
use crate::io::Source;
use crate::report::Reporter;
use crate::sys::{self, Blocking};

const END_LINE: &[u8] = b"END AEGISX ENCRYPTED FILE";
const MAX_LEN: usize = 64 << 20;
/// A paste is over when nothing more has come for this long.
pub(crate) const PAUSE: Duration = Duration::from_millis(100);

/// The encrypted file in `input`. A terminal is read to the END line before anything else happens:
/// a prompt would take the rest of a paste for passphrases, and a failure would leave it to the shell.
pub(super) fn encrypted_source<'a>(
    input: &'a Input,
    reporter: &Reporter,
) -> crate::error::Result<Source<'a>> {
    if input.storage().is_some() || !input.file.is_terminal() {
        return input.source();
    }
    reporter.note("no file is named; paste the armor with its END line, and press Enter");
    let (mut text, mut line) = (Vec::new(), [0; 4096]);
    let (mut has_ended, mut is_too_long) = (false, false);
    // Windows cannot tell whether a whole line waits.
    while !has_ended || cfg!(unix) && sys::wait_readable(&input.file, PAUSE) {
        let count = match Blocking(&input.file).read(&mut line) {
            Ok(0) => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count.map_err(Error::Read)?,
        };
        if text.len() > MAX_LEN {
            text.drain(..MAX_LEN - END_LINE.len());
            is_too_long = true;
        }
        let unsearched = text.len().saturating_sub(END_LINE.len());
        text.extend_from_slice(&line[..count]);
        has_ended |= memchr::memmem::find(&text[unsearched..], END_LINE).is_some();
    }
    match is_too_long {
        true => Err(Error::OverLimit("a paste holds at most 64 MiB; save it in a file")),
        false => Ok(Source::reader(Cursor::new(text))),
    }
}
