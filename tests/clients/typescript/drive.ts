// What the two TypeScript clients have in common. ../README.md has the interface.

const [opening, calls, server, ...args] = process.argv.slice(2);

export const discover = opening === "discover";
export const url = server.startsWith("http://") ? new URL(server) : undefined;
export const command = { command: server, args };

export async function drive(client, revision) {
  // The libraries report here what they cannot understand, and carry on.
  client.onerror = (error) => {
    console.error(error);
    process.exitCode = 1;
  };
  const { tools } = await client.listTools();
  const results = [];
  for (const [name, input] of JSON.parse(calls)) {
    const result = client.callTool({ name, arguments: input });
    results.push(await result.catch(({ code, message }) => ({ code, message })));
  }
  console.log(JSON.stringify({ revision, tools, results }));
  client.onerror = undefined;
  await client.close();
}
