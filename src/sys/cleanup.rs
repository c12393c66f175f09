//! What must be undone if a signal ends the process.
//!
//! An unnamed output needs no cleaning up, so most runs never start the thread that does this.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::sys;

type Action = Box<dyn FnOnce() + Send>;

/// Holding this puts off the end of the process.
static PENDING: Mutex<Pending> = Mutex::new(Pending { next_id: 0, actions: Vec::new() });

pub(crate) struct Pending {
    next_id: u64,
    actions: Vec<(u64, Action)>,
}

/// Cancels its action when dropped.
pub(crate) struct Registration(u64);

impl Drop for Registration {
    fn drop(&mut self) {
        pending().actions.retain(|(id, _)| *id != self.0);
    }
}

impl Pending {
    pub fn on_signal(&mut self, action: impl FnOnce() + Send + 'static) -> Registration {
        self.next_id += 1;
        self.actions.push((self.next_id, Box::new(action)));
        Registration(self.next_id)
    }

    /// What a drop does, for a caller that holds the lock already.
    pub fn cancel(&mut self, registration: Registration) {
        let id = std::mem::ManuallyDrop::new(registration).0;
        self.actions.retain(|(other, _)| *other != id);
    }
}

/// Starts to catch signals. With no thread to be had, they keep their default effect.
pub(crate) fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let _ = sys::on_termination(|| {
            let mut pending = pending();
            pending.actions.drain(..).for_each(|(_, action)| action());
            pending
        });
    });
}

/// Runs a short step that no signal may cut in two. If other threads run, `watch` must have been
/// called, or one of them would take the signal.
pub(crate) fn atomically<T>(step: impl FnOnce(&mut Pending) -> T) -> T {
    sys::without_signals(|| step(&mut pending()))
}

fn pending() -> MutexGuard<'static, Pending> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}
