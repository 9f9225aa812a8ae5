//! What the operator and the proxies keep in a gateway namespace.
