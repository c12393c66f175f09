//! What a credential must do for a file to be encrypted to it.

use std::fmt::Debug;

use super::plugin::params::Labels;
use super::{PluginHost, Secret, Stretcher};
use crate::error::Result;
use crate::format::{Argon2Cost, SlotFormat, SlotType};

/// A credential that a file can be encrypted to.
pub(crate) trait Wrap: Debug + Send + Sync {
    fn slot_format(&self) -> SlotFormat;

    fn slot_type(&self) -> SlotType {
        self.slot_format().slot_type()
    }

    /// What tells it from others of its type, if that can be had without asking anyone.
    fn identity(&self) -> Option<&[u8]>;

    /// What the ids of its slots are derived from, so that whoever has the file key can tell whose
    /// they are. Without it they are random. It must be no secret: a key holder can test a guess.
    fn public_key(&self) -> Option<&[u8]> {
        None
    }

    /// Refuses, without asking anyone, if `wrap` is sure to fail.
    fn check(&self, _: &WrapContext) -> Result<()> {
        Ok(())
    }

    /// Returns the params and the secret of a new slot. It may ask the user.
    fn wrap(&self, context: &WrapContext) -> Result<Wrapped>;
}

/// The settings that a credential may need to make a slot.
pub(crate) struct WrapContext<'a> {
    pub cost: Argon2Cost,
    pub stretcher: &'a Stretcher,
    pub plugins: Option<&'a dyn PluginHost>,
}

/// The params of a new slot, and the secret that they stand for.
pub(crate) struct Wrapped {
    pub params: Vec<u8>,
    pub secret: Secret,
    /// The labels that a plugin named. Those of any other slot follow from its type.
    pub labels: Option<Labels>,
}

impl Wrapped {
    pub fn new(params: Vec<u8>, secret: Secret) -> Self {
        Self { params, secret, labels: None }
    }
}
