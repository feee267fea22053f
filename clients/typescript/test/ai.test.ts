import { type ModelMessage, generateText, streamText, tool } from "ai";
import { MockLanguageModelV4, convertArrayToReadableStream } from "ai/test";
import assert from "node:assert/strict";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, test } from "node:test";
import { Run, Toolproxy, failureOf } from "toolproxy";
import { toolproxy } from "toolproxy/ai";
import { z } from "zod";
import { scenarios } from "./scenarios.ts";

const usage = { inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 }, outputTokens: { total: 1, text: 1, reasoning: 0 } };

for (const streams of [false, true]) {
  describe(streams ? "streamText" : "generateText", () =>
    scenarios(async (own, onUserMessage) => {
      const options = { onUserMessage, tools: { own: tool({ inputSchema: z.object({}), execute: own }) } };
      const shared = await toolproxy(options);
      const messages = [{ role: "user" as const, content: "Go on." }];
      return {
        async converse(script, caller) {
          const settings = caller ? await toolproxy({ ...options, ...caller }) : shared;
          const seen = { turns: 0, read: "" };
          function reply(prompt: unknown) {
            seen.read = JSON.stringify(prompt);
            const content = script(++seen.turns).map(([toolName, args], i) => (
              { type: "tool-call" as const, toolCallId: `call_${i}`, toolName, input: JSON.stringify(args) }
            ));
            return { content, usage, warnings: [], finishReason: { unified: content.length ? ("tool-calls" as const) : ("stop" as const), raw: "" } };
          }
          const model = new MockLanguageModelV4({
            doGenerate: async ({ prompt }) => reply(prompt),
            async doStream({ prompt }) {
              const { content, finishReason } = reply(prompt);
              return { stream: convertArrayToReadableStream([...content, { type: "finish" as const, finishReason, usage }]) };
            },
          });
          if (streams) await streamText({ model, messages, ...settings }).consumeStream();
          else await generateText({ model, messages, ...settings });
          return seen;
        },
      };
    }));
}

test("an approved write runs once, however often it is resumed", async () => {
  const tag = crypto.randomUUID(), settings = { ...(await toolproxy()), toolApproval: { save: "user-approval" as const } };
  const model = new MockLanguageModelV4({
    doGenerate: async ({ prompt }) => ({
      content: prompt.length > 1 ? [] : [{ type: "tool-call", toolCallId: "call_0", toolName: "save", input: JSON.stringify({ tag }) }],
      finishReason: { unified: prompt.length > 1 ? "stop" : "tool-calls", raw: "" }, usage, warnings: [],
    }),
  });
  for (const runs of [1, 2]) { // the second conversation has the same words and ids, and is another write
    const messages: ModelMessage[] = [{ role: "user", content: "Go on." }];
    const asked = await generateText({ model, messages, ...settings });
    const [{ approvalId }] = asked.content.filter((part) => part.type === "tool-approval-request");
    messages.push(...asked.responseMessages, { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] });
    await generateText({ model, messages: structuredClone(messages), ...settings });
    await generateText({ model, messages: structuredClone(messages), ...settings });
    assert.equal((await new Toolproxy().invoke("count", { tag })).result, runs);
    assert.match(JSON.stringify(model.doGenerateCalls.at(-1)?.prompt), /not (run|sent) again/);
  }
});

test("a passed request's failure reads as the tool's own", async () => {
  const proxy = new Toolproxy(), headers = { "x-api-key": process.env.TOOLPROXY_API_KEY ?? "" };
  const response = await fetch(`${proxy.url}/v1/http/api/rejects`, { headers });
  const { message, action, type } = await proxy.invoke("rejects");
  for (const source of [response, response.headers, new Error("", { cause: { responseHeaders: Object.fromEntries(response.headers) } })]) {
    assert.partialDeepStrictEqual(failureOf(source), { message, action, type, attempts: 1 });
  }
  for (const source of [await fetch(`${proxy.url}/v1/http/api/works`, { headers }), new Error(), null, "text"]) assert.equal(failureOf(source), undefined);
});

// This SDK gives a tool's exception to the model, which would otherwise just try again.
test("a write whose reply is lost is said to be in doubt", async (t) => {
  const server = createServer((request) => request.socket.destroy());
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  const run = new Run(new Toolproxy({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }));
  await assert.rejects(run.call({ name: "send", description: "", parameters: {}, effect: "write" }, {}, "call_1"), /may have run/);
});
