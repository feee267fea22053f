import { Agent, type AgentOutputItem, type Model, RunState, Runner, Usage, tool } from "@openai/agents";
import assert from "node:assert/strict";
import { test } from "node:test";
import { Toolproxy } from "toolproxy";
import { toolproxy } from "toolproxy/openai-agents";
import { z } from "zod";
import { scenarios } from "./scenarios.ts";

const answer: AgentOutputItem = { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "Done." }] };

scenarios(async (own, onUserMessage) => {
  const tools = [tool({ name: "own", description: "", parameters: z.object({}), execute: own })];
  const agent = new Agent({ name: "test", ...(await toolproxy({ tools, onUserMessage })) });
  return {
    async converse(script, caller) {
      const seen = { turns: 0, read: "" };
      const model: Model = {
        async getResponse({ input }) {
          seen.read = JSON.stringify(input);
          const calls = script(++seen.turns).map(([name, args], i): AgentOutputItem => (
            { type: "function_call", callId: `call_${seen.turns}_${i}`, name, arguments: JSON.stringify(args) }
          ));
          return { usage: new Usage(), output: calls.length ? calls : [answer] };
        },
        getStreamedResponse() {
          throw new Error("not scripted");
        },
      };
      await new Runner({ modelProvider: { getModel: () => model }, tracingDisabled: true }).run(agent, "Go on.", { context: { toolproxy: caller } });
      return seen;
    },
  };
}, { seesErrors: false });

test("an approved write runs once, however often its state is resumed", async () => {
  const tag = crypto.randomUUID(), settings = await toolproxy();
  const agent = new Agent({ name: "test", ...settings, tools: settings.tools.map((tool) => ({ ...tool, needsApproval: async () => true })) });
  const model: Model = {
    async getResponse({ input }) {
      const call: AgentOutputItem = { type: "function_call", callId: `call_${crypto.randomUUID()}`, name: "save", arguments: JSON.stringify({ tag }) };
      return { usage: new Usage(), output: [JSON.stringify(input).includes("saved") ? answer : call] };
    },
    getStreamedResponse() {
      throw new Error("not scripted");
    },
  };
  const runner = new Runner({ modelProvider: { getModel: () => model }, tracingDisabled: true });
  for (const runs of [1, 2]) {
    const { state, interruptions } = await runner.run(agent, "Go on.");
    state.approve(interruptions[0]);
    const saved = state.toString();
    await runner.run(agent, await RunState.fromString(agent, saved));
    await runner.run(agent, await RunState.fromString(agent, saved));
    assert.equal((await new Toolproxy().invoke("count", { tag })).result, runs);
  }
});
