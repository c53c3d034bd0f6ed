// Written by `wirelatch setup --hook`, which replaces any change to it.
import { execFile } from "node:child_process";

const settings = SETTINGS;

function judge(call, signal) {
  return new Promise((resolve) => {
    const child = execFile(settings.program, settings.args, { signal }, (error, _, stderr) => {
      const blockReason = stderr.trim() || `wirelatch could not judge this: ${error?.message}. Ask your owner to run wirelatch setup --hook again.`;
      resolve(error ? { block: true, blockReason } : undefined);
    });
    child.stdin.on("error", () => {}); // the exit status tells
    child.stdin.end(JSON.stringify(call));
  });
}

export default {
  id: "wirelatch",
  name: "Wirelatch",
  register(api) {
    api.on(
      "before_tool_call",
      async (event, context) => {
        // In code mode, exec carries JavaScript, whose own tool calls come here in turn.
        if (!settings.tools.includes(event.toolName) || event.toolKind === "code_mode_exec") return undefined;
        try {
          const cwd = context?.workspaceDir ?? api.runtime?.agent?.resolveAgentWorkspaceDir?.(api.config, context?.agentId);
          return await judge({ toolName: event.toolName, params: event.params, cwd }, context?.abortSignal);
        } catch (error) {
          return { block: true, blockReason: `wirelatch could not judge this: ${error}. Tell your owner.` };
        }
      },
      { timeoutMs: settings.timeoutMs },
    );
  },
};
