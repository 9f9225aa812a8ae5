// A real authorization server: server.ts PORT REDIRECT_URI
// Clients may register themselves. `backend` is the one that a SecretSource entry names.

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", "mcp", "shop"],
  clients: [{ client_id: "backend", client_secret: "marked-secret", redirect_uris: [redirectUri] }],
  pkce: { required: () => true },
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope: "mcp shop",
        audience: resource,
        accessTokenFormat: "jwt",
      }),
    },
  },
});
provider.listen(Number(port), "127.0.0.1", () => console.log("ready"));
