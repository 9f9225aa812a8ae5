//! The commands that end by themselves, one to a file, and what several of them share.

pub mod add;
pub mod call;
mod cluster;
pub mod completions;
pub mod crds;
pub mod diff;
mod endpoint;
pub mod exec;
pub mod expose;
pub mod generate;
pub mod init;
pub mod plan;
pub mod project;
pub mod reference;
pub mod search;
pub mod starter;
pub mod tools;
pub mod types;
