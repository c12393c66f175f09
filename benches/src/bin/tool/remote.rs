//! Uploads to rclone's own servers on the loopback address.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::race::{race_after, row};
use crate::shell::{printed, run};

pub fn uploads() {
    run("mkdir -p served/bucket && ./aegisx encrypt -k key 1g -o sealed");
    for (kind, login) in [("s3", "--auth-key=tester,test-secret"), ("sftp", "--no-auth")] {
        let address = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let address = address.expect("a free port");
        let mut server = Command::new("rclone")
            .args(["serve", kind, "served", "--config=", "--cache-dir=cache", login])
            .args(["--dir-cache-time=1s", &format!("--addr={address}")])
            .stderr(Stdio::null())
            .spawn()
            .expect("rclone");
        while TcpStream::connect(address).is_err() {
            assert!(matches!(server.try_wait(), Ok(None)), "the server has ended");
            thread::sleep(Duration::from_millis(50));
        }
        let settings = match kind {
            "s3" => format!(
                "provider = Rclone\nendpoint = http://{address}\n\
                 access_key_id = tester\nsecret_access_key = test-secret"
            ),
            _ => format!(
                "host = 127.0.0.1\nport = {}\nshell_type = none\n\
                 pass = 1MPvbLeA8w5WAAbFQXo9qukPZmqNvo8NqRLv",
                address.port()
            ),
        };
        std::fs::write("rclone.conf", format!("[far]\ntype = {kind}\n{settings}\n"))
            .expect("a file");

        let setup = "export RCLONE_CONFIG=rclone.conf &&";
        let ours = "./aegisx encrypt -k key 1g -o rclone:far:bucket/$$";
        let copy = format!("{setup} rclone -q copyto sealed far:bucket/$$");
        let clear = || run("rm -f served/bucket/* && sync");
        let [upload, copy] = race_after(clear, 3, [&format!("{setup} {ours}"), &copy]);
        row(&format!("encrypt 1 GiB to {kind}"), upload, "`rclone copyto`", copy, "1.2");
        let memory = printed(&format!("{setup} env time -f %M {ours} 2>&1"))[0] / 1024.0;
        println!("| the larger of aegisx and rclone takes {memory:.0} MiB |");
        server.kill().and_then(|()| server.wait()).expect("the end of the server");
    }
    run("rm -r served sealed");
}
