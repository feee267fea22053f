// The official TypeScript client, in front of a proxy that has server-everything
// and server-filesystem behind it. mcp_front_test.go runs it:
//
//   node client.ts DIR URL          over HTTP
//   node client.ts DIR BINARY       over stdio
import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import {
  type CallToolResult,
  LoggingMessageNotificationSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

const [dir, target] = process.argv.slice(2);
const config = join(dir, "toolproxy.yaml");

const client = new Client({ name: "e2e", version: "1" });
const protocolErrors: string[] = []; // such as a line on standard output that is not MCP
client.onerror = (error) => protocolErrors.push(error.message);
const userMessages: unknown[] = [];
client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => void userMessages.push(params.data));
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args: ["serve", "--stdio", "--config", config] }),
);
await client.setLoggingLevel("info");

async function call(name: string, args: Record<string, unknown> = {}, options?: RequestOptions): Promise<CallToolResult> {
  return (await client.callTool({ name, arguments: args }, undefined, options)) as CallToolResult;
}

function text(result: CallToolResult): string {
  return result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
}

async function names(): Promise<string[]> {
  return (await client.listTools()).tools.map((tool) => tool.name);
}

async function eventually(holds: () => Promise<boolean> | boolean): Promise<void> {
  for (const deadline = Date.now() + 40_000; !(await holds()); await new Promise((wake) => setTimeout(wake, 100))) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${holds}`);
  }
}

// The tools of both servers, with their effects and no output schema.
await eventually(async () => (await names()).filter((name) => name === "echo" || name === "write_file").length === 2);
const tools = new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
assert.equal(tools.get("read_text_file")?.annotations?.readOnlyHint, true);
assert.equal(tools.get("write_file")?.annotations?.readOnlyHint, false);
assert.ok([...tools.values()].every((tool) => tool.outputSchema === undefined));

// Results pass through, and arguments are mended.
assert.match(text(await call("get-sum", { a: "2", b: 3 })), /5/);
assert.ok((await call("get-tiny-image")).content.some((block) => block.type === "image"));
assert.ok("temperature" in (await call("get-structured-content", { location: "Chicago" })).structuredContent!);
const note = join(dir, "note.txt");
await call("write_file", { path: note, content: "héllo" });
assert.equal(text(await call("read_text_file", { path: note })), "héllo");

// A result that is too long is cut, and says so.
appendFileSync(note, "word ".repeat(100_000));
const cut = await call("read_text_file", { path: note });
assert.equal(cut.content.length, 2);
assert.ok(JSON.stringify(cut).length < 220_000);

const unknown = await call("reed_file");
assert.equal(unknown.isError, true);
assert.match(text(unknown), /read_file/);

// A connection is not a conversation, so a call that keeps failing there still runs.
const missing = { name: "read_text_file", arguments: { path: join(dir, "missing") } };
const advised: CallToolResult[] = [];
for (let i = 0; i < 4; i++) advised.push(await call(missing.name, missing.arguments));
assert.equal(advised[0].content.length, 1);
assert.match(text(advised[2]), /ask the user/i);
assert.deepEqual(advised[3].content[0], advised[0].content[0]);

// In a named session it is counted and then refused, and the user hears of it once.
userMessages.length = 0;
const failures: string[] = [];
for (let i = 0; i < 4; i++) failures.push(text((await client.callTool({ ...missing, _meta: { "toolproxy/session": "named" } })) as CallToolResult));
assert.match(failures[0], /ENOENT.*retry 1\/3/s);
assert.match(failures[1], /retry 2\/3/);
assert.match(failures[2], /Ask the user/);
assert.match(failures[3], /was not run/);
assert.equal(userMessages.length, 1);

// The server dies in the middle of a write. It is not sent again, and the next call works.
const pid = Number(readFileSync(join(dir, "pid"), "utf8"));
assert.ok(pid > 1, "the server wrote no process id"); // 0 would name this whole process group
let killed = false;
const interrupted = await call("trigger-long-running-operation", { duration: 30, steps: 150 }, {
  onprogress: () => void (killed ||= process.kill(pid, "SIGKILL")),
});
assert.ok(killed, "no progress came");
assert.equal(interrupted.isError, true);
assert.match(text(interrupted), /may have run/);
await eventually(async () => !(await call("echo", { message: `at ${Date.now()}` })).isError);

// A saved config reaches the client as a notice.
let listed: string[] = [];
client.setNotificationHandler(ToolListChangedNotificationSchema, async () => void (listed = await names()));
appendFileSync(config, "  added: {url: 'http://127.0.0.1:1', tools: {added: {path: /}}}\n");
await eventually(() => listed.includes("added"));

assert.deepEqual(protocolErrors, []);
await client.close();
