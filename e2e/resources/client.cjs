// Connects the official MCP client as its argument says. It then takes one request
// a line, and prints what the client made of the answer.
const { createInterface } = require("node:readline");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ToolListChangedNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

function soon(promise) {
  return Promise.race([promise, new Promise((_, reject) => setTimeout(reject, 30_000, new Error("it never came")).unref())]);
}

async function main(server) {
  const client = new Client({ name: "test", version: "1" });
  const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  await client.connect(
    server.url
      ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
      : new StdioClientTransport(server),
  );
  const requests = { list: () => client.listTools(), call: (call) => client.callTool(call), changed: () => soon(changed) };
  for await (const line of createInterface({ input: process.stdin })) {
    const { kind, ...call } = JSON.parse(line);
    console.log(JSON.stringify(await requests[kind](call)));
  }
  await client.close();
}

main(JSON.parse(process.argv[2]));
