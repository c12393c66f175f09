//! Setuid, setgid and capabilities. They let a program act with rights that its user lacks, and anyone
//! who has the public key can make an archive. So they are restored only on request.

use anyhow::anyhow;

use crate::archive::member::{Attributes, CAPABILITIES, Kind, Member, shown};
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;
use crate::sys;

pub(super) const SETUID: u32 = 0o4000;
pub(super) const SETGID: u32 = 0o2000;

enum Policy {
    Restore,
    DropInSilence,
    /// Whoever is not root expects to own what they restore, and to grant nothing.
    DropWithWarning,
    /// Root may be restoring a system, which would not work without them.
    DropWithError,
}

pub(super) struct Privileges {
    policy: Policy,
    /// How many members have lost some.
    dropped: u64,
}

impl Privileges {
    pub fn new(same_permissions: Option<bool>) -> Self {
        let policy = match same_permissions {
            Some(true) => Policy::Restore,
            Some(false) => Policy::DropInSilence,
            None if sys::is_root() => Policy::DropWithError,
            None => Policy::DropWithWarning,
        };
        Self { policy, dropped: 0 }
    }

    /// Takes from `member` what it may not keep.
    pub fn filter(&mut self, member: &mut Member, reporter: &Reporter) {
        let bits = match member.kind {
            _ if matches!(self.policy, Policy::Restore) => return,
            // The mode and the attributes of a link are never applied.
            Kind::HardLink(_) | Kind::Symlink(_) => return,
            // On a folder, setgid only passes its group on to new files.
            Kind::Folder => SETUID,
            _ => SETUID | SETGID,
        };
        let lost = take(&mut member.attributes, bits);
        self.dropped += u64::from(!lost.is_empty());
        if !lost.is_empty() && matches!(self.policy, Policy::DropWithError) {
            // Unlike other errors these are never summed up, since each must be looked into.
            reporter.count_failure(FailureKind::Other);
            reporter.explain(&anyhow!("{}: dropped {}", shown(&member.name), lost.join(" and ")));
        }
    }

    pub fn sum_up(&self, archive: &str, reporter: &Reporter) {
        let members = count(self.dropped, "member");
        let summary = format!("{archive}: dropped setuid, setgid or capabilities from {members}");
        match self.policy {
            _ if self.dropped == 0 => {}
            Policy::Restore | Policy::DropInSilence => {}
            Policy::DropWithWarning => reporter.warn(summary),
            Policy::DropWithError => {
                let hint = "if you trust the archive, unpack it again with -f --same-permissions; \
                            --no-same-permissions drops them in silence";
                reporter.explain(&Failure::new(summary).hint(hint).into());
            }
        }
    }
}

/// Removes these `bits` of the mode and the capabilities, and returns the names of those that were there.
fn take(attributes: &mut Attributes, bits: u32) -> Vec<&'static str> {
    let lost = [
        (attributes.mode & bits & SETUID != 0, "setuid"),
        (attributes.mode & bits & SETGID != 0, "setgid"),
        (attributes.xattr(CAPABILITIES).is_some(), "capabilities"),
    ];
    attributes.mode &= !bits;
    attributes.xattrs.retain(|(name, _)| name != CAPABILITIES.as_bytes());
    lost.into_iter().filter_map(|(was_there, name)| was_there.then_some(name)).collect()
}
