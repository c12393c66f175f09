//! The ciphers beside their rivals: 64 KiB in place, on one core. Run it with `ciphers.sh`.

#[path = "ciphers/chart.rs"]
mod chart;
#[allow(dead_code, unused_imports, reason = "only sealing and opening are timed")]
#[path = "../../../src/cipher/mod.rs"]
mod cipher;
#[path = "ciphers/contenders.rs"]
mod contenders;
#[path = "ciphers/race.rs"]
mod race;

use std::process::ExitCode;
use std::{env, fs};

use cipher::{Backend, Cipher, Engine, Family, cpu_features};
use race::{Rates, Results};

/// What libaegis was built with.
const CFLAGS: &str = match option_env!("CFLAGS") {
    Some(flags) => flags,
    None => "",
};

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let chart_path = match &args[..] {
        [] => None,
        [flag, path] if flag == "--chart" => Some(path),
        _ => {
            eprintln!("usage: ciphers [--chart FILE]");
            return ExitCode::from(2);
        }
    };

    // libaegis picks its code at run time, so only these flags hold it to narrower vectors.
    let is_ruled_out = |backend| match backend {
        Backend::Vaes512 => CFLAGS.contains("-DDISABLE_AVX512"),
        Backend::Vaes256 => CFLAGS.contains("-DDISABLE_AVX2"),
        _ => false,
    };
    let engines: Vec<Engine> = Backend::ALL
        .into_iter()
        .filter(|&backend| !is_ruled_out(backend))
        .filter_map(|backend| Engine::new(backend).ok())
        .collect();
    let best = engines[0].backend();
    let results = race::run(contenders::all(&engines));

    println!("CPU features: {}.", cpu_features().join(" "));
    println!("libaegis: clang 19, `-O3 {CFLAGS}`.");
    println!("MiB/s, encrypt / decrypt: medians of {} interleaved rounds.\n", race::ROUNDS);
    print_rates(&results, &engines);
    print_ratios(&results, &engines);

    if let Some(path) = chart_path
        && let Err(error) = fs::write(path, chart::svg(&results, best))
    {
        eprintln!("cannot write {path}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn print_rates(results: &Results, engines: &[Engine]) {
    let mut columns = vec![contenders::LIBAEGIS];
    columns.extend(engines.iter().map(|engine| engine.backend().name()));
    columns.insert(2, contenders::BATCH);
    println!("| cipher | {} |", columns.join(" | "));
    println!("| --- |{}", " ---: |".repeat(columns.len()));
    for cipher in Cipher::ALL {
        print!("| {cipher} |");
        for column in &columns {
            print!(" {:.0} |", results.get(column, cipher));
        }
        println!();
    }

    let mut gcm = results.all_of(contenders::GCM).peekable();
    if gcm.peek().is_some() {
        println!("\n| {} | MiB/s |\n| --- | ---: |", contenders::GCM);
        for (library, rates) in gcm {
            println!("| {library} | {rates:.0} |");
        }
    }
}

fn print_ratios(results: &Results, engines: &[Engine]) {
    let row = |work: String, against: &str, ratio: Rates| {
        println!("| {work} | {against} | {ratio:.2} |");
    };
    let best = engines[0].backend().name();
    println!("\n| work | against | times as fast |\n| --- | --- | ---: |");

    let mut ratios = Vec::new();
    for cipher in Cipher::ALL {
        let ratio = results.get(best, cipher) / results.get(contenders::LIBAEGIS, cipher);
        row(format!("{cipher} on {best}"), contenders::LIBAEGIS, ratio);
        ratios.push(ratio);
    }
    let mean = Rates::geometric_mean(&ratios);
    row(format!("geometric mean on {best}"), contenders::LIBAEGIS, mean);
    for against in [contenders::LIBAEGIS, contenders::LIMIT] {
        for cipher in Cipher::ALL {
            let Some((_, theirs)) = results.all_of(cipher).find(|&(name, _)| name == against)
            else {
                continue;
            };
            let ratio = results.get(contenders::BATCH, cipher) / theirs;
            row(format!("{cipher} in a batch on {best}"), against, ratio);
        }
    }

    let backends = engines.iter().map(|engine| engine.backend());
    for backend in backends.filter(|b| matches!(b, Backend::Vaes512 | Backend::Vaes256)) {
        let work = format!("{} on {backend}", Cipher::Aegis128X2);
        let x2 = results.get(backend.name(), Cipher::Aegis128X2);
        let one_lane = results.get(backend.name(), Cipher::Aegis128L);
        row(work.clone(), "aegis-128l", x2 / one_lane);
        for (library, gcm) in results.all_of(contenders::GCM) {
            if library != contenders::SOFT_GCM {
                row(work.clone(), library, x2 / gcm);
            }
        }
    }

    let mut gcm = results.all_of(contenders::GCM);
    if let Some((library, gcm)) = gcm.find(|&(library, _)| library == contenders::SOFT_GCM) {
        let soft = |cipher| results.get(Backend::Soft.name(), cipher);
        for family in [Family::Aegis128X, Family::Aegis256X] {
            let members = Cipher::ALL.into_iter().filter(|c| c.family() == family);
            let fastest = members.max_by(|&a, &b| soft(a).encrypt.total_cmp(&soft(b).encrypt));
            let fastest = fastest.expect("a family has members");
            row(format!("{fastest} on soft"), library, soft(fastest) / gcm);
        }
    }
}
