//! The findings as JSON. A field that has been released keeps its name and its type.

use serde_json::{Value, json};

use super::words::{cipher_flags, family_name, kdf_flags};
use crate::bench::findings::{Bottleneck, Findings};
use crate::bench::measure::{Limit, Measured};
use crate::cipher::Backend;

pub(super) fn json(findings: &Findings) -> Value {
    let measurements = &findings.measurements;
    let measured = findings.fastest(None).first().copied();
    let results = measurements.results.iter().flat_map(|measured| results(findings, measured));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "date": humantime::format_rfc3339_seconds(findings.date).to_string(),
        "cpu": findings.cpu,
        "features": Backend::cpu_features(),
        "busy": findings.is_busy(),
        "waiting": fraction(measurements.waiting),
        // Scripts paste this, so it holds flags even when there is no advice to give.
        "recommended": cipher_flags(findings, measured.unwrap_or(findings.default_case())),
        "recommended_by": if measured.is_some() { "measurement" } else { "default" },
        "memcpy_mib_per_s": figure(measurements.memcpy.mib_per_s),
        "argon2_seconds": figure(findings.argon2.time.as_secs_f64()),
        "aes_limits": measurements.limits.iter().map(limit).collect::<Vec<_>>(),
        "results": results.collect::<Vec<_>>(),
        "disk": disk(findings),
        "kdf": kdf(findings),
    })
}

fn results(findings: &Findings, measured: &Measured) -> [Value; 2] {
    let &Measured { case, encrypt, decrypt, batch } = measured;
    let operations = [("encrypt", encrypt, batch.encrypt), ("decrypt", decrypt, batch.decrypt)];
    operations.map(|(operation, rate, batch)| {
        json!({
            "cipher": case.cipher.to_string(),
            "nu": case.cipher.nu(),
            "backend": case.backend.name(),
            "operation": operation,
            "bytes": case.bytes,
            "threads": case.threads,
            "mib_per_s": figure(rate.mib_per_s),
            "batch_mib_per_s": figure(batch.mib_per_s),
            "spread": fraction(rate.spread),
            "share_of_aes_limit": findings.share(case, rate).map(fraction),
        })
    })
}

fn limit(limit: &Limit) -> Value {
    json!({
        "family": family_name(limit.family),
        "threads": limit.threads,
        "mib_per_s": figure(limit.rate.mib_per_s),
        "spread": fraction(limit.rate.spread),
    })
}

fn disk(findings: &Findings) -> Option<Value> {
    let (folder, disk) = findings.disk.as_ref()?;
    let cipher = findings.against_disk();
    let name = |bottleneck| match bottleneck {
        Bottleneck::Disk => "disk",
        Bottleneck::Cipher => "cipher",
    };
    Some(json!({
        "dir": folder.to_string_lossy(),
        "direct": disk.is_direct,
        "bytes": disk.bytes,
        "cipher": cipher.case.cipher.to_string(),
        "write_mib_per_s": figure(disk.write),
        "read_mib_per_s": figure(disk.read),
        "write_limit": findings.bottleneck(disk.write, cipher.batch.encrypt).map(name),
        "read_limit": findings.bottleneck(disk.read, cipher.batch.decrypt).map(name),
    }))
}

fn kdf(findings: &Findings) -> Option<Value> {
    let (target, found) = findings.kdf_target?;
    Some(json!({
        "target_seconds": target.as_secs_f64(),
        "seconds": figure(found.time.as_secs_f64()),
        "flags": kdf_flags(found.cost),
        "memory_kib": found.cost.memory_kib,
        "passes": found.cost.passes,
        "lanes": found.cost.lanes,
    }))
}

fn figure(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

fn fraction(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
