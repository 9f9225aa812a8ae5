//! The commands, one to a file. The console has a module of its own.

pub mod add;
pub mod call;
pub mod completions;
pub mod crds;
pub mod diff;
pub mod exec;
pub mod expose;
pub mod generate;
pub mod init;
pub mod operator;
pub mod plan;
pub mod proxy;
pub mod reference;
pub mod search;
pub mod serve;
pub mod tools;
pub mod types;
pub mod validate;

// What several commands share.
mod cluster;
mod endpoint;
mod mode;
mod starter;
