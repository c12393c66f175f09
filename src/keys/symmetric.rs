//! Symmetric keys as credentials. The key is the slot's secret.

use super::{Secret, Trial, Unwrap, Wrap, WrapContext, Wrapped};
use crate::error::Result;
use crate::format::{SlotFormat, SlotType};

#[derive(Debug)]
pub(super) struct Symmetric(pub Secret);

impl Wrap for Symmetric {
    fn slot_format(&self) -> SlotFormat {
        SlotFormat::Symmetric
    }

    fn identity(&self) -> Option<&[u8]> {
        Some(self.0.bytes())
    }

    fn wrap(&self, _: &WrapContext) -> Result<Wrapped> {
        Ok(Wrapped::new(Vec::new(), self.0.clone()))
    }
}

impl Unwrap for Symmetric {
    fn may_open(&self, kind: SlotType) -> bool {
        kind == SlotType::Symmetric
    }

    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        trial.try_slots(|_| Ok(Some(self.0.clone()))).map(drop)
    }
}
