//! The encryption rates as an SVG bar chart.

use crate::cipher::{Backend, Cipher};
use crate::contenders::{BATCH, GCM, LIBAEGIS, SOFT_GCM};
use crate::race::Results;

const WIDTH: usize = 760;
const LABELS: usize = 110;
const LONGEST_BAR: f64 = 480.0;
const BAR: usize = 16;
const GAP: usize = 12;

pub fn svg(results: &Results, backend: Backend) -> String {
    let ciphers = Cipher::ALL.map(|cipher| cipher.to_string());
    let mut groups = Vec::new();
    for cipher in ciphers.iter().map(String::as_str).chain([GCM]) {
        let mut bars = Vec::new();
        for (library, rates) in results.all_of(cipher) {
            if library == backend.name() {
                bars.insert(0, ("aegisx, one message", "#54aeff", rates.encrypt));
            } else if library == BATCH {
                bars.insert(0, ("aegisx, in a batch", "#0969da", rates.encrypt));
            } else if library == LIBAEGIS || (cipher == GCM && library != SOFT_GCM) {
                bars.push((library, "#8c959f", rates.encrypt));
            }
        }
        if !bars.is_empty() {
            groups.push((cipher, bars));
        }
    }
    let all_bars = groups.iter().flat_map(|(_, bars)| bars);
    let fastest = all_bars.map(|&(_, _, rate)| rate).fold(0.0, f64::max);

    let title = format!("Encryption in MiB/s: 64 KiB messages, one core, {backend}");
    let mut shapes = vec![format!(r#"<text x="{GAP}" y="24" font-weight="bold">{title}</text>"#)];
    let mut y = 40;
    for (cipher, bars) in groups {
        shapes.push(text(GAP, y, cipher));
        for (library, colour, rate) in bars {
            let length = (LONGEST_BAR * rate / fastest).round() as usize;
            shapes.push(format!(
                r#"<rect x="{LABELS}" y="{y}" width="{length}" height="{BAR}" fill="{colour}"/>"#
            ));
            shapes.push(text(LABELS + length + 6, y, &format!("{rate:.0} {library}")));
            y += BAR + 2;
        }
        y += GAP;
    }

    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        shapes.join("\n")
    )
}

/// Text level with the bar whose top is at `y`.
fn text(x: usize, y: usize, content: &str) -> String {
    format!(r#"<text x="{x}" y="{}">{content}</text>"#, y + BAR - 4)
}
