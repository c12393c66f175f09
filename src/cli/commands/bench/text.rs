//! Shows the measurements, and says what follows from them.

use aegisx::{Argon2Cost, Backend, Cipher, Family};
use console::style;
use serde_json::{Value, json};

use super::measure::{Measured, Measurements, Rate};
use crate::cli::commands::inspect::describe_cost;
use crate::cli::sys;
use crate::cli::terminal::names::size;

/// The columns of a chart row before its bar.
const ROW_WIDTH: usize = 48;
const PLAIN_WIDTH: usize = 78;

pub(super) struct Report {
    pub measurements: Measurements,
    /// The best one first.
    pub backends: Vec<Backend>,
    pub ciphers: Vec<Cipher>,
    pub sizes: Vec<usize>,
    pub headline: usize,
    pub threads: usize,
}

impl Report {
    pub fn json(&self) -> Value {
        let rounded = |value: f64, scale: f64| (value * scale).round() / scale;
        let entries = |&Measured { case, encrypt, decrypt }| {
            [("encrypt", encrypt), ("decrypt", decrypt)].map(|(operation, rate): (_, Rate)| {
                json!({
                    "cipher": case.cipher.to_string(),
                    "nu": case.cipher.nu(),
                    "backend": case.backend.name(),
                    "operation": operation,
                    "bytes": case.bytes,
                    "threads": case.threads,
                    "mib_per_s": rounded(rate.mib_per_s, 1e3),
                    "spread": rounded(rate.spread, 1e4),
                })
            })
        };
        json!({
            "cpu": cpu(),
            "features": Backend::cpu_features(),
            "recommended": self.ranking(None).first().map(|best| self.flags(best)),
            "memcpy_mib_per_s": rounded(self.measurements.memcpy.mib_per_s, 1e3),
            "argon2_seconds": rounded(self.measurements.argon2.as_secs_f64(), 1e3),
            "results": self.measurements.results.iter().flat_map(entries).collect::<Vec<_>>(),
        })
    }

    pub fn text(&self, terminal: bool) -> String {
        let backends: Vec<_> = self.backends.iter().map(|backend| backend.name()).collect();
        let features = Backend::cpu_features();
        let mut lines = vec![
            format!("CPU       {}", cpu()),
            format!(
                "Features  {}",
                if features.is_empty() { "none that help".into() } else { features.join(" ") }
            ),
            format!("Backend   {}", backends.join(" ")),
        ];
        for &backend in &self.backends {
            lines.extend(self.chart(backend, terminal));
            lines.extend(self.sweep(backend));
        }
        lines.push(String::new());
        let seconds = self.measurements.argon2.as_secs_f64();
        lines.push(format!(
            "A passphrase takes {seconds:.2} s ({}).",
            describe_cost(Argon2Cost::default())
        ));
        lines.extend(self.recommendation("Recommended", None));
        let fastest = self.ranking(None).first().map(|best| best.case.cipher.family());
        if fastest != Some(Family::Aegis256X) {
            lines.extend(self.recommendation("With a 256-bit key", Some(Family::Aegis256X)));
        }
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn chart(&self, backend: Backend, terminal: bool) -> Vec<String> {
        let memcpy = self.measurements.memcpy;
        let rows: Vec<_> = self
            .ciphers
            .iter()
            .filter_map(|&cipher| self.find(backend, cipher, self.headline, 1))
            .collect();
        let rates = rows.iter().flat_map(|row| [row.encrypt, row.decrypt]).chain([memcpy]);
        let longest = rates.map(|rate| rate.mib_per_s).fold(0.0, f64::max);
        let width = if terminal {
            usize::from(console::Term::stdout().size().1).min(120)
        } else {
            PLAIN_WIDTH
        };
        let row = |name: &str, operation: &str, rate: Rate, speed_up: Option<f64>| {
            let cells = (rate.mib_per_s / longest * width.saturating_sub(ROW_WIDTH + 1) as f64)
                .ceil() as usize;
            let bar = if terminal {
                style("█".repeat(cells)).cyan().to_string()
            } else {
                "#".repeat(cells)
            };
            let speed_up = speed_up.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default();
            let spread = format!("{:.1}%", 100.0 * rate.spread);
            format!(
                "{name:<12} {operation:<7} {:>8.0} {spread:>7} {speed_up:>9} {bar}",
                rate.mib_per_s
            )
        };

        let title = format!("{}, one core", size(self.headline as u64));
        let mut lines = vec![
            String::new(),
            format!("{title:<20} {:>8} {:>7} {:>9} ({})", "MiB/s", "spread", "vs nu=1", backend),
        ];
        for measured in rows {
            let base = self.base(measured);
            let name = measured.case.cipher.to_string();
            lines.push(row(
                &name,
                "encrypt",
                measured.encrypt,
                base.map(|base| measured.encrypt.mib_per_s / base.encrypt.mib_per_s),
            ));
            lines.push(row(
                "",
                "decrypt",
                measured.decrypt,
                base.map(|base| measured.decrypt.mib_per_s / base.decrypt.mib_per_s),
            ));
        }
        lines.push(row("memcpy", "", memcpy, None));
        lines
    }

    fn sweep(&self, backend: Backend) -> Vec<String> {
        let row = |title: &str, cell: &dyn Fn(Cipher) -> String| {
            format!(
                "{title:<20}{}",
                self.ciphers
                    .iter()
                    .map(|&cipher| format!("{:>9}", cell(cipher)))
                    .collect::<String>()
            )
        };
        let rates = |title: &str, bytes, threads| {
            row(title, &|cipher| {
                self.find(backend, cipher, bytes, threads)
                    .map(|found| format!("{:.0}", found.encrypt.mib_per_s))
                    .unwrap_or_default()
            })
        };
        let mut lines = vec![String::new(), row("Encrypt, MiB/s", &short_name)];
        lines.extend(self.sizes.iter().map(|&bytes| rates(&size(bytes as u64), bytes, 1)));
        if self.sizes.len() > 1 && self.ciphers.iter().any(|cipher| cipher.nu() == 1) {
            lines.push(row(
                "overtakes nu=1 at",
                &|cipher| match self.overtakes_at(backend, cipher) {
                    _ if cipher.nu() == 1 => "-".into(),
                    Some(bytes) => size(bytes as u64),
                    None => "never".into(),
                },
            ));
        }
        if self.threads > 1 {
            lines.push(rates(
                &format!("{}, {} threads", size(self.headline as u64), self.threads),
                self.headline,
                self.threads,
            ));
        }
        lines
    }

    /// The smallest size from which `cipher` stays ahead of ν = 1.
    fn overtakes_at(&self, backend: Backend, cipher: Cipher) -> Option<usize> {
        let is_ahead = |bytes: &&usize| {
            let measured = self.find(backend, cipher, **bytes, 1);
            measured.is_some_and(|measured| {
                self.base(measured)
                    .is_some_and(|base| measured.encrypt.mib_per_s > base.encrypt.mib_per_s)
            })
        };
        self.sizes.iter().rev().take_while(is_ahead).last().copied()
    }

    fn recommendation(&self, title: &str, family: Option<Family>) -> Option<String> {
        let ranking = self.ranking(family);
        let best = ranking.first()?;
        let noise = |other: &Measured| best.both().spread.max(other.both().spread).max(0.01);
        let is_close = |other: &&&Measured| {
            other.both().mib_per_s >= best.both().mib_per_s * (1.0 - noise(other))
        };
        let close: Vec<_> =
            ranking[1..].iter().filter(is_close).map(|other| self.flags(other)).collect();
        let caveat = if close.is_empty() {
            String::new()
        } else {
            format!("  (within noise of {})", close.join(", "))
        };
        Some(format!("{title}: {}{caveat}", self.flags(best)))
    }

    /// The one-core results at the headline size, fastest first.
    fn ranking(&self, family: Option<Family>) -> Vec<&Measured> {
        let competes = |Measured { case, .. }: &&Measured| {
            case.bytes == self.headline
                && case.threads == 1
                && family.is_none_or(|family| family == case.cipher.family())
        };
        let mut ranking: Vec<_> = self.measurements.results.iter().filter(competes).collect();
        ranking.sort_by(|a, b| b.both().mib_per_s.total_cmp(&a.both().mib_per_s));
        ranking
    }

    fn flags(&self, Measured { case, .. }: &Measured) -> String {
        let is_default = Some(case.backend) == self.backends.first().copied();
        let backend =
            if is_default { String::new() } else { format!(" --backend {}", case.backend) };
        format!("--cipher {}{backend}", short_name(case.cipher))
    }

    /// The same case at ν = 1.
    fn base(&self, Measured { case, .. }: &Measured) -> Option<&Measured> {
        self.find(case.backend, Cipher::new(case.cipher.family(), 1)?, case.bytes, case.threads)
    }

    fn find(
        &self,
        backend: Backend,
        cipher: Cipher,
        bytes: usize,
        threads: usize,
    ) -> Option<&Measured> {
        self.measurements.results.iter().find(|Measured { case, .. }| {
            (case.backend, case.cipher, case.bytes, case.threads)
                == (backend, cipher, bytes, threads)
        })
    }
}

fn short_name(cipher: Cipher) -> String {
    cipher.to_string().trim_start_matches("aegis-").to_owned()
}

fn cpu() -> String {
    sys::cpu_name().unwrap_or_else(|| std::env::consts::ARCH.into())
}
