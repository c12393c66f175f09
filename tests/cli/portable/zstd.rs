//! `encrypt -z` and `decrypt -z`.

use super::run::*;

/// A frame of one raw block, with no content size, and a window of 2^`log` bytes.
fn frame(log: u8, content: &[u8]) -> Vec<u8> {
    let block = ((content.len() as u32) << 3 | 1).to_le_bytes();
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3], &block[..3], content].concat()
}

#[test]
#[cfg(not(feature = "zstd"))]
fn a_build_without_it_says_so() {
    let sandbox = Sandbox::with_file(1);
    sandbox.seal(frame(20, b"x"));
    for command in ["encrypt -z f", "pack -z f", "decrypt -z t.aegisx", "list t.aegisx"] {
        sandbox.aegisx(format!("{command} -k key")).refuses(5, "built without zstd");
    }
}

#[test]
#[cfg(feature = "zstd")]
fn the_plaintext_is_in_the_seekable_format_whatever_the_threads() {
    let sandbox = Sandbox::new();
    for (len, sizes) in
        [(0, &[0][..]), (2 << 20, &[2 << 20]), (PARALLEL, &[2 << 20, 2 << 20, 1 << 20])]
    {
        sandbox.write("f", data(len)).aegisx("encrypt -zf -j3 -k key f").ok();
        let compressed = sandbox.decrypt("-q -k key", "f.zst.aegisx");
        let alone = sandbox.aegisx("encrypt -z -j1 -k key").pipe(data(len)).ok().stdout;
        assert!(sandbox.aegisx("decrypt -k key").pipe(alone).ok().stdout == compressed);

        let (mut frames, table) = compressed.split_at(compressed.len() - 17 - 8 * sizes.len());
        let word = |at: usize| u32::from_le_bytes(table[at..][..4].try_into().unwrap()) as usize;
        assert_eq!((word(0), word(4)), (0x184d_2a5e, table.len() - 8));
        assert!(table.ends_with(&[sizes.len() as u8, 0, 0, 0, 0, 0xb1, 0xea, 0x92, 0x8f]));
        for (number, size) in sizes.iter().enumerate() {
            let frame = frames.split_off(..word(8 + 8 * number)).unwrap();
            assert!(frame.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]) && word(12 + 8 * number) == *size);
        }
        assert!(frames.is_empty() && compressed.len() < 100 + len / 100);

        sandbox.write("f", "").aegisx("decrypt -zf -j3 -k key f.zst.aegisx").ok();
        assert!(sandbox.read("f") == data(len));
    }
}

#[test]
#[cfg(feature = "zstd")]
fn other_frames_are_read_and_bad_ones_leave_no_file() {
    let sandbox = Sandbox::new();
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0..".to_vec();
    sandbox.seal([skippable, frame(27, b"ab"), frame(10, b""), frame(10, b"c")].concat());
    assert_eq!(sandbox.decrypt("-z -k key", "t.aegisx"), b"abc");
    let padded = [frame(20, b"ab"), vec![0; 2 * SEGMENT]].concat();
    assert_eq!(sandbox.seal(padded.clone()).decrypt("-z -k key", "t.aegisx"), b"ab");
    for (plaintext, code, message) in [
        (vec![0; 100], 1, "not compressed with zstd"),
        ([&padded[..2 * SEGMENT], &frame(20, b"c")].concat(), 4, "malformed zstd"),
        (vec![], 1, "not compressed with zstd"),
        (data(100), 1, "not compressed with zstd"),
        (frame(28, b"ab"), 5, "128 MiB"),
        (frame(20, b"ab")[..10].to_vec(), 4, "stops before its end"),
        ([frame(20, b"ab"), data(100)].concat(), 4, "malformed zstd"),
    ] {
        sandbox.seal(plaintext).aegisx("decrypt -z --rm -k key t.aegisx").refuses(code, message);
    }
    for flag in ["--salvage", "--offset 1", "--length 1"] {
        sandbox
            .aegisx(format!("decrypt -z -k key t.aegisx -o x {flag}"))
            .refuses(2, "cannot be used");
    }
}

#[test]
#[cfg(feature = "zstd")]
fn it_goes_with_signatures_parity_and_a_producer() {
    let sandbox = Sandbox::with_signed_file(1);
    let content = super::pack::noise("f", 34 * SEGMENT);
    sandbox
        .write("f", &content)
        .aegisx("encrypt -z --rm -k key --signing-key web1 --parity 9 f")
        .ok();
    sandbox.edit("f.zst.aegisx", "f.zst.aegisx", |file| file[33 * SEGMENT] ^= 1);
    for flags in ["", "--signer web1.pub"] {
        let ran = sandbox.aegisx(format!("decrypt -z -j1 -k key f.zst.aegisx -o - {flags}")).run();
        assert!(ran.exits(0).says("its parity").stdout == content);
    }
    let producer = sandbox.aegisx("encrypt -z -k key -o x --from-command --").args(program());
    producer
        .args(["decrypt", "-k", "other", "f.aegisx", "-o", "-"])
        .refuses(1, "the command failed");
}
