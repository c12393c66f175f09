//! The discrete Gaussian sampler behind padding.
