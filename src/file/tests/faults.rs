//! Fails, interrupts or shortens the nth read or write, for every n.
//!
//! In test builds the segment cipher panics if it is asked to seal a segment twice.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicIsize, Ordering};

use crate::file::fixtures::*;
use crate::payload::{Framer, PARALLEL_FROM};
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Fail,
    Interrupt,
    Shorten,
}

/// Strikes once, at the nth call that it sees.
struct Injector {
    fault: Fault,
    countdown: AtomicIsize,
}

impl Injector {
    fn allow(&self, len: usize) -> io::Result<usize> {
        match (self.countdown.fetch_sub(1, Ordering::Relaxed), self.fault) {
            (0, Fault::Fail) => Err(io::Error::other("injected")),
            (0, Fault::Interrupt) => Err(io::ErrorKind::Interrupted.into()),
            (0, Fault::Shorten) => Ok(len.div_ceil(3)),
            _ => Ok(len),
        }
    }
}

struct Faulty<'a, T>(T, &'a Injector);

impl Storage for Faulty<'_, &Vec<u8>> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.1.allow(buffer.len())?;
        self.0.read_at(&mut buffer[..len], offset)
    }
}

impl Read for Faulty<'_, &[u8]> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.1.allow(buffer.len())?;
        self.0.read(&mut buffer[..len])
    }
}

impl Write for Faulty<'_, &mut Vec<u8>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[io::IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[io::IoSlice]) -> io::Result<usize> {
        let start = self.0.len();
        let len = self.1.allow(slices.iter().map(|slice| slice.len()).sum())?;
        slices.iter().for_each(|slice| self.0.extend_from_slice(slice));
        self.0.truncate(start + len);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `work` on `input` with each fault at each call, and hands `check` what it wrote.
fn at_every_call(
    input: &Vec<u8>,
    work: impl Fn(Source, &mut (dyn Sink + Send)) -> Result<()>,
    check: impl Fn(&Vec<u8>, bool),
) {
    for fault in [Fault::Fail, Fault::Interrupt, Fault::Shorten] {
        for from_file in [true, false] {
            for n in 0.. {
                let injector = Injector { fault, countdown: n.into() };
                let storage = Faulty(input, &injector);
                let stream = Faulty(&input[..], &injector);
                let source = if from_file {
                    Source::storage(&storage).unwrap()
                } else {
                    Source::reader(stream)
                };
                let mut output = Vec::new();
                let result = work(source, &mut Faulty(&mut output, &injector));
                if injector.countdown.load(Ordering::Relaxed) >= 0 {
                    assert!(n > 10, "too few calls to mean anything");
                    break;
                }
                assert_eq!(result.is_err(), fault == Fault::Fail, "{fault:?} at call {n}");
                assert!(matches!(result, Ok(()) | Err(Error::Read(_) | Error::Write(_))));
                check(&output, result.is_ok());
            }
        }
    }
}

const LEN: usize = PARALLEL_FROM as usize + (1 << 20) + 77;

#[test]
fn encryption_fails_cleanly_or_not_at_all() {
    let data = data(LEN);
    at_every_call(
        &data,
        |source, sink| encryptor().threads(3).new_file()?.encrypt(source, sink, drop).map(drop),
        |file, succeeded| {
            let (output, result) = decrypted(Source::storage(file).unwrap(), 1);
            assert_eq!(result.is_ok(), succeeded);
            assert!(data.starts_with(&output) && (!succeeded || output.len() == LEN));
        },
    );
}

#[test]
fn decryption_fails_cleanly_or_not_at_all() {
    let data = data(LEN);
    at_every_call(
        &encrypted(&data, None, true),
        |source, sink| unlocked(source, 3)?.decrypt(sink, drop).map(drop),
        |output, succeeded| assert!(data.starts_with(output) && (output.len() == LEN) == succeeded),
    );
}

#[test]
#[should_panic = "sealed twice"]
fn the_watch_on_nonces_bites() {
    let (cipher, _) = Framer::new(new_file(false), false);
    cipher.seal(7, &mut [0; S]);
    cipher.seal(7, &mut [1; S]);
}
