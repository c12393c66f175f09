//! Runs the commands that the documentation gives.

mod keys;

use std::path::Path;

use crate::sandbox::*;

/// The `sh` blocks of a page as one script, less the lines that build or test the project.
/// `terminal/guide.rs` runs the `console` blocks.
pub fn script_of(page: &str) -> String {
    script_between(page, "# ", "")
}

/// The same for the part from the heading `start` to the heading `end`, or with none to the page's end.
fn script_between(page: &str, start: &str, end: &str) -> String {
    let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let text = text.split_once(start).unwrap().1;
    let text = if end.is_empty() { text } else { text.split_once(end).unwrap().0 };
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let lines = blocks
        .flat_map(str::lines)
        .map(|line| line.strip_prefix("cargo install --locked --path . && ").unwrap_or(line));
    let script: Vec<_> = lines.filter(|line| !line.contains("cargo test")).collect();
    assert!(!script.is_empty(), "{page} has lost its commands");
    script.join("\n")
}

fn with_photos() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "mkdir -p photos/2026; echo cat >photos/2026/cat.jpg; head -c 3M /dev/urandom >photos/raw",
    );
    sandbox
}

#[test]
fn the_readme() {
    let sandbox = Sandbox::new();
    let script = script_of("README.md");
    sandbox
        .run(&format!("export AEGISX_PASSPHRASE=typed; cp '{ROOT}/README.md' .\n{script}"))
        .exits(0);
    sandbox.ok("AEGISX_PASSPHRASE=typed aegisx decrypt <README.md.aegisx | cmp - README.md");
}

#[test]
#[cfg(feature = "zstd")]
fn the_folder_recipes() {
    let sandbox = with_photos();
    sandbox.run(&script_of("docs/folders.md")).exits(0);
    sandbox.ok("for restored in restored by-tar from-tar; do diff -r photos $restored/photos; done
        diff -r photos from-vault; diff -r photos/2026 one/photos/2026; test ! -e one/photos/raw; seq 100000 | cmp - dump");
}

#[test]
fn the_team_recipes() {
    let sandbox = with_photos();
    let script = script_between("docs/teams.md", "# ", "## Secrets in git");
    let ran = sandbox.run(&script).exits(0).never_says("warning: vault");
    assert!(ran.text().contains("slot 2          pq, bob, age1pq1"), "{}", ran.text());
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/teams.md")).unwrap();
    ran.says(page.split_once("```text\n").unwrap().1.split_once("```").unwrap().0);
    for (member, code) in [("alice", 0), ("bob", 3), ("carol", 3), ("dave", 0)] {
        let restore =
            format!("aegisx decrypt -k {member}.key --recursive vault --output-dir {member}");
        sandbox.run(&format!("{restore}; diff -r photos {member}")).exits(code);
    }
}

#[test]
fn the_recovery_guide() {
    let sandbox = Sandbox::new();
    sandbox
        .write("archive", data(PARALLEL))
        .ok("mv key backup.key; aegisx encrypt -k backup.key --rm archive");
    let script = script_of("docs/recovery.md");
    let [repair, scrub, protect] = [0, 1, 2].map(|n| script.lines().nth_back(n).unwrap());
    sandbox.ok(&format!("{protect}\nmv archive.aegisx.parity aside"));
    let sound = sandbox.read("archive.aegisx");
    sandbox.edit("archive.aegisx", "archive.aegisx", |file| file[1 << 20..][..4096].fill(0));
    let codes: Vec<_> = script.lines().take(4).map(|line| sandbox.run(line).code()).collect();
    assert_eq!(codes, [0, 4, 6, 0]);
    let mut expected = data(PARALLEL);
    assert!(sandbox.read("part") == expected[2 << 20..3 << 20]);
    expected[15 * SEGMENT..17 * SEGMENT].fill(0);
    assert!(sandbox.read("rescued") == expected);
    sandbox.ok("cp archive.aegisx copy1");
    sandbox.write("copy2", &sound).edit("copy2", "copy2", |file| file[3 << 20..][..4096].fill(0));
    sandbox.run(script.lines().nth(4).unwrap()).exits(0);
    assert!(sandbox.read("merged") == data(PARALLEL));

    sandbox.ok("mv aside archive.aegisx.parity");
    assert_eq!([scrub, repair, scrub].map(|line| sandbox.run(line).code()), [4, 0, 0]);
    sandbox.ok("aegisx verify -k backup.key archive.aegisx");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_signature_recipes() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "cp pass etc.tar; aegisx keygen -o backup.key; aegisx keygen -y backup.key >backup.pub",
    );
    sandbox.run(&script_of("docs/signatures.md")).exits(0);
    sandbox.ok("cmp pass checked.tar");
}

/// What a Markdown viewer makes of a heading, to link to it.
fn anchor_of(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let words: String = heading.trim_start_matches('#').trim().chars().filter(kept).collect();
    words.to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere() {
    let root = Path::new(ROOT);
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let mut broken = Vec::new();
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            if !(anchor.is_empty() && target.exists()
                || std::fs::read_to_string(target).is_ok_and(has_anchor))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
