//! Which members a reader is after.

/// Bytes with which the normalized name of a wanted member may start.
pub(crate) struct Prefix {
    pub bytes: Vec<u8>,
    /// Whether only the member of just this name is meant, and those under it.
    pub is_whole_name: bool,
}

pub(crate) trait Selection {
    /// Every wanted name has one of these prefixes. `None` means that the whole archive is to be
    /// read, and so checked against its index.
    fn prefixes(&self) -> Option<Vec<Prefix>>;

    /// Whether the member of this normalized name is wanted.
    fn wants(&self, name: &[u8]) -> bool;

    /// Whether the metadata of this folder is wanted, because a wanted member may lie in it.
    fn wants_folder(&self, _name: &[u8]) -> bool {
        false
    }
}

pub(crate) struct Everything;

impl Selection for Everything {
    fn prefixes(&self) -> Option<Vec<Prefix>> {
        None
    }

    fn wants(&self, _name: &[u8]) -> bool {
        true
    }
}

/// The members that have just these normalized names, which must be sorted.
pub(crate) struct Names(pub Vec<Vec<u8>>);

impl Selection for Names {
    fn prefixes(&self) -> Option<Vec<Prefix>> {
        Some(
            self.0.iter().map(|name| Prefix { bytes: name.clone(), is_whole_name: true }).collect(),
        )
    }

    fn wants(&self, name: &[u8]) -> bool {
        self.0.binary_search_by(|other| other[..].cmp(name)).is_ok()
    }
}
