//! Cuts a key file or a recipients file into lines and comments.

use super::ssh::PublicLine;

/// How many words of a line are searched for keys: enough to tell what is wrong with the line, and
/// few enough that a long one costs little.
pub(super) const MAX_WORDS: usize = 32;

/// A line ends in LF, CRLF or CR. A file that was joined from others may have all three.
pub(super) fn raw_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// The number of each line, what stands before its comment, and the comment.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    (1..).zip(raw_lines(text)).map(|(number, line)| {
        let mark = match PublicLine::split(line) {
            // Its options may hold a `#`, and so may a word of its own comment.
            Some(PublicLine { comment, .. }) => (line.match_indices('#').map(|(at, _)| at))
                .filter(|&at| at >= line.len() - comment.len())
                .find(|&at| at == line.len() - comment.len() || line[..at].ends_with([' ', '\t'])),
            None => line.find('#'),
        };
        let (key, comment) = mark.map_or((line, ""), |at| (&line[..at], &line[at + 1..]));
        (number, trim(key), comment)
    })
}

/// Also trims a byte order mark, which turns up inside a file that was joined from others.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
