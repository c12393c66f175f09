//! What must be undone if a signal ends the process, and the steps that a signal must not cut short.
//!
//! An unnamed output needs no cleaning up, so many runs never start the thread that does this.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard};

use crate::sys::{BlockedSignals, on_termination};

/// Each thread that postpones signals shares this lock. The thread that ends the process takes it
/// for itself.
static RUNNING: RwLock<()> = RwLock::new(());
static ACTIONS: Mutex<Actions> = Mutex::new(Actions { next_id: 0, pending: Vec::new() });

struct Actions {
    next_id: u64,
    pending: Vec<(u64, Box<dyn FnOnce() + Send>)>,
}

/// Cancels its action when dropped.
pub(crate) struct Registration(u64);

impl Drop for Registration {
    fn drop(&mut self) {
        actions().pending.retain(|(id, _)| *id != self.0);
    }
}

/// While it lives, no signal ends the process. If other threads run, [`watch`] must have been
/// called, or one of them would take the signal.
pub(crate) struct Postponement {
    _guards: Rc<Guards>,
}

/// The postponements of one thread share these. Taking the lock a second time would wait behind a
/// signal that waits for the first.
struct Guards {
    _running: RwLockReadGuard<'static, ()>,
    _blocked: BlockedSignals,
}

impl Postponement {
    /// Has `action` run if a signal ends the process. Only a postponement offers this, so that no
    /// signal comes between a step and the registration of its undoing.
    pub fn on_signal(&self, action: impl FnOnce() + Send + 'static) -> Registration {
        let mut actions = actions();
        actions.next_id += 1;
        let id = actions.next_id;
        actions.pending.push((id, Box::new(action)));
        Registration(id)
    }
}

/// Postponements may nest.
pub(crate) fn postpone_signals() -> Postponement {
    thread_local! {
        static SHARED: RefCell<Weak<Guards>> = const { RefCell::new(Weak::new()) };
    }
    let new_guards = || {
        let _blocked = BlockedSignals::on_this_thread();
        let _running = RUNNING.read().unwrap_or_else(PoisonError::into_inner);
        Rc::new(Guards { _running, _blocked })
    };
    SHARED.with_borrow_mut(|shared| {
        let guards = shared.upgrade().unwrap_or_else(new_guards);
        *shared = Rc::downgrade(&guards);
        Postponement { _guards: guards }
    })
}

/// Starts to catch signals. If no thread can be started for that, they keep their default effect.
pub(crate) fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let _ = on_termination(|| {
            let running = RUNNING.write().unwrap_or_else(PoisonError::into_inner);
            let mut actions = actions();
            actions.pending.drain(..).for_each(|(_, action)| action());
            (running, actions)
        });
    });
}

/// Runs a short step that no signal may cut in two.
pub(crate) fn atomically<T>(step: impl FnOnce(&Postponement) -> T) -> T {
    step(&postpone_signals())
}

fn actions() -> MutexGuard<'static, Actions> {
    ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}
