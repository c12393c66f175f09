//! Finds, for every slot of a file, the credential with which that slot can be made anew.

use anyhow::Result;

use crate::credentials::owners::{KnownKeys, SlotInfo};
use crate::credentials::{Credentials, RecipientList, is_plugin};
use crate::encryptor::Encryptor;
use crate::file::UnlockedFile;
use crate::format::{Argon2Cost, SlotType};
use crate::keys::{Passphrase, PassphraseSource, SecretKey};
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::setup::Setup;

/// An encryptor for exactly those who can open `file` now. `team` has the other people's public keys.
pub(super) fn encryptor_for_same_people(
    file: &mut UnlockedFile,
    own: &Credentials,
    team: &RecipientList,
    setup: &Setup,
) -> Result<Encryptor> {
    let keys = keys_for(file, own)?;
    let slots = KnownKeys::new(own, None, &[team], setup.decryptor()).identify(file)?;
    let mut encryptor = own.with_plugins(setup.encryptor(Argon2Cost::default()));
    let owners = slots.iter().flat_map(|slot| &slot.owner);
    encryptor = owners.fold(encryptor, |encryptor, owner| encryptor.recipient(&owner.recipient));
    let mut missing: Vec<_> = slots.iter().filter(|slot| slot.owner.is_none()).collect();

    for key in keys.iter().filter(|key| key.recipient().is_none()) {
        if missing.iter().all(|slot| slot.is_passphrase()) {
            break;
        }
        let opened = file.slots_opened_by(&own.decryptor_of_key(key, setup.decryptor()))?;
        let replaced = missing.iter().filter(|slot| opened[slot.position]).count();
        // An identity that opens several slots may be opening those of other people.
        if replaced == 1 || (replaced > 1 && !is_plugin(key)) {
            missing.retain(|slot| !opened[slot.position]);
            encryptor = encryptor.key(key);
        }
    }

    // Nobody should type a passphrase only to be refused for another reason.
    if missing.iter().all(|slot| slot.is_passphrase())
        && !missing.is_empty()
        && let Some((passphrase, opened)) = find_passphrase(file, own, setup)?
    {
        missing.retain(|slot| !opened[slot.position]);
        let costs = file.header().slots().iter().zip(opened).filter(|(_, opens)| *opens);
        let cost = costs.filter_map(|(slot, _)| slot.cost()).next_back().unwrap_or_default();
        encryptor = encryptor.passphrase(&passphrase).kdf_cost(cost);
    }

    if !missing.is_empty() {
        return Err(refusal(&missing, own, team).into());
    }
    warn_of_outsiders(&slots, team, setup);
    Ok(encryptor)
}

/// The user's secret keys. Protected ones are opened only if the file has a slot for some key.
fn keys_for(file: &UnlockedFile, own: &Credentials) -> Result<Vec<SecretKey>> {
    let has_key_slot = file.header().slots().iter().any(|slot| slot.cost().is_none());
    if has_key_slot { own.secret_keys() } else { Ok(Vec::new()) }
}

/// The user's passphrase if it opens a slot, and for each slot whether it does. This may prompt.
fn find_passphrase(
    file: &mut UnlockedFile,
    own: &Credentials,
    setup: &Setup,
) -> Result<Option<(Passphrase, Vec<bool>)>> {
    let Some(source) = &own.passphrase else { return Ok(None) };
    let mut found = None;
    source.offer(&mut |passphrase| {
        let opened = file.slots_opened_by(&setup.decryptor().passphrase(passphrase))?;
        found = opened.contains(&true).then(|| (passphrase.clone(), opened));
        Ok(found.is_some())
    })?;
    Ok(found)
}

fn refusal(missing: &[&SlotInfo], own: &Credentials, team: &RecipientList) -> Failure {
    let has = |kind| missing.iter().any(|slot| slot.slot_type == Some(kind));
    let has_public = missing.iter().any(|slot| slot.is_public());
    let hints = [
        (
            has_public && team.keys.is_empty(),
            "give the team's public keys with -R FILE, or your own key with -k",
        ),
        (
            has_public && !team.keys.is_empty(),
            "the list lacks someone who has a slot: add their key, or first leave just the list with `aegisx rekey --only --new-recipients-file FILE`",
        ),
        (has(SlotType::Symmetric), "give each symmetric key with -k"),
        (has(SlotType::Passphrase) && own.passphrase.is_none(), "add -p to type its passphrase"),
        (
            missing.iter().all(|slot| slot.is_passphrase()) && own.passphrase.is_some(),
            "the passphrase that you gave does not open it, and edit takes only one; `aegisx rekey --remove-slot` removes another",
        ),
    ];
    let hints: Vec<_> = hints.iter().filter(|(applies, _)| *applies).map(|it| it.1).collect();
    let numbers: Vec<_> = missing.iter().map(|slot| (slot.position + 1).to_string()).collect();
    let noun = if missing.len() == 1 { "slot" } else { "slots" };
    let numbers = numbers.join(", ");
    Failure::new(format!("not edited, because saving would lock out whoever has {noun} {numbers}"))
        .hint(hints.join("; "))
}

/// An edit lets nobody in, so a newcomer on the list still cannot open the file.
fn warn_of_outsiders(slots: &[SlotInfo], team: &RecipientList, setup: &Setup) {
    let has_slot = |key| slots.iter().any(|slot| slot.is_owned_by(key));
    let outsiders: Vec<_> = team.keys.iter().filter(|key| !has_slot(key)).collect();
    let names: Option<Vec<_>> = outsiders.iter().map(|key| team.names.get(key).map(show)).collect();
    if !outsiders.is_empty() {
        let who = names
            .map_or_else(|| count(outsiders.len() as u64, "listed key"), |names| names.join(", "));
        setup.reporter.warn(format_args!(
            "{who} cannot open this file, and edit lets nobody in\nhint: `aegisx rekey --add --new-recipients-file FILE` does"
        ));
    }
}
