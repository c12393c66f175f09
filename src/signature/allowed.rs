//! One line of a file of signers: a `.pub` line, or an allowed-signers line as ssh-keygen(1)
//! describes it. No message repeats a line, which may be a secret.

use std::time::{Duration, SystemTime};

use super::statement::NAMESPACE;

const KEY_TYPE_STARTS: [&str; 4] = ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-"];
const UNKNOWN_OPTIONS: &str = "it has options that aegisx would not enforce";
/// The options of `authorized_keys` that take no value, each also after `no-`. They stand where
/// an allowed-signers line has its principals.
const BARE_OPTIONS: [&str; 9] = [
    "agent-forwarding",
    "cert-authority",
    "port-forwarding",
    "pty",
    "restrict",
    "touch-required",
    "user-rc",
    "verify-required",
    "x11-forwarding",
];
const OPTIONS_WITH_VALUES: [&str; 3] = ["namespaces", "valid-after", "valid-before"];
const MAX_PRINCIPALS_LEN: usize = 4096;
/// How far local time may be behind UTC, and ahead of it.
const MOST_BEHIND: Duration = Duration::from_hours(12);
const MOST_AHEAD: Duration = Duration::from_hours(14);

/// `[principals [options]] type base64 [comment]`
pub(super) struct Line<'a> {
    pub principals: &'a str,
    options: &'a str,
    pub key_type: &'a str,
    pub base64: &'a str,
    pub comment: &'a str,
}

impl<'a> Line<'a> {
    pub fn split(line: &'a str) -> Result<Self, &'static str> {
        // A principal may look like a type of key, but no base64 follows it.
        let readings = || (0..3).filter_map(|leading| Self::with_leading_fields(line, leading));
        let best = readings().find(|it| it.base64.starts_with("AAAA"));
        best.or_else(|| readings().next_back()).ok_or(if line.contains("PRIVATE KEY") {
            "this is a private key; give its .pub file"
        } else {
            "expected an SSH public key, as in a .pub or an allowed-signers file"
        })
    }

    fn with_leading_fields(mut line: &'a str, count: usize) -> Option<Self> {
        let mut leading = [""; 2];
        for slot in &mut leading[..count] {
            (*slot, line) = field(line, char::is_whitespace);
        }
        let (key_type, rest) = field(line, char::is_whitespace);
        let (base64, comment) = field(rest, |it| it.is_whitespace() || it == '#');
        let [principals, options] = leading;
        is_key_type(key_type).then_some(Self { principals, options, key_type, base64, comment })
    }

    /// The line in the form that the search for joined lines reads, which knows neither options in
    /// a field of their own nor a `#` in a principal.
    pub fn simplified(&self) -> String {
        let Self { principals, options, key_type, base64, comment } = self;
        let is_special = |it: char| it.is_whitespace() || matches!(it, '#' | '"');
        let leading = format!("{principals}_{options}").replace(is_special, "_");
        format!("{leading} {key_type} {base64}{comment}")
    }

    /// Why the line does not let its key sign for aegisx at the time `now`, if it does not. The
    /// error is for a line that cannot be understood.
    pub fn obstacle(&self, now: SystemTime) -> Result<Option<&'static str>, &'static str> {
        let principals = self.principals.replace('"', "");
        if self.principals.contains("=\"") || has_options_or_marker(&principals) {
            return Err(UNKNOWN_OPTIONS);
        }
        // Each principal is matched against all the others, which must not take for ever.
        if principals.len() > MAX_PRINCIPALS_LEN && principals.contains('!') {
            return Err("its list of principals is too long to have exceptions");
        }
        let mut named = principals.split(',').filter(|it| !it.is_empty() && !it.starts_with('!'));
        let has_somebody =
            self.principals.is_empty() || named.any(|it| !list_forbids(&principals, it));
        let mut obstacle = (!has_somebody).then_some("its principals leave nobody");

        let (mut rest, mut seen) = (self.options, Vec::new());
        while !rest.is_empty() {
            let (option, after) = field(rest, |it| it == ',');
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let name = name.to_ascii_lowercase();
            if seen.contains(&name) || after == "," {
                return Err("its options are malformed");
            }
            let found = match &name[..] {
                "cert-authority" => Some("its key is a certificate authority's"),
                "namespaces" => (!list_allows(unquoted(value)?, NAMESPACE))
                    .then_some("its namespaces do not include aegisx"),
                "valid-after" => (now < instants(unquoted(value)?)?.1)
                    .then_some("its key is not valid yet, at least in some time zones"),
                "valid-before" => (now > instants(unquoted(value)?)?.0)
                    .then_some("its key has expired, at least in some time zones"),
                _ => return Err(UNKNOWN_OPTIONS),
            };
            obstacle = obstacle.or(found);
            seen.push(name);
            rest = after.strip_prefix(',').unwrap_or(after);
        }
        Ok(obstacle)
    }
}

/// The first field and the rest. Nothing ends a field between quotes.
fn field(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    let text = text.trim_start();
    let (mut is_quoted, mut previous) = (false, ' ');
    let end = text.find(|character: char| {
        is_quoted ^= character == '"' && previous != '\\';
        previous = character;
        !is_quoted && is_end(character)
    });
    text.split_at(end.unwrap_or(text.len()))
}

/// Errors repeat the type, so it has to be short and plain.
fn is_key_type(word: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'@' | b'.');
    KEY_TYPE_STARTS.iter().any(|start| word.starts_with(start))
        && word.len() <= 64
        && word.bytes().all(is_plain)
}

/// Whether what stands in the place of principals is meant as a restriction, such as `@revoked`.
fn has_options_or_marker(principals: &str) -> bool {
    principals.to_ascii_lowercase().split(',').any(|item| {
        item.starts_with('@')
            || item.split_once('=').is_some_and(|(name, _)| OPTIONS_WITH_VALUES.contains(&name))
            || BARE_OPTIONS.contains(&item.strip_prefix("no-").unwrap_or(item))
    })
}

fn unquoted(value: &str) -> Result<&str, &'static str> {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let is_whole =
        |inner: &&str| !inner.replace("\\\"", "").contains('"') && !inner.ends_with('\\');
    inner.filter(is_whole).ok_or("the value of an option must stand in double quotes")
}

/// OpenSSH's pattern lists: one pattern must match, and none that starts with `!`.
fn list_allows(list: &str, word: &str) -> bool {
    let matches = |pattern: &str| matches_pattern(pattern.as_bytes(), word.as_bytes());
    list.split(',').any(matches) && !list_forbids(list, word)
}

fn list_forbids(list: &str, word: &str) -> bool {
    let mut exceptions = list.split(',').filter_map(|pattern| pattern.strip_prefix('!'));
    exceptions.any(|pattern| matches_pattern(pattern.as_bytes(), word.as_bytes()))
}

/// Only `*` and `?` are special.
fn matches_pattern(pattern: &[u8], word: &[u8]) -> bool {
    // Entry n says whether the pattern so far matches the first n bytes of the word.
    let mut matches = vec![false; word.len() + 1];
    matches[0] = true;
    for &wanted in pattern {
        if wanted == b'*' {
            (0..word.len()).for_each(|at| matches[at + 1] |= matches[at]);
            continue;
        }
        for at in (0..word.len()).rev() {
            matches[at + 1] = matches[at] && (wanted == b'?' || wanted == word[at]);
        }
        matches[0] = false;
    }
    matches[word.len()]
}

/// The earliest and the latest instant that `YYYYMMDD[HHMM[SS]][Z]` can mean. Without the `Z` it is
/// local time, and aegisx knows no time zones.
fn instants(text: &str) -> Result<(SystemTime, SystemTime), &'static str> {
    const MALFORMED: &str = "a time must be YYYYMMDD[HHMM[SS]], perhaps with Z after it";
    let text = text.to_ascii_uppercase();
    let in_utc = text.strip_suffix('Z').or(text.strip_suffix("UTC"));
    let digits = in_utc.unwrap_or(&text);
    if ![8, 12, 14].contains(&digits.len()) || !digits.bytes().all(|it| it.is_ascii_digit()) {
        return Err(MALFORMED);
    }
    let digits = format!("{digits:0<14}");
    let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|at| &digits[at..at + 2]);
    let spelled = format!("{}-{month}-{day}T{hour}:{minute}:{second}Z", &digits[..4]);
    let time =
        humantime::parse_rfc3339(&spelled).ok().filter(|&time| time > SystemTime::UNIX_EPOCH);
    let time = time.ok_or(MALFORMED)?;
    Ok(if in_utc.is_some() { (time, time) } else { (time - MOST_AHEAD, time + MOST_BEHIND) })
}
