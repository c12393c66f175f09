//! Asks for a passphrase, or a plugin's answer, on the terminal, whatever stdin and stdout are.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use zeroize::Zeroizing;

use crate::keys::Passphrase;
use crate::report::NoAnswer;
use crate::sys::{self, cleanup};

/// Asks for a line, which may be empty. A secret is not shown as it is typed.
pub(super) fn ask(prompt: &str, is_secret: bool) -> Result<Zeroizing<Vec<u8>>, NoAnswer> {
    let terminal = Terminal::open().map_err(|_| NoAnswer::NoTerminal)?;
    let line = if is_secret { terminal.read_hidden(prompt) } else { terminal.read_shown(prompt) };
    line.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => NoAnswer::EndOfInput,
        _ => NoAnswer::Failed(error),
    })
}

/// Writes a line to the terminal.
pub(crate) fn tell(line: &str) -> io::Result<()> {
    (&Terminal::open()?.0.file).write_all(format!("{line}\n").as_bytes())
}

pub(crate) fn is_possible() -> bool {
    sys::Terminal::open().is_ok()
}

/// Files that are opened side by side may each have a question.
static TURN: Mutex<()> = Mutex::new(());
static HAS_ASKED: AtomicBool = AtomicBool::new(false);

/// After a failure: if lines were pasted at a prompt by mistake, the shell must not run the rest.
pub(crate) fn discard_rest_of_paste() {
    #[cfg(unix)]
    if HAS_ASKED.load(Ordering::Relaxed)
        && let Ok(terminal) = sys::Terminal::open()
        && terminal.hide_input().is_ok()
    {
        let mut keys = Zeroizing::new([0; 4096]);
        while sys::wait_readable(&terminal.file, crate::stored::paste::PAUSE)
            && (&terminal.file).read(&mut *keys).is_ok_and(|count| count > 0)
        {}
        terminal.restore();
    }
}

/// Backspace, Enter, Ctrl-D, Ctrl-U, Ctrl-W and the escape that starts an arrow key.
const EDITING_KEYS: &[u8] = b"\x08\x7f\r\n\x04\x15\x17\x1b";

struct Terminal(Arc<sys::Terminal>, #[expect(dead_code)] MutexGuard<'static, ()>);

impl Terminal {
    fn open() -> io::Result<Self> {
        // First, or the settings of another's prompt would be taken for the ones to restore.
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Self(Arc::new(sys::Terminal::open()?), turn))
    }

    fn read_shown(self, prompt: &str) -> io::Result<Zeroizing<Vec<u8>>> {
        (&self.0.file).write_all(prompt.as_bytes())?;
        let mut line = Vec::new();
        let mut keys = BufReader::new((&self.0.file).take(Passphrase::MAX_SOURCE_LEN as u64));
        keys.read_until(b'\n', &mut line)?;
        let line = line.strip_suffix(b"\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Zeroizing::new(line.strip_suffix(b"\r").unwrap_or(line).into()))
    }

    fn read_hidden(self, prompt: &str) -> io::Result<Zeroizing<Vec<u8>>> {
        cleanup::watch();
        HAS_ASKED.store(true, Ordering::Relaxed);
        let terminal = Arc::clone(&self.0);
        // Echo goes off before the prompt shows, so that nothing typed after it is seen.
        let (hidden, _registration) = cleanup::atomically(|pending| {
            (self.0.hide_input(), pending.on_signal(move || end_line(&terminal)))
        });
        let keys =
            Rc::new(RefCell::new(Zeroizing::new(Vec::with_capacity(Passphrase::MAX_SOURCE_LEN))));
        let line =
            hidden.and_then(|()| (&self.0.file).write_all(prompt.as_bytes())).and_then(|()| {
                let input = Recorded { terminal: Arc::clone(&self.0), keys: Rc::clone(&keys) };
                rpassword::read_password_with_config(
                    rpassword::ConfigBuilder::new().input_reader(input).output_discard().build(),
                )
            });
        end_line(&self.0);
        let line = Zeroizing::new(line?);

        // rpassword drops what no passphrase may hold. Every other source refuses it, so this
        // one must too, or the same keys would mean another passphrase here.
        let mut keys = keys.borrow_mut();
        keys.retain(|key| !EDITING_KEYS.contains(key));
        let is_plain = str::from_utf8(&keys).is_ok_and(|text| !text.contains(char::is_control));
        Ok(Zeroizing::new(if is_plain { line.as_bytes() } else { &keys }.into()))
    }
}

fn end_line(terminal: &sys::Terminal) {
    terminal.restore();
    let _ = (&terminal.file).write_all(b"\n");
}

struct Recorded {
    terminal: Arc<sys::Terminal>,
    keys: Rc<RefCell<Zeroizing<Vec<u8>>>>,
}

impl Read for Recorded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&self.terminal.file).read(buffer)?;
        let mut keys = self.keys.borrow_mut();
        // rpassword would take half a passphrase for a whole one.
        if count == 0 {
            return Err(io::Error::other("it hung up"));
        }
        if keys.len() + count > Passphrase::MAX_SOURCE_LEN {
            return Err(io::Error::other("far more was typed than a passphrase holds"));
        }
        keys.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}
