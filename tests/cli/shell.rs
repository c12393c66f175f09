//! What only a Unix shell can show: descriptors, modes, symlinks and completion.

use crate::sandbox::*;

#[test]
fn a_passphrase_comes_from_any_descriptor_but_that_of_the_data() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt $CHEAP --passphrase-file pass key
        aegisx verify --passphrase-fd 7 key.aegisx 7<pass
        cat key.aegisx | aegisx verify --passphrase-command 'cat; cat pass'");
    sandbox.refuses("aegisx encrypt --passphrase-fd 3 other 3<&-", 1, "descriptor 3");
    sandbox.refuses("aegisx encrypt --passphrase-file /dev/stdin -o out < <(cat pass)", 2, "both");
}

#[test]
fn rekey_follows_a_symlink_and_keeps_the_mode() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        let listing = sandbox.ok("chmod 640 f.aegisx; ln -s f.aegisx link
            aegisx rekey -q -k key --new-key other link; test -L link
            aegisx verify -k other --quick f.aegisx; ls -l f.aegisx");
        assert!(listing.text().starts_with("-rw-r-----"), "{}", listing.text());
    }
}

#[test]
fn bash_completes_a_flag() {
    let sandbox = Sandbox::new();
    let script = "set +eu; aegisx completions bash >script; . ./script; COMP_WORDS=(aegisx decrypt --sal) COMP_CWORD=2; _aegisx aegisx --sal decrypt; echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.run(script).text(), "--salvage\n");
}
