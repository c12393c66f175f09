//! Runs the commands of docs/backups.md, with its cron line, its systemd unit and its disaster drills.

use super::server::{Protocol, Server};
use crate::sandbox::*;

fn blocks(language: &str) -> String {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/backups.md")).unwrap();
    let start = format!("```{language}\n");
    page.split(&start).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

#[test]
#[ignore = "needs bsdtar, zstd, rclone and ssh-keygen"]
fn the_recipes_and_the_drills_work() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, Protocol::S3);
    // bsdtar would hide the variable that the usual stand-in for the binary needs.
    let setup = server.setup.replace("CONFIG_FAR", "CONFIG_S3")
        + "export HOME=$PWD; mkdir -p ../real; ln -sf $AEGISX_BINARY ../real/aegisx; PATH=$PWD/../real:$PATH\n";
    sandbox.ok(
        "mkdir -p photos/2026; echo cat >photos/2026/cat.jpg; head -c 3M /dev/urandom >photos/raw",
    );
    sandbox.run(&(setup.clone() + &blocks("sh"))).exits(0);
    sandbox.ok("for it in restored drill/restored drill/from-s3 by-tar from-parts from-tar from-bsdtar; do diff -r photos $it/photos; done
        cmp disk.img restored.img; [[ $(<old/photos/2026/cat.jpg) == cat ]]");

    // Cron gives a job only /bin/sh, HOME and PATH, and mails whatever it prints.
    let cron = blocks("crontab").splitn(6, ' ').last().unwrap().to_owned();
    let unit = blocks("ini")
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart="))
        .unwrap()
        .replace("%h", "$HOME");
    for job in [cron, unit] {
        let job = job.replace("/mnt/usb", "$HOME/usb");
        sandbox.write("job", job).ok(&format!("{setup} env -i HOME=$HOME PATH=$PATH sh job"));
    }
    assert_eq!(sandbox.history("usb/nightly").len(), 2);
    sandbox.ok("aegisx diff -k backup.key usb/nightly -C /");
}
