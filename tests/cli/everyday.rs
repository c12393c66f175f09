//! `diff`, and the flags that people know from tar, zstd and ssh-keygen.

mod diff;
mod flags;
mod signers;
