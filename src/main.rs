//! The `aegisx` command. Its code is in `cli`.

fn main() -> std::process::ExitCode {
    aegisx::__main()
}
