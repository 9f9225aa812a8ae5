//! Settings for MCP clients, ready to paste. Each client is told where to find a key, never the key.

use serde_json::json;

const KEY_HEADER: &str = "x-reshapr-key";
const KEY_VARIABLE: &str = "TOOLGATE_API_KEY";

/// `stdio` is the command line that serves the same Exposition on standard input.
pub fn settings(name: &str, url: &str, needs_key: bool, stdio: &[String]) -> String {
    // Clients build tool names from it, and take nothing else in those.
    let name = &name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let mut claude = ["claude", "mcp", "add", "--transport", "http", name, url]
        .map(String::from)
        .to_vec();
    let mut cursor = json!({"mcpServers": {name: {"url": url}}});
    let mut code = json!({"servers": {name: {"type": "http", "url": url}}});
    let mut advice = String::new();
    if needs_key {
        let input = format!("{name}-key");
        let header = format!("{KEY_HEADER}: ${{{KEY_VARIABLE}}}");
        claude.extend([
            "--scope".into(),
            "project".into(),
            "--header".into(),
            header,
        ]);
        cursor["mcpServers"][name]["headers"] =
            json!({KEY_HEADER: format!("${{env:{KEY_VARIABLE}}}")});
        code["servers"][name]["headers"] = json!({KEY_HEADER: format!("${{input:{input}}}")});
        code["inputs"] = json!([
            {"type": "promptString", "id": input, "description": "API key", "password": true}
        ]);
        advice = format!("  Callers need its API key: export it as {KEY_VARIABLE}.\n\n");
    }
    let mut text = format!(
        "\n{name} is served at {url}\n\n{advice}  \
         Claude Code:\n    {}\n  \
         Cursor, in .cursor/mcp.json:\n    {cursor}\n  \
         VS Code, in .vscode/mcp.json:\n    {code}\n",
        shell_line(&claude),
    );
    if let [command, args @ ..] = stdio {
        let desktop = json!({"mcpServers": {name: {"command": command, "args": args}}});
        text += &format!("  Claude Desktop, in claude_desktop_config.json:\n    {desktop}\n");
    }
    let listing = ["toolgate", "tools", url].map(String::from);
    text + &format!("  A terminal:\n    {}\n", shell_line(&listing))
}

fn shell_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
