//! What must hold for any input. Each function panics if it does not.

mod bundle;
mod description;
mod envelope;
mod filter;
pub mod mutate;
mod parameters;
mod sandbox;
mod script;

pub use bundle::bundle;
pub use description::description;
pub use envelope::envelope;
pub use filter::filter;
pub use parameters::parameters;
pub use sandbox::sandbox;
pub use script::script;

// Stand-ins for the two types, both derived, that the proxy's `rpc` takes from its neighbours.
mod notices {
    pub type Level = String;
}
mod subscription {
    pub type Interests = serde_json::Value;
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;

    fn replay(target: &str, check: fn(&[u8])) {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../seeds");
        for seed in fs::read_dir(seeds.join(target)).unwrap() {
            let seed = seed.unwrap().path();
            println!("{}", seed.display());
            let text = fs::read_to_string(&seed).unwrap();
            match seed.extension().unwrap() == "list" {
                true => text.split("\n\n").for_each(|one| check(one.as_bytes())),
                false => check(text.as_bytes()),
            }
        }
    }

    #[test]
    fn every_seed_passes() {
        replay("bundle", bundle);
        replay("envelope", envelope);
        replay("filter", filter);
        replay("graphql", description);
        replay("grpc", description);
        replay("openapi", description);
        replay("parameters", parameters);
        replay("sandbox", sandbox);
        replay("script", script);
    }
}
