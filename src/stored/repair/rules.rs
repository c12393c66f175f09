//! The rules of repair, as functions of what a scrub, the tags and the signature have shown.

use crate::file::Loss;
use crate::parity::Scrub;

/// What the tags say will still be lost after the repair. Nothing, if there is no key to check with.
pub(super) type LostByTags = Option<Vec<Loss>>;

/// How a file is repaired in place.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// There is nothing that its parity could mend.
    NoWrites,
    /// Only the damaged blocks are written, so a repair can be partial.
    Overwrite,
    /// A repaired copy takes its name.
    Replace,
    /// It could only be replaced, and the copy would lack bytes that salvage might use.
    LeaveAlone,
}

pub(super) fn method(scrub: &Scrub, is_writable: bool) -> Method {
    if !needs_writes(scrub) {
        Method::NoWrites
    } else if is_writable && !scrub.is_displaced {
        Method::Overwrite
    } else if scrub.is_repairable() && scrub.extra_len == 0 {
        Method::Replace
    } else {
        Method::LeaveAlone
    }
}

pub(super) fn needs_writes(scrub: &Scrub) -> bool {
    !scrub.damaged.is_empty() || scrub.framing_is_damaged
}

/// Whether every loss `after` a repair lies within a loss from `before` it. Both are in order.
pub(super) fn is_no_worse(after: &[Loss], before: &[Loss]) -> bool {
    let end = |loss: &Loss| loss.len.map_or(u64::MAX, |len| loss.offset.saturating_add(len));
    after.iter().all(|loss| {
        let earlier = &before[..before.partition_point(|old| old.offset <= loss.offset)];
        earlier.last().is_some_and(|old| end(old) >= end(loss))
    })
}

/// Whether a signature speaks against a repair. `is_as_signed` is about the repaired file if the
/// repair is complete. A partial repair can match no signature, so then it is about the file as it
/// is stored, which must not be changed if it matches.
pub(super) fn signature_objects(scrub: &Scrub, is_as_signed: bool) -> bool {
    !scrub.damaged.is_empty() && is_as_signed != scrub.is_repairable()
}

/// Whether a file is whole, given a scrub of it as it is now.
pub(super) fn is_whole(scrub: &Scrub, lost: &LostByTags) -> bool {
    match lost {
        // The tags vouch for whatever the parity could not check.
        Some(lost) => lost.is_empty() && !scrub.disagrees(),
        None => scrub.is_sound(),
    }
}

/// The data that a repair has left damaged: by the tags if they show any, and else by the parity.
pub(super) fn still_lost<'a>(scrub: &'a Scrub, lost: &'a LostByTags) -> &'a [Loss] {
    match lost {
        Some(lost) if !lost.is_empty() => lost,
        _ if scrub.beyond_repair.is_empty() && scrub.unchecked_len == 0 => &scrub.damaged,
        _ => &scrub.beyond_repair,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(offset: u64, len: u64) -> Loss {
        Loss { offset, len: Some(len) }
    }

    fn scrub(change: impl FnOnce(&mut Scrub)) -> Scrub {
        let mut scrub = Scrub::default();
        change(&mut scrub);
        scrub
    }

    fn damaged(change: impl FnOnce(&mut Scrub)) -> Scrub {
        scrub(|scrub| {
            scrub.damaged = vec![loss(0, 10), loss(50, 10)];
            change(scrub);
        })
    }

    fn beyond_repair() -> Scrub {
        damaged(|scrub| scrub.beyond_repair = vec![loss(50, 10)])
    }

    #[test]
    fn a_file_is_replaced_only_by_a_copy_that_holds_all_of_it() {
        use Method::*;
        let methods = |scrub: Scrub| [true, false].map(|is_writable| method(&scrub, is_writable));
        assert_eq!(methods(scrub(|it| it.extra_len = 1)), [NoWrites, NoWrites]);
        assert_eq!(methods(scrub(|it| it.framing_is_damaged = true)), [Overwrite, Replace]);
        assert_eq!(methods(damaged(|_| {})), [Overwrite, Replace]);
        assert_eq!(methods(damaged(|it| it.extra_len = 1)), [Overwrite, LeaveAlone]);
        assert_eq!(methods(damaged(|it| it.unchecked_len = 1)), [Overwrite, LeaveAlone]);
        assert_eq!(methods(beyond_repair()), [Overwrite, LeaveAlone]);
    }

    #[test]
    fn bytes_that_have_moved_are_never_written_over() {
        let mut scrub = damaged(|it| it.is_displaced = true);
        assert_eq!(method(&scrub, true), Method::Replace);
        scrub.beyond_repair = vec![loss(50, 10)];
        assert_eq!(method(&scrub, true), Method::LeaveAlone);
    }

    #[test]
    fn a_repair_may_lose_only_what_was_lost_already() {
        let before = [loss(10, 10), Loss { offset: 50, len: None }];
        for after in [&[][..], &before, &[loss(12, 8), loss(90, 5)]] {
            assert!(is_no_worse(after, &before), "{after:?}");
        }
        for after in [loss(9, 2), loss(19, 2), loss(30, 1), Loss { offset: 10, len: None }] {
            assert!(!is_no_worse(&[after], &before), "{after:?}");
        }
        assert!(!is_no_worse(&[loss(0, 1)], &[]));
    }

    #[test]
    fn a_signature_stops_a_repair_that_leads_away_from_what_was_signed() {
        let objections = |scrub: Scrub| [true, false].map(|it| signature_objects(&scrub, it));
        assert_eq!(objections(damaged(|_| {})), [false, true]);
        assert_eq!(objections(beyond_repair()), [true, false]);
        // Mending a header changes nothing that was signed.
        assert_eq!(objections(scrub(|it| it.framing_is_damaged = true)), [false, false]);
    }

    #[test]
    fn only_the_tags_vouch_for_what_parity_cannot_check() {
        let unchecked = scrub(|it| it.unchecked_len = 1);
        assert!(!is_whole(&unchecked, &None) && is_whole(&unchecked, &Some(Vec::new())));
        assert!(!is_whole(&Scrub::default(), &Some(vec![loss(0, 1)])));
        assert!(!is_whole(&damaged(|_| {}), &Some(Vec::new())));
    }

    #[test]
    fn what_is_left_is_told_by_the_tags_if_they_show_any_loss() {
        let (scrub, by_tags) = (beyond_repair(), Some(vec![loss(52, 1)]));
        assert_eq!(still_lost(&scrub, &by_tags), [loss(52, 1)]);
        assert_eq!(still_lost(&scrub, &None), [loss(50, 10)]);
        assert_eq!(still_lost(&damaged(|_| {}), &None).len(), 2);
    }
}
