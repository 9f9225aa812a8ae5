import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { command, drive, url } from "./drive.ts";

const transport = url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(command);

// This library tells the agreed revision to its transport and to nobody else.
let revision;
const tellTransport = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
  tellTransport?.(agreed);
};

const client = new Client({ name: "toolgate-tests", version: "1" });
await client.connect(transport);
await drive(client, revision);
