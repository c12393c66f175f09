//! `--signer` files that are shared with ssh-keygen.

use crate::sandbox::*;

#[test]
#[ignore = "needs ssh-keygen"]
fn a_line_counts_exactly_if_ssh_keygen_takes_it_for_aegisx() {
    let sandbox = Sandbox::with_file(10);
    sandbox.ok("for name in me you; do ssh-keygen -q -t ed25519 -N '' -f $name; done
        ssh-keygen -q -t rsa -b 2048 -N '' -f rsa; aegisx sign -q --signing-key me f.aegisx
        ssh-keygen -q -Y sign -n aegisx -f me f");
    let [me, you, rsa] =
        ["me.pub", "you.pub", "rsa.pub"].map(|it| String::from_utf8(sandbox.read(it)).unwrap());
    let colleagues = format!("r@x {rsa}g@x namespaces=\"git\" {you}*@x cert-authority {you}");
    for (identity, before, counts) in [
        ("ssh-backup@web1", "ssh-backup@web1", true),
        ("ssh-rsa", "ssh-rsa", true),
        ("a#1@x", "a#1@x", true),
        ("cn=a", "cn=a", true),
        ("a b", "\"a b\"", true),
        ("a@x", "*@x,!b@x", true),
        ("a", "a,!*", false),
        ("a", "!a", false),
        ("a", "a namespaces=\"aegisx\"", true),
        ("a", "a NameSpaces=\"git,aeg?s*\"", true),
        ("a", "a namespaces=\"git\"", false),
        ("a", "a namespaces=\"AEGISX\"", false),
        ("a", "a namespaces=\"aegis\"", false),
        ("a", "a namespaces=\"git, aegisx\"", false),
        ("a", "a namespaces=\"[a]egisx\"", false),
        ("a", "a namespaces=\"*,!aegis*\"", false),
        ("a", "a namespaces=\"\"", false),
        ("a", "a namespaces=aegisx", false),
        ("a", "a namespaces=\"aegisx\",", false),
        ("a", "a namespaces=\"aegisx\",namespaces=\"aegisx\"", false),
        ("a", "a namespaces=\"aegisx\",cert-authority", false),
        ("a", "a valid-after=\"20200101\",valid-before=\"209901011200Z\"", true),
        ("a", "a valid-before=\"20200101\"", false),
        ("a", "a valid-after=\"20990101Z\"", false),
        ("a", "a valid-after=\"19700101Z\"", false),
        ("a", "a valid-before=\"2099\"", false),
        ("a", "a no-pty", false),
        ("a", "a #", false),
    ] {
        sandbox.write("allowed", format!("{colleagues}{before} {me}"));
        let theirs =
            format!("ssh-keygen -Y verify -f allowed -I '{identity}' -n aegisx -s f.sig <f");
        assert_eq!(sandbox.run(&theirs).code() == 0, counts, "ssh-keygen: {before}");
        let ours = sandbox.run("aegisx verify --no-key --signer allowed f.aegisx");
        assert_eq!(ours.code() == 0, counts, "{before}: {}", ours.stderr);
    }
}
