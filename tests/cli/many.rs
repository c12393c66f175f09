//! Many files in one command.

use crate::sandbox::*;

fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p tree/sub/deep tree/empty; echo 1 >tree/a; echo 2 >tree/sub/a; : >tree/sub/deep/.b");
    sandbox.write("tree/sub/large", data(PARALLEL));
    sandbox
}

#[test]
fn a_tree_is_mirrored_and_restored() {
    let sandbox = with_tree();
    sandbox.ok("echo 3 >tree/old.aegisx
        aegisx encrypt -k key --recursive tree --output-dir vault; test -f vault/sub/deep/.b.aegisx
        aegisx verify -k key --recursive vault
        aegisx decrypt -k key --recursive vault/ --output-dir back; diff -r tree back
        aegisx encrypt -k key --recursive tree/sub pass --output-dir two; test -f two/sub/a.aegisx -a -f two/pass.aegisx");
}

#[test]
fn what_is_skipped_is_named() {
    let sandbox = with_tree();
    sandbox.ok("ln -s a tree/link; ln -s .. tree/sub/loop; mkfifo tree/fifo");
    for _ in 0..2 {
        let ran = sandbox
            .run("aegisx encrypt -k key -f --recursive tree --output-dir tree/vault")
            .exits(0);
        ran.says("tree/link: skipped: a symlink")
            .says("loop: skipped")
            .says("tree/fifo: skipped: a special file");
    }
    sandbox.ok("test ! -e tree/vault/vault; rm -r tree/vault");
    sandbox
        .run("aegisx encrypt -k key --recursive --rm tree; aegisx encrypt -k key --recursive tree")
        .exits(0)
        .says("a.aegisx: skipped");
    assert_eq!(sandbox.ok("find tree -type f | grep -c '[^x].aegisx$'").text(), "4\n");
}

#[test]
fn one_bad_file_does_not_stop_the_rest_and_the_lowest_code_wins() {
    let sandbox = Sandbox::new();
    sandbox.ok("for name in a b c d; do echo $name >$name; done; aegisx encrypt -k key --rm a b d; aegisx encrypt -k other --rm c; echo >>b.aegisx");
    sandbox
        .run("aegisx decrypt -k key ?.aegisx")
        .exits(3)
        .says("b.aegisx: trailing")
        .says("c.aegisx: wrong key")
        .says("2 of 4 files failed");
    assert_eq!(sandbox.ok("cat ?").text(), "a\nd\n");
    let ran = sandbox.run("aegisx verify -k key --json -j4 ?.aegisx missing").exits(1);
    let lines =
        ran.text().lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    assert_eq!(
        lines.map(|report| report["ok"] == true).collect::<Vec<_>>(),
        [true, false, false, true, false]
    );
}

#[test]
fn outputs_that_collide_are_refused_even_with_force() {
    let sandbox = with_tree();
    sandbox.refuses("aegisx encrypt -k key -f --rm tree/a tree/sub/a --output-dir .", 1, "share");
    sandbox.refuses("aegisx encrypt -k key -f pass ./pass", 1, "share");
    sandbox.refuses("aegisx encrypt -k key pass other -o out", 2, "--output-dir");
    sandbox
        .write("pass.aegisx", "precious")
        .run("aegisx encrypt -k key -f pass pass.aegisx")
        .exits(1)
        .says("same file as an input");
    assert_eq!(sandbox.read("pass.aegisx"), b"precious");

    // Two names that only the file system knows to be one.
    sandbox.ok(
        "mkdir -p out/tree in/tree in/sub; ln -s tree out/sub; echo 1 >in/tree/x; echo 2 >in/sub/x",
    );
    for existing in [":", "echo 1 >in/tree/x; echo 2 >in/sub/x"] {
        sandbox
            .run(&format!(
                "{existing}; aegisx encrypt -k key -f --rm -j2 --recursive in --output-dir out"
            ))
            .exits(1);
        assert_eq!(
            sandbox
                .ok("(cat $(find in -type f); aegisx decrypt -k key <out/tree/x.aegisx) | sort")
                .text(),
            "1\n2\n"
        );
    }
}

#[test]
fn a_bad_folder_fails_alone_and_an_empty_one_does_not_verify() {
    let sandbox = with_tree();
    sandbox
        .run("mkdir out; touch out/empty; aegisx encrypt -k key --recursive tree --output-dir out")
        .exits(1)
        .says("out/empty");
    sandbox.ok("test -f out/sub/a.aegisx");
    sandbox.refuses("aegisx verify -k key --recursive tree/empty", 1, "found no .aegisx file");
}

#[test]
fn thousands_of_files_take_few_descriptors() {
    let sandbox = Sandbox::new();
    let script = "mkdir tree; (cd tree; touch {1..3000}); ulimit -n 256
        aegisx encrypt -k key -j500 --recursive tree --output-dir vault; aegisx verify -k key -j500 --json --recursive vault | grep -c true";
    assert_eq!(sandbox.ok(script).text(), "3000\n");
}
