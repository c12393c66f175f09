//! The `aegisx` command.

fn main() {}
