//! Drives a server with the official Rust client. `tests/clients/README.md` has the interface.

use anyhow::{Context, Result, bail};
use rmcp::model::{CallToolRequestParams, JsonObject, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, ServiceError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::json;
use tokio::process::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [opening, calls, server, server_arguments @ ..] = arguments.as_slice() else {
        bail!("usage: rmcp-client initialize|discover CALLS URL|COMMAND...");
    };
    let calls: Vec<(String, JsonObject)> = serde_json::from_str(calls)?;
    let lifecycle = match opening.as_str() {
        "initialize" => ClientLifecycleMode::Initialize,
        _ => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
    };

    let client = if server.starts_with("http://") {
        let transport = StreamableHttpClientTransport::from_uri(server.as_str());
        ().serve_with_lifecycle(transport, lifecycle).await?
    } else {
        let mut command = Command::new(server);
        command.args(server_arguments);
        let transport = TokioChildProcess::new(command)?;
        ().serve_with_lifecycle(transport, lifecycle).await?
    };

    let peer = client
        .peer_info()
        .context("the server did not introduce itself")?;
    let tools = client.list_all_tools().await?;
    let mut results = Vec::new();
    for (name, arguments) in calls {
        let call = CallToolRequestParams::new(name).with_arguments(arguments);
        results.push(match client.call_tool(call).await {
            Ok(result) => json!(result),
            Err(ServiceError::McpError(error)) => json!({ "code": error.code }),
            Err(error) => return Err(error.into()),
        });
    }
    client.cancel().await?;

    let report = json!({ "revision": peer.protocol_version, "tools": tools, "results": results });
    println!("{report}");
    Ok(())
}
