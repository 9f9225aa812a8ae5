import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { command, discover, drive, url } from "./drive.ts";

const client = new Client(
  { name: "toolgate-tests", version: "1" },
  { versionNegotiation: { mode: discover ? "auto" : "legacy" } },
);
const transport = url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(command);
await client.connect(transport);
await drive(client, client.getNegotiatedProtocolVersion());
