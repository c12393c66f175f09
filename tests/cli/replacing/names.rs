//! Names that are long, deep or not Unicode.

use crate::sandbox::*;

#[test]
fn a_name_that_its_extension_makes_too_long_is_explained() {
    for (len, flags) in [(250, ""), (245, "--parity 5")] {
        let sandbox = Sandbox::new();
        sandbox.folders(&["d"]);
        sandbox.write(&format!("d/{}", "n".repeat(len)), "x");
        let encrypt = format!("aegisx encrypt -k key --recursive d {flags}");
        sandbox.refuses(&encrypt, 1, "with its extension the name is too long").never_says("-o");
    }
}

/// The system calls with which `-f` replaces the outputs of the files in `d`.
fn calls_to_replace(make_files: &str) -> usize {
    let encrypt = "aegisx encrypt -k key -j1 -f --recursive d --output-dir out";
    let script = format!(
        "{make_files}; {encrypt}; strace -fqo ../calls bash -c '{encrypt}'; wc -l <../calls"
    );
    Sandbox::new().ok(&script).text().trim().parse().unwrap()
}

#[test]
#[ignore = "needs strace"]
fn the_work_for_a_file_depends_neither_on_its_depth_nor_on_its_encoding() {
    let plain = calls_to_replace("mkdir d; touch d/{1..200}");
    let deep = calls_to_replace("p=d$(printf '/a%.0s' {1..40}); mkdir -p $p; touch $p/{1..200}");
    let not_unicode = calls_to_replace(
        r#"mkdir d; for a in e{0..9} f{0..9}; do for b in e{0..9}; do touch "d/$(printf "\x$a\x$b")"; done; done"#,
    );
    assert!(deep.max(not_unicode) < plain * 3 / 2, "{plain} {deep} {not_unicode}");
}
