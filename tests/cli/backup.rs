//! `aegisx backup`, and reading the nights that it stores.

mod damage;
mod guards;
mod manual;
mod model;
mod nights;
mod remotes;
mod server;

use serde_json::Value;

use crate::sandbox::*;

const DAY: i64 = 24 * 60 * 60;

impl Sandbox {
    /// With the folder `d`, which is large enough that small increments take long to outweigh it.
    fn with_source() -> Self {
        let sandbox = Self::new();
        sandbox
            .ok("mkdir -p d/sub; head -c 400K /dev/urandom >d/big; echo a >d/a; echo b >d/sub/b");
        sandbox
    }

    /// Runs `before`, and then backs `d` up to `v`, which must succeed. Returns what `--json` prints.
    #[track_caller]
    fn back_up(&self, before: &str, flags: &str) -> Value {
        self.ok(&format!("{before}\naegisx backup -q -k key d --to v --json {flags}")).json()
    }

    /// The start of a script in which the clock is ahead by this many days.
    fn on_day(&self, day: i64) -> String {
        format!("{} export FAULT_CLOCK={};", self.faulty("none 1 fail"), day * DAY)
    }

    fn history(&self, backup: &str) -> Vec<Value> {
        let ran = self.run(&format!("aegisx list {backup} --history --json")).exits(0);
        ran.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The numbers of the nights in `v`, with `F` for a full one and `!` for an incomplete one.
    fn nights(&self) -> String {
        let word = |night: &Value| {
            let (full, bad) = (night["full"] == true, night["complete"] == false);
            format!(
                "{}{}{}",
                night["number"],
                if full { "F" } else { "" },
                if bad { "!" } else { "" }
            )
        };
        Vec::from_iter(self.history("v").iter().map(word)).join(" ")
    }
}
