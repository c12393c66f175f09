//! What `pack` must neither lose, leak, nor mistake for a backup.

use crate::sandbox::*;

/// Packs `d`, and makes `change` while the pipe holds the run up in the middle of `d/big`.
fn pack_while(change: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new();
    // The folders between are more than `pack` looks ahead.
    sandbox.ok("mkdir -p d/a d/m{00..40} d/z/inner; echo 1 >d/z/inner/f; echo 2 >d/y
        head -c 12M /dev/urandom >d/big; head -c 1M d/big >d/c");
    let ran = sandbox.run(&format!(
        "aegisx pack -k key -j1 d -o - | {{ dd bs=64K count=2 iflag=fullblock status=none; {change}; cat; }} >t"
    ));
    (sandbox, ran)
}

#[test]
fn what_is_renamed_before_its_turn_is_packed_under_its_new_name() {
    for change in ["mv d/z d/b", "mv d/z d/zz", "mv d/y d/b", "mv d/c d/b", "rm -r d/z"] {
        let (sandbox, ran) = pack_while(change);
        ran.exits(0).says("it vanished");
        sandbox.ok("aegisx unpack -k key t -C out; diff -r d out/d
            aegisx list -k key t | sort | uniq -d | cmp - /dev/null");
    }
}

#[test]
fn a_folder_that_moves_into_what_is_packed_already_makes_the_archive_incomplete() {
    let (_sandbox, ran) = pack_while("mv d/z d/a");
    ran.exits(1).says("d/z: not packed: it was moved to d/a/z").says("left unfinished");
}

#[test]
fn a_small_file_that_has_a_writer_is_read_twice_whatever_its_times_say() {
    let sandbox = Sandbox::new();
    // A write through a mapping leaves no trace in the times, so only a second reading shows it.
    sandbox.ok("mkdir d; head -c 200K /dev/urandom >d/a; touch -d 2001-01-01 d/a");
    let reads = |writer: &str| {
        let faulty = sandbox.faulty("read 0 run");
        sandbox.ok(&format!(
            "rm -f t reads; {writer}; {faulty} FAULT_COMMAND='echo >>reads' aegisx pack -k key d -o t"
        ));
        sandbox.read("reads").len()
    };
    assert!(reads("exec 3<>d/a") > reads("true"));
}

#[test]
fn the_top_of_an_archive_keeps_a_selected_member_private() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -m700 home; echo secret >home/diary; chmod 644 home/diary
        (cd home; aegisx pack -k ../key . -o ../h)
        aegisx unpack -k key h diary -C new; [[ $(stat -c %a new) == 700 ]]
        mkdir -m755 open; touch open/other");
    sandbox.run("aegisx unpack -k key h diary -C open").exits(0).says("private");
    sandbox.ok("[[ $(stat -c %a open open/diary | xargs) == '755 600' ]]");
}

#[test]
fn a_named_path_in_an_excluded_folder_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p src/{private/deep,open}; touch src/{private,private/deep,open}/s");
    for glob in ["src/private", "private", "private/", "$PWD/src/private"] {
        let script =
            format!("aegisx pack -k key src/*/* --exclude {glob} -o - | aegisx list -k key");
        assert_eq!(sandbox.run(&script).exits(0).says("excluded").text(), "src/open/s\n", "{glob}");
    }
}

#[test]
fn a_named_path_is_put_back_only_below_a_named_folder_that_is_packed() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p src/private; touch src/a src/private/s");
    let list = |paths: &str| {
        let script = format!("aegisx pack {paths} --exclude private --dry-run");
        sandbox.run(&script).exits(0).text().replace('\n', " ")
    };
    assert_eq!(list("src src/private/s"), "src/ src/a src/private/s ");
    assert_eq!(list("src src/private src/private/s"), "src/ src/a ");
}

#[test]
fn metadata_and_dangling_symlinks_do_not_replace_an_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir d; echo data >d/f; aegisx pack -k key d -o t; mv d/f f
        mkdir -p d/.Trashes/501; echo x >d/.Trashes/501/old; echo x >d/.DS_Store; ln -s gone d/link");
    sandbox.refuses("aegisx pack -k key d -fo t", 1, "the old archive stays");
    sandbox.run("aegisx pack -k key d --dry-run").exits(1).says("found no file");
    sandbox.ok("ln -s ../f d/sound; aegisx pack -k key d -fo t; aegisx list -k key t d/.DS_Store");
}

#[test]
fn an_empty_list_from_a_pipe_does_not_replace_an_archive() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "mkdir etc; echo data >etc/f; : >none; true | aegisx pack -k key etc --files-from - -o t",
    );
    for script in [
        "true | aegisx pack -k key -f etc -o t --files-from -",
        "aegisx pack -k key -f etc -o t --files-from <(false)",
    ] {
        sandbox.refuses(script, 1, "t: not replaced, because the list of names is empty");
    }
    sandbox.ok("aegisx pack -k key -f etc -o t --files-from none");
}
