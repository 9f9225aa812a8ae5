//! The API server's answers, in plain words.

use std::time::Duration;

use crate::console::error::Error;

const TIMEOUT: Duration = Duration::from_secs(30);

/// `action` completes "You may not".
pub async fn attempt<T>(
    action: &str,
    request: impl Future<Output = Result<T, kube::Error>>,
) -> Result<T, Error> {
    let failed = |cause: &str| Error::Unavailable(format!("Cannot {action}: {cause}"));
    let outcome = (tokio::time::timeout(TIMEOUT, request).await)
        .map_err(|_| failed("the cluster does not answer."))?;
    outcome.map_err(|error| match error {
        kube::Error::Api(status) => match status.code {
            401 => failed("the cluster does not accept your credentials. Sign in again, and restart the console."),
            403 => Error::Forbidden(format!(
                "You may not {action}.\nKubernetes says: {}",
                status.message
            )),
            404 if status.details.iter().all(|about| about.name.is_empty()) => failed("toolgate's CRDs are not installed in this cluster."),
            409 => Error::Conflict("the plan"),
            _ => failed(&status.message),
        },
        kube::Error::HyperError(_) | kube::Error::Service(_) => {
            // The causes of a failed sign-in hold what its plugin printed.
            let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
            match causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()) {
                Some(cause) => failed(&format!("the cluster cannot be reached: {cause}")),
                None => failed("the cluster cannot be reached, or signing in failed. Try kubectl with this context."),
            }
        }
        _ => failed("the cluster's answer is not usable. Try kubectl with this context."),
    })
}
