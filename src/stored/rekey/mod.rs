//! Changes the slots of a stored file, and keeps its parity and its signature in step.
