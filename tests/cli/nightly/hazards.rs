//! Nights that meet missing disks, full disks, other runs, live trees and awkward names.

use super::*;

/// Mounts a tmpfs of `size` on `folder`, until the script ends.
fn mount(folder: &str, size: &str) -> String {
    format!(
        "mkdir -p {folder}; mount -t tmpfs -o size={size} none {folder}; trap 'umount -q {folder} || :' EXIT"
    )
}

#[test]
#[ignore = "needs root, to mount"]
fn nothing_is_deleted_under_a_mount_point_that_has_gone() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{}; touch top/{{1..9}} top/disk/a; {NIGHT}", mount("top/disk", "1m")));
    sandbox
        .run(&format!("rm top/9; {NIGHT}"))
        .exits(1)
        .says("no longer a mount point")
        .says("--max-delete");
    sandbox.ok("test -e v/disk/a.aegisx -a ! -e v/9.aegisx; rmdir top/disk");
    sandbox.refuses(NIGHT, 1, "no longer a mount point");
    sandbox.ok(&format!("{NIGHT} --max-delete 1; test ! -e v/disk; {NIGHT}"));
}

#[test]
#[ignore = "needs root, to mount"]
fn what_a_mount_point_had_hidden_replaces_nothing() {
    let sandbox = Sandbox::new();
    let hide = format!("mkdir -p top/disk; echo stale >top/disk/db; {}", mount("top/disk", "1m"));
    sandbox.ok(&format!("{hide}; echo current >top/disk/db; {NIGHT}"));
    (0..2).for_each(|_| _ = sandbox.refuses(NIGHT, 1, "no longer a mount point"));
    sandbox.ok(&format!("{NIGHT} -f; echo moved >top/disk/db; {NIGHT}; aegisx decrypt -k key <v/disk/db.aegisx | cmp - top/disk/db"));
}

#[test]
#[ignore = "needs root, to mount"]
fn one_file_system_leaves_a_mount_point_empty_and_its_outputs_alone() {
    let ran = Sandbox::new().ok(&format!(
        "{}; touch top/a top/disk/b; {NIGHT}; touch top/disk/c; {NIGHT} --one-file-system; find v/* | sort",
        mount("top/disk", "1m")
    ));
    assert_eq!(ran.text(), "v/a.aegisx\nv/disk\nv/disk/b.aegisx\n");
}

#[test]
#[ignore = "needs root, to mount"]
fn a_renamed_folder_gets_through_on_a_disk_that_is_over_half_full() {
    let ran = Sandbox::new().run(&format!(
        "{}; mkdir -p top/old; for i in 1 2 3; do head -c 1M /dev/urandom >top/old/$i; touch -d @170000000$i top/old/$i; done
        {NIGHT} -j1; mv top/old top/new
        for night in 1 2 3 4; do {NIGHT} -j1 && break; test $(ls v/*/* | xargs -n1 basename | sort -u | wc -l) = 3; done
        aegisx decrypt -k key --recursive v --output-dir back; diff -r top back",
        mount("v", "4500k")
    ));
    ran.exits(0).says("seem to be renamed").says("too full for both copies");
}

#[test]
fn a_second_run_exits_1_whichever_state_it_has() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("mkdir top; echo 1 >top/a; {NIGHT}"));
    for prefix in ["", "AEGISX_STATE_DIR=../second"] {
        sandbox.write(
            "second.sh",
            format!("unset FAULT FAULT_LIBRARY; {prefix} {NIGHT} 2>said; echo $? >code"),
        );
        let fault = sandbox.faulty("write 1 run");
        sandbox.ok(&format!("echo 2 >top/a; {fault} FAULT_COMMAND='sh second.sh' {NIGHT}"));
        assert_eq!(sandbox.read("code"), b"1\n");
        sandbox.ok("grep -q 'another run of aegisx' said");
    }
}

#[test]
fn a_file_that_vanishes_during_the_run_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("mkdir top; touch top/{{a,old}}; {NIGHT}; rm top/old; touch top/temporary"));
    let fault = sandbox.faulty("write 1 run");
    let ran = sandbox.run(&format!("{fault} FAULT_COMMAND='rm top/temporary' {NIGHT}"));
    ran.exits(0).says("warning: top/temporary: it vanished");
    assert_eq!(sandbox.ok("ls v").text(), "a.aegisx\n");
}

#[test]
fn a_name_that_is_too_long_blocks_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "mkdir top; echo 1 >top/old; touch -d @1700000000 top/{{a,old}}; {NIGHT}; rm top/old; touch -r top/a top/{}",
        "n".repeat(250)
    ));
    sandbox.run(NIGHT).exits(1).says("too long").says("--exclude");
    assert_eq!(sandbox.ok(&format!("ls v; {NIGHT} --exclude 'nnn*'")).text(), "a.aegisx\n");
}

#[test]
fn a_symlink_takes_the_place_of_a_file_and_its_parity() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "mkdir top; echo | tee top/{{a,b}} >/dev/null; {NIGHT} --parity 5; ln -sf a top/b"
    ));
    assert_eq!(
        sandbox.run(&format!("{NIGHT} --parity 5; ls v")).exits(0).text(),
        "a.aegisx\na.aegisx.parity\n"
    );
    sandbox.ok(&format!(
        "rm top/b; echo 2 >top/b; {NIGHT}; aegisx decrypt -k key <v/b.aegisx | cmp - top/b"
    ));
}

#[test]
fn empty_outputs_whose_names_differ_in_case_are_replaced() {
    Sandbox::new().ok(&format!(
        "mkdir top; echo 1 >top/Makefile; echo 2 >top/makefile; {NIGHT}; truncate -s0 v/*; {NIGHT}
        aegisx decrypt -k key --recursive v --output-dir back; diff -r top back"
    ));
}

#[test]
#[ignore = "needs strace"]
fn an_unchanged_night_opens_no_output_and_takes_few_calls_for_any_name() {
    let ran = Sandbox::new().ok(&format!(
        r#"mkdir top; for a in {{200..219}}; do for b in {{200..219}}; do touch "top/$(printf "\x$(printf %x $a)\x$(printf %x $b)")"; done; done
        {NIGHT} --parity 5; strace -f -qq -o ../calls {NIGHT} --parity 5
        test $(grep -c 'open.*\.aegisx[".]' ../calls) = 0; wc -l <../calls"#
    ));
    let calls: usize = ran.text().trim().parse().unwrap_or_else(|_| panic!("{}", ran.text()));
    assert!(calls < 10 * 400, "{calls}");
}

#[test]
fn mirrors_and_archives_leave_out_the_same() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p top/{cache/deep,false,build}; touch top/{a,b.tmp,'c d',cache/{x,deep/y},false/z,build/o}
        echo 'Signature: 8a477f597d28d172789f06886806bc55' >top/cache/CACHEDIR.TAG; echo no >top/false/CACHEDIR.TAG");
    let list = "*.tmp \n\nbuild/\nc d\n";
    let utf16 =
        "\u{feff}".encode_utf16().chain(list.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for list in [list.into(), format!("\u{feff}{}", list.replace('\n', "\r\n")).into_bytes(), utf16]
    {
        let ran = sandbox.write("list", list).ok(&format!(
            "flags='--exclude-from list --exclude-caches'; rm -rf back out
            {NIGHT} $flags; aegisx decrypt -k key --recursive v --output-dir back
            aegisx pack -k key $flags top -o - | aegisx unpack -k key -C out
            diff -r back out/top; cd back; find . -type f | sort"
        ));
        assert_eq!(ran.text(), "./a\n./cache/CACHEDIR.TAG\n./false/CACHEDIR.TAG\n./false/z\n");
    }
    sandbox.refuses(&format!("{NIGHT} --exclude-from missing"), 2, "missing");
    sandbox.write("list", "[a\n").refuses(
        &format!("{NIGHT} --exclude-from list"),
        2,
        "a [ needs its ]",
    );
}
