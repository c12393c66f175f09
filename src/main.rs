//! The `aegisx` command.

fn main() -> std::process::ExitCode {
    aegisx::cli::main()
}
