//! The dialogue in which someone chooses a new passphrase at the terminal.

use anyhow::Result;
use subtle::{ConditionallySelectable, ConstantTimeEq};
use zeroize::Zeroizing;

use crate::keys::{Passphrase, random};
use crate::report::Reporter;
use crate::report::failure::Failure;

pub(super) const TRIES: usize = 3;
const MIN_CHARACTERS: usize = 8;
/// Each word is one of 2,048, so seven make 77 bits.
const WORDS: usize = 7;
const MAX_WORD_LEN: usize = 8;

const ADVICE: &str = "Choose a passphrase, or press Enter to have one generated.\n\
    If you lose it, nobody can recover the data.\n";
const MISMATCH: &str = "the passphrases do not match";

/// Asks for a new passphrase and has it confirmed. `ask` shows its text on the terminal alone, so
/// a generated passphrase never reaches a log.
pub(super) fn choose(
    prompt: &str,
    ask: impl Fn(&str) -> Result<Zeroizing<Vec<u8>>>,
    reporter: &Reporter,
) -> Result<Passphrase> {
    let confirms = |passphrase: &Passphrase, prompt: &str| {
        anyhow::Ok(Passphrase::new(&*ask(prompt)?).is_ok_and(|again| again == *passphrase))
    };
    let mut advice = ADVICE;
    with_tries(reporter, || {
        let typed = ask(&format!("{}{prompt}", std::mem::take(&mut advice)))?;
        if typed.is_empty() {
            return offer_generated(confirms, reporter).map(Ok);
        }
        let passphrase = Passphrase::new(&*typed)?;
        Ok(if passphrase.character_count() < MIN_CHARACTERS {
            Err(Failure::new(format!("a passphrase needs at least {MIN_CHARACTERS} characters"))
                .hint("an empty answer generates one; a passphrase from a file or a variable may have any length"))
        } else if confirms(&passphrase, "The same again: ")? {
            Ok(passphrase)
        } else {
            Err(Failure::new(MISMATCH))
        })
    })
}

fn offer_generated(
    confirms: impl Fn(&Passphrase, &str) -> Result<bool>,
    reporter: &Reporter,
) -> Result<Passphrase> {
    const QUESTION: &str = "Write it down, and then type it with its hyphens: ";
    let words = generate()?;
    let passphrase = Passphrase::new(words.as_bytes())?;
    let parts = ["Your passphrase is:\n\n    ", &words, "\n\n", QUESTION];
    let prompt = Zeroizing::new(parts.concat());
    with_tries(reporter, || {
        let is_same = confirms(&passphrase, &prompt)?;
        Ok(is_same.then(|| passphrase.clone()).ok_or_else(|| Failure::new(MISMATCH)))
    })
}

/// Repeats `attempt` while it gives a complaint that another try could cure.
fn with_tries(
    reporter: &Reporter,
    mut attempt: impl FnMut() -> Result<Result<Passphrase, Failure>>,
) -> Result<Passphrase> {
    for _ in 1..TRIES {
        match attempt()? {
            Ok(passphrase) => return Ok(passphrase),
            Err(complaint) => reporter.always(format_args!("{complaint}; try again")),
        }
    }
    Ok(attempt()??)
}

/// Random words from the English list of BIP 39, joined by hyphens.
fn generate() -> Result<Zeroizing<String>> {
    let draws = Zeroizing::new(random::<{ 2 * WORDS }>()?);
    Ok(words_for(draws.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))))
}

fn words_for(draws: impl Iterator<Item = u16>) -> Zeroizing<String> {
    let list = bip39::Language::English.word_list();
    let mut text = Zeroizing::new(String::with_capacity(WORDS * (MAX_WORD_LEN + 1)));
    for draw in draws {
        // Every word is read, so that no memory address depends on the secret.
        let mut chosen = Zeroizing::new([0u8; MAX_WORD_LEN]);
        for (number, word) in (0u16..).zip(list) {
            let is_drawn = number.ct_eq(&(draw % list.len() as u16));
            for (kept, letter) in chosen.iter_mut().zip(word.bytes()) {
                kept.conditional_assign(&letter, is_drawn);
            }
        }
        text.extend(chosen.iter().take_while(|&&letter| letter != 0).map(|&it| char::from(it)));
        text.push('-');
    }
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_draw_gives_its_whole_word() {
        let words = words_for([0, 1, 2047, 2048, u16::MAX].into_iter());
        assert_eq!(*words, "abandon-ability-zoo-abandon-zoo");
        let list = bip39::Language::English.word_list();
        assert!(list.iter().all(|word| word.len() <= MAX_WORD_LEN));
    }
}
