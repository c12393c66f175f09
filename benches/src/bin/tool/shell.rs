//! Runs commands in the working folder, and sets it up for them.

use std::process::{Command, Stdio};
use std::{env, fs};

pub const CP: &str = "cp --reflink=never 1g out";

/// Stdout goes to /dev/null. A shell is used only where one is needed, since it takes time too.
pub fn run(command: &str) {
    let words: Vec<_> = if command.contains(['|', '<', '>', '&']) {
        vec!["sh", "-c", command]
    } else {
        command.split_whitespace().collect()
    };
    let status = Command::new(words[0]).args(&words[1..]).stdout(Stdio::null()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command}: {status:?}");
}

pub fn peak_memory(arguments: &str) -> f64 {
    printed(&format!("taskset -c 0,1 time -f %M ./aegisx {arguments} -k key 2>&1 >/dev/null"))[0]
        / 1024.0
}

/// The numbers that a shell command prints.
pub fn printed(command: &str) -> Vec<f64> {
    let output = Command::new("sh").args(["-c", command]).output().expect("a shell");
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command}: {text}");
    text.split_whitespace().map(|word| word.parse().expect("a number")).collect()
}

/// A virtual machine may hand idle pages back to its host, and then pay far more to fault them in
/// than to fill them. This gives every command the same freshly freed pages; `cold` times the rest.
pub fn warm_pages() {
    run(CP);
    remove_output();
}

pub fn remove_output() {
    if fs::exists("out").expect("the folder") {
        fs::remove_file("out").expect("the last output");
    }
}

pub fn make_tree(count: u32, file_len: usize) {
    for number in 0..count {
        let folder = format!("tree{count}/{}", number / 1000);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(format!("{folder}/{number}"), vec![7; file_len]))
            .expect("a small file");
    }
}

/// Makes the build that `AEGISX_BEFORE` names `./before`, and says whether it names one.
pub fn copy_other_build() -> bool {
    let other = env::var_os("AEGISX_BEFORE");
    other.map(|path| fs::copy(path, "before").expect("the other build")).is_some()
}

/// The same command for `./before`. Release 0.1 has no `--no-sync`, and does not sync.
pub fn for_other_build(command: &str) -> String {
    let command = command.replace("./aegisx", "./before");
    let knows_flag = printed("./before encrypt --help | grep -c -e --no-sync || :")[0] > 0.0;
    if knows_flag { command } else { command.replace(" --no-sync", "") }
}
