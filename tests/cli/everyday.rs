//! `diff`, and the flags that people know from tar, zstd and ssh-keygen.

mod blind_spots;
mod diff;
mod flags;
mod signers;
