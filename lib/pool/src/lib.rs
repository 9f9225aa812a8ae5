//! What the operator and the proxies of one pool keep in its gateway namespace.
//!
//! | Object | Written by | Holds |
//! |---|---|---|
//! | Secret `bundle-ID` | the operator | one Exposition |
//! | Secret `description-HASH-N` | the operator | one part of a compressed description |
//! | Secret `keys` | the operator | the key ring |
//! | Lease `proxy-NAME` | that proxy | how far it has applied the Secrets, and what failed |
//!
//! One watch carries all the Secrets, so a proxy sees a description before the bundle that uses it.

mod description;
mod follower;
mod keys;
mod lease;
mod record;
mod secret;
mod store;
mod watch;
mod workers;

pub use description::PackedDescription;
pub use follower::{Target, follow};
pub use keys::KeyRing;
pub use lease::{PROXY_LEASES, Report, announce, process_name};
pub use record::{Content, Envelope, Record};
pub use secret::packed_size;
pub use store::Store;
pub use watch::{Change, version, watch, watch_if_defined};
pub use workers::Workers;
