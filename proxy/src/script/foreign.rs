//! Another Service of the same namespace, as a custom tool reaches it.

use std::sync::Arc;

use toolgate_catalog::Identity;

use crate::{
    Exposition,
    auth::Guard,
    caller::Caller,
    context::Context,
    exposition::Server,
    failure::{Failure, FailureKind},
    routes::Route,
};

pub struct Foreign {
    exposition: Arc<Exposition>,
    caller: Arc<Caller>,
}

impl Foreign {
    /// `entry` is of the endpoint that the client called, and `service` is `name:version`.
    pub fn find(entry: &Context, service: &str) -> Result<Self, Failure> {
        let refuse = |kind, cause: &str| {
            entry.warn(&format!(
                "a custom tool cannot call Service {service:?}: {cause}"
            ));
            Failure::new(
                kind,
                format!("Service {service:?} cannot be called: {cause}"),
            )
        };
        let routes = entry.gateway.routes.load();
        let exposition = match routes.of_service(&entry.server.namespace, service) {
            Some(Route::To(exposition) | Route::Older(exposition)) => exposition.clone(),
            Some(Route::Ambiguous) => {
                return Err(refuse(
                    FailureKind::InvalidInput,
                    "it has several plans, and none is the latest",
                ));
            }
            None => {
                return Err(refuse(
                    FailureKind::InvalidInput,
                    "this proxy has no Exposition of it",
                ));
            }
        };
        let Some(server) = &exposition.server else {
            return Err(refuse(
                FailureKind::Unreachable,
                "its Exposition is not being served",
            ));
        };
        // The bundles of the two arrive one by one, so the check that compiling made is not enough.
        if server.credentials.settings.authenticates() && !entry.server.endpoint.may_lend {
            return Err(refuse(
                FailureKind::AccessDenied,
                "its credential is not for anonymous callers",
            ));
        }
        let guest = || caller_of(server, entry.caller);
        let caller = entry.caller.as_guest(service, &exposition, guest);
        Ok(Self { exposition, caller })
    }

    pub fn context<'a>(&'a self, entry: &'a Context<'a>) -> Context<'a> {
        let server = self
            .exposition
            .server
            .as_ref()
            .expect("only a served one is found");
        entry.for_another(server, &self.caller)
    }
}

/// A token says something only to a plan that trusts its issuer.
fn caller_of(server: &Server, caller: &Caller) -> Caller {
    let trusted = caller.token.as_ref().filter(|token| match &server.guard {
        Guard::OAuth(oauth) => oauth
            .configuration
            .authorization_servers
            .contains(&token.issuer),
        _ => false,
    });
    let identity = match trusted {
        Some(_) => caller.identity.clone(),
        None => Identity {
            is_system: caller.identity.is_system,
            ..Identity::default()
        },
    };
    Caller::new(&server.endpoint, identity, trusted.cloned())
}
