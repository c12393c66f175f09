//! rclone's own S3 and SFTP servers on the loopback address, behind a relay that counts the bytes
//! which the server sends, and can drop or stall its connections.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use crate::sandbox::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    S3,
    Sftp,
}

#[derive(Default)]
pub struct Relay {
    pub sent: AtomicUsize,
    /// Unless it is 0, a connection breaks once this many bytes have passed either way, on all of them together.
    pub breaks_after: AtomicUsize,
    passed: AtomicUsize,
    pub hangs: AtomicBool,
}

impl Relay {
    pub fn break_after(&self, bytes: usize) {
        self.passed.store(0, SeqCst);
        self.breaks_after.store(bytes, SeqCst);
    }

    fn pass_on(&self, mut from: TcpStream, mut to: TcpStream, is_from_server: bool) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            self.sent.fetch_add(if is_from_server { len } else { 0 }, SeqCst);
            let is_broken =
                (1..=self.passed.fetch_add(len, SeqCst)).contains(&self.breaks_after.load(SeqCst));
            if is_broken || !self.hangs.load(SeqCst) && to.write_all(&buffer[..len]).is_err() {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}

/// It serves the folder `served` of its sandbox, as the remote `far`.
pub struct Server {
    process: Child,
    pub relay: Arc<Relay>,
    /// The start of a script that can reach it. Each run of rclone adds a line to `../runs`.
    pub setup: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, protocol: Protocol) -> Self {
        sandbox.folders(&["served/backups", "../logged"]);
        let (kind, login) = match protocol {
            Protocol::S3 => ("s3", ["--auth-key=tester,test-secret", "--etag-hash="]),
            Protocol::Sftp => ("sftp", ["--user=tester", "--pass=test-secret"]),
        };
        let log = sandbox.path("../server.log");
        // The tests change its files behind its back. With no cache at all, it would spin.
        let process = Command::new("rclone")
            .args(["serve", kind, "--config=", "--addr=127.0.0.1:0", "--dir-cache-time=20ms"])
            .args(login)
            .arg("--cache-dir")
            .args([sandbox.path("../cache"), sandbox.path("served")])
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let address = (0..600).find_map(|_| {
            thread::sleep(Duration::from_millis(50));
            let log = std::fs::read_to_string(&log).unwrap();
            let port = log.split_once("127.0.0.1:")?.1.split_once(|c: char| !c.is_ascii_digit())?.0;
            Some(SocketAddr::from(([127, 0, 0, 1], port.parse().ok()?)))
        });
        let (relay, listener) =
            (Arc::<Relay>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = listener.local_addr().unwrap().port();
        let remote = match protocol {
            Protocol::S3 => format!(
                "TYPE=s3,PROVIDER=Rclone,ENDPOINT=http://127.0.0.1:{port},ACCESS_KEY_ID=tester,SECRET_ACCESS_KEY=test-secret"
            ),
            // The passphrase `test-secret`, as `rclone obscure` spells it.
            Protocol::Sftp => format!(
                "TYPE=sftp,HOST=127.0.0.1,PORT={port},USER=tester,PASS=1MPvbLeA8w5WAAbFQXo9qukPZmqNvo8NqRLv,SHELL_TYPE=none"
            ),
        };
        sandbox.ok(r#"printf '#!/bin/sh\necho "$*" >>%q; env >%q; exec %q "$@"\n' "$PWD"/../{runs,variables} "$(which rclone)" >../logged/rclone
            chmod +x ../logged/rclone"#);
        let setup = format!(
            "export RCLONE_CONFIG=/dev/null RCLONE_CONFIG_FAR_{{{remote}}}; PATH=$PWD/../logged:$PATH;"
        );
        let server = Self { process, relay: relay.clone(), setup };
        let address = address.expect("the server has not started");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(address) else { continue };
                for (from, to, is_from_server) in
                    [(&client, &server, false), (&server, &client, true)]
                {
                    let (relay, from, to) =
                        (relay.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || relay.pass_on(from, to, is_from_server));
                }
            }
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
