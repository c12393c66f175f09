//! File encryption with AEGIS-128X and AEGIS-256X.

mod cipher;
mod sampler;
