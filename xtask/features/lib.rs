//! Unifies dependency features. Cargo recompiles a crate for each distinct feature set. The command
//! line, xtask, the tests and the wheel all select this crate, so they share one build.
