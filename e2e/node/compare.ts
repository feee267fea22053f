// Runs one script against a server, directly and through `toolproxy wrap`, and
// requires the same of both. mcp_front_test.go runs it:
//
//   node compare.ts SCRIPT BINARY DIR COMMAND ARGS...
import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";

const [script, binary, dir, ...server] = process.argv.slice(2);
const root = join(dir, "root");

type Arguments = Record<string, unknown>;
const entities = [{ name: "Ada", entityType: "person", observations: ["wrote the first program"] }];
const calls: Record<string, [string, Arguments][]> = {
  everything: [
    ["echo", { message: "héllo" }],
    ["get-sum", { a: 1.5, b: 2 }],
    ["get-env", {}],
    ["get-tiny-image", {}],
    ["get-annotated-message", { messageType: "error", includeImage: true }],
    ["get-resource-links", { count: 2 }],
    ["get-resource-reference", {}],
    ["get-structured-content", { location: "Chicago" }],
    ["trigger-long-running-operation", { duration: 0.2, steps: 2 }],
    ["get-roots-list", {}],
    ["trigger-sampling-request", { prompt: "Say hello." }],
    ["trigger-elicitation-request", {}],
    ["trigger-url-elicitation", { url: "https://example.com/sign-in", elicitationId: "one" }],
  ],
  filesystem: [
    ["list_allowed_directories", {}],
    ["write_file", { path: join(root, "a.json"), content: '{"error":"Invalid API key"}' }],
    ["read_text_file", { path: join(root, "a.json") }],
    ["edit_file", { path: join(root, "a.json"), edits: [{ oldText: "Invalid", newText: "Valid" }] }],
    ["read_media_file", { path: join(root, "a.json") }],
    ["directory_tree", { path: root }],
  ],
  memory: [
    ["create_entities", { entities }],
    ["search_nodes", { query: "program" }],
    ["delete_entities", { entityNames: ["Ada"] }],
    ["read_graph", {}],
  ],
  fastmcp: [["add", { a: 2 }], ["notes.save", { names: ["a", "b"] }], ["nothing", {}], ["greet", {}]],
};

async function connect(command: string[]): Promise<{ client: Client; asked: unknown[]; errors: string[] }> {
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root);
  const capabilities = { roots: { listChanged: true }, sampling: {}, elicitation: { form: {}, url: {} } };
  const client = new Client({ name: "compare", version: "1" }, { capabilities });
  const asked: unknown[] = [];
  const errors: string[] = [];
  client.onerror = (error) => errors.push(error.message);
  client.setRequestHandler(mcp.ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href, name: "work" }] }));
  client.setRequestHandler(mcp.CreateMessageRequestSchema, ({ params }) => {
    asked.push(params);
    return { role: "assistant", model: "scripted", content: { type: "text", text: "Hello." } };
  });
  client.setRequestHandler(mcp.ElicitRequestSchema, ({ params }) => {
    asked.push({ ...params, _meta: undefined });
    return params.mode === "url" ? { action: "accept" } : { action: "accept", content: { name: "Ada", interpretation: "programming" } };
  });
  const env = { HOME: dir, MEMORY_FILE_PATH: join(root, "memory.jsonl"), FASTMCP_CHECK_FOR_UPDATES: "off" };
  await client.connect(new StdioClientTransport({ command: command[0], args: command.slice(1), env, cwd: dir, stderr: "ignore" }));
  return { client, asked, errors };
}

async function asTask(client: Client, name: string, args: Arguments): Promise<unknown> {
  const messages = await Array.fromAsync(client.experimental.tasks.callToolStream({ name, arguments: args }, undefined, { task: { ttl: 60_000 } }));
  const last = messages.at(-1)!;
  assert.equal(messages[0].type, "taskCreated");
  assert.ok(last.type === "result", JSON.stringify(last));
  return last.result.content;
}

interface Observed {
  tools: mcp.Tool[];
  results: Record<string, mcp.CallToolResult>;
  [name: string]: unknown;
}

async function observe(client: Client): Promise<Observed> {
  const capabilities = client.getServerCapabilities()!;
  // The server asks for the roots in its own time.
  while (script === "filesystem" && !JSON.stringify(await client.callTool({ name: "list_allowed_directories" })).includes(root)) {
    await new Promise((wake) => setTimeout(wake, 50));
  }
  const seen: Observed = { info: client.getServerVersion(), instructions: client.getInstructions(), tools: (await client.listTools()).tools, results: {} };
  for (const [i, [name, args]] of calls[script].entries()) {
    const result = (await client.callTool({ name, arguments: args })) as mcp.CallToolResult;
    assert.ok(!result.isError, JSON.stringify(result));
    seen.results[`${i} ${name}`] = result;
  }
  if (capabilities.resources) {
    const list = (seen.resources = await client.listResources());
    seen.templates = await client.listResourceTemplates();
    for (const { uri } of list.resources) seen[uri] = await client.readResource({ uri });
  }
  if (capabilities.prompts) {
    const list = (seen.prompts = await client.listPrompts());
    const values = { city: "Oslo", department: "Engineering", name: "Alice", resourceType: "Text", resourceId: "1" };
    for (const { name } of list.prompts) {
      seen[name] = await client.getPrompt({ name, arguments: script === "fastmcp" ? { city: "Oslo" } : values });
    }
  }
  if (script === "fastmcp") seen.template = await client.readResource({ uri: "notes://by-name/a" });
  if (script === "everything") {
    seen.completion = await client.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } });
    seen.task = await asTask(client, "simulate-research-query", { topic: "python", ambiguous: true });
  }
  // Some results say when they were made.
  return JSON.parse(JSON.stringify(seen).replace(/\d+:\d\d:\d\d(\s[AP]M)?/g, "TIME"));
}

// The differences that docs/mcp.md lists, and no others.
function allowForTheProxy(direct: Observed, wrapped: Observed): void {
  assert.equal(wrapped.tools.pop()?.name, "toolproxy_result");
  for (const tool of direct.tools) {
    if (tool.execution?.taskSupport !== "forbidden") tool.execution = { ...tool.execution, taskSupport: "optional" };
    if (tool.outputSchema) {
      tool.outputSchema.properties = { ...tool.outputSchema.properties, toolproxy_notice: { type: "string" } };
      delete tool.outputSchema.required;
    }
  }
  for (const result of Object.values(wrapped.results)) {
    if (!result._meta?.["toolproxy/outcome"]) continue;
    delete result._meta["toolproxy/outcome"];
    if (Object.keys(result._meta).length === 0) delete result._meta;
  }
  for (const result of Object.values(direct.results)) if (result.isError === false) delete result.isError;
}

const direct = await connect(server);
const expected = await observe(direct.client);
await direct.client.close();

const wrapped = await connect([binary, "wrap", "--", ...server]);
const got = await observe(wrapped.client);
allowForTheProxy(expected, got);
assert.deepEqual(got, expected);
assert.deepEqual(wrapped.asked, direct.asked);

// What only the proxy does, which the client must accept too.
if (script === "everything") {
  assert.deepEqual(await asTask(wrapped.client, "echo", { message: "a" }), [{ type: "text", text: "Echo: a" }]);
}
if (script === "memory") {
  const many = Array.from({ length: 2000 }, (_, i) => JSON.stringify({ type: "entity", ...entities[0], name: `person ${i}` }));
  writeFileSync(join(root, "memory.jsonl"), many.join("\n"));
  const cut = (await wrapped.client.callTool({ name: "read_graph", arguments: {} })) as mcp.CallToolResult;
  assert.ok(!cut.isError);
  assert.match(cut.structuredContent!.toolproxy_notice as string, /toolproxy_result/);
}
assert.deepEqual(wrapped.errors, []);
await wrapped.client.close();
