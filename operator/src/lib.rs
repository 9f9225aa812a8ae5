//! Watches resources, publishes bundles and writes status.
