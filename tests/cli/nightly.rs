//! Nightly runs, where they meet modes, symlinks, holes, signatures and producers.

mod hazards;
mod model;
mod signed;

use crate::sandbox::*;

const NIGHT: &str = "aegisx encrypt -q -k key --update --delete --recursive top --output-dir v";
const LISTING: &str = "listing() { (cd $1; find . -printf '%p %m %T@\\n' | sort); }";

#[test]
fn a_restore_has_the_times_and_modes_of_the_last_night() {
    let restore = "aegisx decrypt -k key --preserve --recursive v --output-dir";
    Sandbox::new().ok(&format!(
        "{LISTING}; trap 'chmod -R u+w .' EXIT; umask 027
        mkdir -p top/{{private,closed,empty}}; echo 1 | tee top/{{run,private/a,closed/b}} >/dev/null
        chmod 700 top top/private; chmod 1777 top/empty; chmod 775 top/run; chmod 444 top/closed/b; chmod 555 top/closed
        {NIGHT}; {restore} first; diff <(listing top) <(listing first)
        chmod u+w top/closed; echo 2 >top/closed/c; rm -f top/closed/b; chmod 500 top/closed
        chmod 600 top/run
        {NIGHT}; {restore} second; diff <(listing top) <(listing second)"
    ));
}

#[test]
fn no_special_bit_is_copied_and_no_folder_that_was_there_changes() {
    let ran = Sandbox::new().ok(&format!(
        "mkdir -m 755 v out; mkdir -m 700 top; echo >top/a; chmod 6700 top/a
        {NIGHT} --parity 5; aegisx decrypt -k key --preserve --recursive v --output-dir out
        stat -c %a v v/a.aegisx v/a.aegisx.parity out out/a"
    ));
    assert_eq!(ran.text(), "755\n700\n600\n755\n700\n");
}

#[test]
fn a_restore_into_an_open_folder_keeps_out_whom_the_source_kept_out() {
    let ran = Sandbox::new().ok(&format!(
        "umask 022; mkdir -p top/sub out/sub; mkdir -m 700 closed; echo | tee top/{{a,sub/b}} >/dev/null
        mkdir top/new; chmod 750 top; {NIGHT}
        for folder in out closed; do aegisx decrypt -k key --preserve --recursive v --output-dir $folder; done
        stat -c %a out/a out/new out/sub/b closed/a"
    ));
    assert_eq!(ran.text(), "640\n750\n640\n644\n");
}

#[test]
fn a_listed_file_has_the_folders_on_its_way_kept_private() {
    let script = "mkdir -p top/sub; chmod 700 top; echo >top/sub/a
        echo top/sub/a | aegisx encrypt -k key --update --files-from - --output-dir v; stat -c %a v/top";
    assert_eq!(Sandbox::new().ok(script).text(), "700\n");
}

#[test]
fn symlinks_are_counted_and_never_followed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "mkdir -p top/disk elsewhere; echo | tee top/{{a,b,disk/c}} >/dev/null; {NIGHT}
        rm -r top/b top/disk; ln -s missing top/b; ln -s unmounted top/disk
        cp v/a.aegisx elsewhere/d.aegisx; ln -s ../elsewhere v/linked; ln -s a.aegisx v/e.aegisx"
    ));
    assert_eq!(
        sandbox.run(NIGHT).exits(0).stderr,
        "aegisx: warning: skipped 2 symlinks, which only `aegisx pack` keeps\n"
    );
    sandbox.ok("test ! -e v/b.aegisx -a ! -e v/disk; ls v/e.aegisx elsewhere/d.aegisx");
    sandbox.write("top/e", "").refuses(NIGHT, 1, "does not look like an aegisx file");
}

#[test]
fn an_output_is_not_deleted_under_another_name_of_its_folder() {
    Sandbox::new().ok(&format!(
        "mkdir -p top/{{old,new}} v/old; echo | tee top/{{old/a,new/b}} >/dev/null; ln -s old v/new
        {NIGHT}; {NIGHT}; aegisx verify -k key v/old/a.aegisx v/new/b.aegisx"
    ));
}

#[test]
fn a_listed_name_that_no_walk_meets_is_still_taken() {
    let sandbox = Sandbox::new();
    let script = r"mkdir top other-folder; echo | tee top/a other-folder/f >/dev/null; ln -s ../other-folder top/link
        printf '%s\n' top top/a top/link/f top/missing top/../pass | aegisx encrypt -k key --recursive --files-from -";
    sandbox.run(script).exits(1).says("top/missing: No such").says("1 of 4 files failed");
    sandbox.ok("ls top/a.aegisx other-folder/f.aegisx pass.aegisx");
}

#[test]
#[ignore = "needs root, to be someone else"]
fn read_only_folders_and_others_files_do_not_stop_a_user() {
    let rekey = "aegisx rekey -q --preserve -k key --add --new-key other --recursive v";
    let restore = "aegisx decrypt -f -k other --preserve --recursive v --output-dir back";
    let ran = Sandbox::new().ok(&format!(
        "mkdir -p top/closed; echo | tee top/{{a,closed/b}} >/dev/null; chmod 044 top/a; chmod 444 top/closed/b
        chmod 555 top/closed top; chmod 777 . ..; chmod 644 key other; cp $AEGISX_BINARY ../copy
        aegisx() {{ setpriv --reuid 12345 --regid 12345 --clear-groups ../copy \"$@\"; }}
        {NIGHT}; {rekey}; {NIGHT}; {restore}; {restore}
        chmod 705 top; echo >top/new; {NIGHT}; stat -c %a v v/closed v/a.aegisx back/closed back/closed/b"
    ));
    assert_eq!(ran.text(), "555\n555\n444\n555\n444\n");
}

#[test]
fn a_change_within_a_second_is_seen() {
    Sandbox::new().ok(&format!(
        "mkdir top; echo 1 >top/a; touch -d @1700000000 top/a; {NIGHT}
        echo 2 >top/a; touch -d @1700000000.5 top/a; {NIGHT}
        aegisx decrypt -k key v/a.aegisx -o - | cmp - top/a"
    ));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signature_must_be_this_run_s_own() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "for k in one two; do ssh-keygen -q -t ed25519 -N '' -f $k; done
        mkdir top; echo | tee top/{{a,b}} >/dev/null; {NIGHT}"
    ));
    for (key, label) in [("one", ""), ("two", ""), ("two", "--label web")] {
        sandbox.ok(&format!(
            "cp v/a.aegisx before; {NIGHT} --signing-key {key} {label}; ! cmp -s before v/a.aegisx || exit 1
            aegisx verify -q --no-key --signer {key}.pub {label} --recursive v
            cp v/a.aegisx before; {NIGHT} --signing-key {key} {label}; cmp before v/a.aegisx"
        ));
    }
    sandbox
        .run(&format!("echo new >top/a; rm top/b; {NIGHT}"))
        .exits(0)
        .says("a.aegisx.sig: removed");
    assert_eq!(sandbox.ok("ls v").text(), "a.aegisx\n");
}

#[test]
fn sparse_leaves_holes_and_is_not_the_default() {
    let ran = Sandbox::new().ok("truncate -s 8M f; echo data | dd of=f bs=1 seek=3000000 conv=notrunc status=none
        aegisx encrypt -k key f; aegisx decrypt -k key f.aegisx -o full
        aegisx decrypt -k key --sparse f.aegisx -o named; aegisx decrypt -k key --sparse -o piped < <(cat f.aegisx)
        cmp f named; cmp f piped; du -k named piped full | cut -f1");
    let kib: Vec<u64> = ran.text().lines().map(|line| line.parse().unwrap()).collect();
    assert!(kib[0] <= 64 && kib[1] <= 64 && kib[2] > 64, "{kib:?}");
}

#[test]
fn ok_exit_takes_the_codes_that_it_names() {
    let sandbox = Sandbox::new();
    let encrypt = "aegisx encrypt -k key -f -o x --ok-exit 1,137 --from-command -- sh -c";
    for end in ["exit 2", "kill -9 $$"] {
        sandbox.refuses(&format!("{encrypt} 'echo data; {end}'"), 1, "the command failed");
    }
    for code in [0, 1] {
        let script = format!("{encrypt} 'echo {code}; exit {code}'; aegisx decrypt -k key <x");
        assert_eq!(sandbox.ok(&script).text(), format!("{code}\n"));
    }
    sandbox.refuses("aegisx encrypt -k key --ok-exit 1 pass", 2, "--from-command");
}
