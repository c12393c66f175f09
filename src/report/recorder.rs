//! A [`Report`] for tests, which need no terminal.

use std::sync::{Arc, Mutex};

use zeroize::Zeroizing;

use super::{Level, NoAnswer, Progress, Report, Reporter};

/// It keeps all messages but details, and all results. Nobody answers its questions.
#[derive(Default)]
pub(crate) struct Recorder(Mutex<String>);

impl Recorder {
    pub fn new() -> (Arc<Self>, Reporter) {
        let recorder = Arc::new(Self::default());
        (recorder.clone(), Reporter::new(recorder))
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl Report for Recorder {
    fn shows(&self, level: Level) -> bool {
        level != Level::Detail
    }

    fn message(&self, _: Level, text: &str) {
        *self.0.lock().unwrap() += &format!("{text}\n");
    }

    fn result(&self, text: &str) -> anyhow::Result<()> {
        *self.0.lock().unwrap() += text;
        Ok(())
    }

    fn progress(&self, _: Progress) {}

    fn can_ask(&self) -> bool {
        false
    }

    fn ask(&self, _: &str, _: bool) -> Result<Zeroizing<Vec<u8>>, NoAnswer> {
        Err(NoAnswer::NoTerminal)
    }

    fn lend_terminal(&self, work: &mut dyn FnMut()) {
        work();
    }
}
