//! Armor after mail and editors have had their way with it.

use crate::file::fixtures::*;
use crate::*;

fn text_of(data: &[u8]) -> String {
    String::from_utf8(armored(data)).unwrap()
}

fn read(text: &[u8], step: usize) -> crate::Result<Vec<u8>> {
    let (output, result) = decrypted(Source::reader(Trickle { bytes: text, step }), 1);
    result.map(|_| output)
}

#[test]
fn it_survives_mangling_however_the_reads_fall() {
    for len in [0, 1, 2, 2 * S] {
        let data = data(len);
        let text = text_of(&data);
        let lines: Vec<_> = text.lines().collect();
        let (begin, body, end) =
            (lines[0], lines[1..lines.len() - 1].concat(), lines[lines.len() - 1]);
        assert!(lines[1..lines.len() - 2].iter().all(|line| line.len() == 64));
        let prefixed = |prefix: &str| {
            lines.iter().map(|line| format!("{prefix}{line} \r\n")).collect::<String>()
        };
        let wrapped = |width| {
            body.as_bytes()
                .chunks(width)
                .map(|line| str::from_utf8(line).unwrap())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let filler = "é".repeat(32 << 10);
        let variants = [
            text.clone(),
            text.trim_end().to_owned(),
            text.replace('\n', "\r"),
            text.replace('\n', " "),
            text.replace('\n', "\n\n"),
            prefixed("\t  "),
            prefixed("> >> "),
            prefixed("\u{a0}\u{a0}"),
            format!("{begin}\n{}\n{end}\n", wrapped(7)),
            format!("{begin}\n{}\n{end}\n", wrapped(usize::MAX)),
            format!("Dear all -- the file:\n\n{text}\n-- \nRegards"),
            format!("{filler}{text}{filler}"),
        ];
        for variant in variants {
            let marked = format!("\u{feff}{variant}");
            let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
            for bytes in [
                utf16(u16::to_le_bytes),
                utf16(u16::to_be_bytes),
                marked.clone().into(),
                Vec::from(variant),
            ] {
                for step in [3, 1 << 20] {
                    assert!(read(&bytes, step).unwrap() == data);
                }
            }
        }
    }
}

#[test]
fn it_refuses_what_is_not_one_whole_file() {
    let text = text_of(&data(100));
    let error = |text: String| read(text.as_bytes(), 50).unwrap_err();
    let filler = "x".repeat((64 << 10) + 2);
    assert!(
        matches!(error(format!("{text}\nand\n{text}")), Error::DamagedArmor(why) if why.contains("second"))
    );
    assert!(matches!(error(format!("{filler}{text}")), Error::NotAegisx(_)));
    assert!(matches!(error(format!("{text}{filler}")), Error::OverLimit(_)));
    assert!(matches!(error(text.replacen("\ni", "\n!", 1)), Error::DamagedArmor(_)));
    assert!(matches!(error(text.replace("=\n", "=AAAA\n")), Error::DamagedArmor(_)));
    for len in 40..text.len() - 1 {
        assert!(matches!(error(text[..len].to_owned()), Error::Truncated(_)));
    }
}
