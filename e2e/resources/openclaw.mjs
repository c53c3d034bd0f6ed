// Loads a plugin as OpenClaw's documentation says that it does, and puts one tool call before it.
const [path, event, workspaceDir] = process.argv.slice(2);
const handlers = {};
(await import(path)).default.register({
  config: {},
  runtime: { agent: { resolveAgentWorkspaceDir: () => workspaceDir } },
  on: (name, handler) => (handlers[name] = handler),
});
console.log(JSON.stringify((await handlers.before_tool_call(JSON.parse(event), { agentId: "main" })) ?? "passed"));
