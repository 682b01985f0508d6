// Written by `claude-hooks install`, which replaces it. It hands OpenCode's events to our shim.
import { spawn } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

const SETTINGS = {};

const WATCHED_AFTER = new Set(["bash", "edit", "write", "apply_patch"]);

// Never rejects: a fault of ours must not end a turn.
function runShim(event, payload) {
  const { args, timeout } = SETTINGS.hooks[event];
  return new Promise((resolve) => {
    const shim = spawn(SETTINGS.python, args, {
      stdio: ["pipe", "pipe", "ignore"], timeout: 1000 * timeout, windowsHide: true,
    });
    const chunks = [];
    shim.on("error", (error) => resolve({ systemMessage: `claude-hooks could not run: ${error.message}` }));
    shim.stdin.on("error", () => {});
    shim.stdout.on("data", (chunk) => chunks.push(chunk));
    shim.on("close", (code, signal) => {
      if (code !== 0 && !chunks.length) {
        return resolve({ systemMessage: `claude-hooks: its ${event} hook failed (${signal ?? code}). See \`claude-hooks doctor\`.` });
      }
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString() || "{}"));
      } catch {
        resolve({});
      }
    });
    shim.stdin.end(JSON.stringify({ hook_event_name: event, ...payload }));
  });
}

// OpenCode does not tell a plugin which file it uses. Of several, it is the one last written.
function databaseFile() {
  const folder = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode");
  const named = process.env.OPENCODE_DB;
  if (named) return isAbsolute(named) ? named : join(folder, named);
  const statOf = (file) => statSync(file, { throwIfNoEntry: false });
  const written = (file) => (statOf(`${file}-wal`) ?? statOf(file))?.mtimeMs ?? 0;
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => /^opencode.*\.db$/.test(name)) : [];
  return names.map((name) => join(folder, name)).sort((a, b) => written(b) - written(a))[0];
}

// OpenCode joins an MCP server's name to its tool's with one underscore, which either may hold too.
function withServer(tool, servers) {
  const names = Object.keys(servers ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
  const [server] = names.filter((name) => tool.startsWith(`${name}_`)).sort((a, b) => b.length - a.length);
  return server && tool !== "apply_patch" ? `mcp__${server}__${tool.slice(server.length + 1)}` : tool;
}

export const ClaudeHooks = async ({ client, directory }) => {
  const isScript = process.argv.slice(2).some((word) => ["run", "github"].includes(word));
  const sessions = new Map(); // by id: what is known of each that this process has seen
  const underWay = new Set();
  let database, settings;

  async function sessionOf(id) {
    if (!sessions.has(id)) {
      const info = (await client.session.get({ path: { id } }).catch(() => ({}))).data ?? {};
      const parent = info.parentID && (await sessionOf(info.parentID));
      const barsQuestions = info.permission?.some((one) => one.permission === "question" && one.action === "deny");
      const session = { id, cwd: info.directory ?? directory, attended: !isScript && !barsQuestions };
      session.root = parent ? parent.root : session;
      if (!sessions.has(id)) sessions.set(id, session);
    }
    return sessions.get(id);
  }

  async function fire(event, session, fields = {}) {
    const { root } = session;
    database ??= databaseFile();
    const running = runShim(event, {
      session_id: root.id,
      prompt_id: root.promptId,
      agent_id: session === root ? undefined : session.id,
      transcript_path: database && join(database, root.id),
      transcript_size: Date.now(),
      cwd: root.cwd,
      attended: root.attended,
      ...fields,
    });
    underWay.add(running);
    const answer = await running;
    underWay.delete(running);
    if (answer.systemMessage && root.attended) {
      client.tui.showToast({ body: { message: answer.systemMessage, variant: "info" } }).catch(() => {});
    }
    return answer.hookSpecificOutput ?? {};
  }

  async function contextAtPrompt(session, message, prompt, isFirst) {
    if (session !== session.root) {
      session.agentType = message.agent;
      return isFirst ? [await fire("SubagentStart", session, { agent_type: message.agent })] : [];
    }
    const atMessage = { transcript_size: message.time.created };
    const answers = [];
    if (isFirst) {
      const source = session.isNew ? "startup" : "resume";
      answers.push(await fire("SessionStart", session, { source, ...atMessage }));
    }
    session.promptId = message.id;
    return [...answers, await fire("UserPromptSubmit", session, { prompt, ...atMessage })];
  }

  async function endTurn(id) {
    const session = sessions.get(id);
    if (!session?.isBusy) return;
    session.isBusy = false;
    if (session === session.root) {
      await fire("Stop", session, { last_assistant_message: session.lastText });
    } else {
      await fire("SubagentStop", session, {
        agent_type: session.agentType,
        agent_transcript_path: database && join(database, id),
        last_assistant_message: session.lastText,
      });
    }
  }

  // What is given after a compaction, or before a tool runs, goes with the next thing that can carry it.
  function hold(session, answer) {
    if (answer.additionalContext) session.held = [...(session.held ?? []), answer.additionalContext];
  }
  function release(session) {
    const text = (session.held ?? []).join("\n");
    session.held = [];
    return text;
  }

  const created = new Set();
  return {
    config: async (config) => {
      settings = config;
      if (!SETTINGS.mcp || config.mcp?.["claude-hooks"]) return;
      const environment = { ...SETTINGS.mcp.env, CLAUDE_HOOKS_OPENCODE_ATTENDED: isScript ? "0" : "1" };
      const command = [SETTINGS.mcp.command, ...SETTINGS.mcp.args, "--project", directory];
      config.mcp = { ...config.mcp, "claude-hooks": { type: "local", command, environment } };
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (!sessionID) return;
      const { root } = await sessionOf(sessionID);
      env.CLAUDE_HOOKS_OPENCODE_SESSION = root.id;
      env.CLAUDE_HOOKS_OPENCODE_ATTENDED = root.attended ? "1" : "0";
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored);
      if (!typed.length) return;
      const session = await sessionOf(sessionID);
      const isFirst = !session.hasBegun;
      Object.assign(session, { hasBegun: true, isBusy: true, isNew: created.has(sessionID), lastText: "" });
      const prompt = typed.map((part) => part.text).join("\n");
      for (const answer of await contextAtPrompt(session, message, prompt, isFirst)) hold(session, answer);
      const text = release(session);
      // Parts are read in the order of their ids.
      const id = `${parts.at(-1).id}z`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (sessions.has(sessionID)) sessions.get(sessionID).lastText = text;
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const session = await sessionOf(sessionID);
      const call = { tool_name: withServer(tool, settings?.mcp), tool_input: args, tool_use_id: callID };
      const answer = await fire("PreToolUse", session, call);
      if (answer.permissionDecision) throw new Error(answer.permissionDecisionReason);
      hold(session, answer);
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const session = await sessionOf(sessionID);
      const code = tool === "bash" && result.metadata?.exit;
      // A command that was interrupted or timed out has neither passed nor failed.
      if (WATCHED_AFTER.has(tool) && code !== null) {
        const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
        hold(session, await (code
          ? fire("PostToolUseFailure", session, { ...call, error: `Exit code ${code}\n${result.output}` })
          : fire("PostToolUse", session, call)));
      }
      if (typeof result?.output !== "string" || !session.held?.length) return;
      result.output += `\n\n<system-reminder>\n${release(session)}\n</system-reminder>`;
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      await fire("PreCompact", await sessionOf(sessionID));
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") created.add(properties.info.id);
      if (type === "session.idle") await endTurn(properties.sessionID);
      if (type === "session.compacted" && sessions.has(properties.sessionID)) {
        const session = sessions.get(properties.sessionID);
        session.lastText = "";
        if (session === session.root) hold(session, await fire("SessionStart", session, { source: "compact" }));
      }
    },

    dispose: async () => {
      await Promise.all(underWay);
      const begun = [...sessions.values()].filter((one) => one === one.root && one.hasBegun);
      await Promise.all(begun.map((session) => fire("SessionEnd", session)));
    },
  };
};
