//! Prepares JavaScript and TypeScript for the sandbox.
