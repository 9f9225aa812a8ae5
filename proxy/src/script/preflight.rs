//! Asks for users' credentials before a script starts.

use std::{collections::BTreeSet, sync::Arc};

use toolgate_catalog::Custom;

use super::Foreign;
use crate::{call::Called, context::Context, failure::FailureKind};

/// Where a user has yet to give a credential that a script would need.
pub enum Lacking {
    Own,
    Other(Arc<Foreign>),
}

/// A script must not start, and change things, if it would then lack a user's credential. `tools`
/// are those that it could call; only what they declare themselves is followed.
pub async fn lacking_credential(
    context: &Context<'_>,
    calls_own_backend: bool,
    tools: &[&Custom],
) -> Option<Called> {
    if calls_own_backend && let Some(called) = check_credential(context, || Lacking::Own).await {
        return Some(called);
    }
    let targets = tools.iter().flat_map(|custom| custom.targets());
    for service in BTreeSet::from_iter(targets.filter_map(|target| target.service.as_deref())) {
        let Ok(foreign) = Foreign::find(context, service).map(Arc::new) else {
            continue;
        };
        let lacking = || Lacking::Other(foreign.clone());
        if let Some(called) = check_credential(&foreign.context(context), lacking).await {
            return Some(called);
        }
    }
    None
}

async fn check_credential(
    context: &Context<'_>,
    lacking: impl FnOnce() -> Lacking,
) -> Option<Called> {
    let credentials = &context.server.credentials;
    if !credentials.settings.use_elicitation {
        return None;
    }
    let failure = credentials.proof(context).await.err()?;
    Some(match failure.kind {
        FailureKind::CredentialMissing => Called::Lacks(lacking()),
        _ => Called::Done(failure.into()),
    })
}
