//! Runs JavaScript in wasmtime under limits.
