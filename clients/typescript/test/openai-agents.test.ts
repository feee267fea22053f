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

/** An agent whose every call needs approval, and whose model saves a tag so many times, one call to a reply. */
async function approving(writes: number, callId: (turn: number) => string, session?: string) {
  const tag = crypto.randomUUID(), settings = await toolproxy({ session });
  const agent = new Agent({ name: "test", ...settings, tools: settings.tools.map((tool) => ({ ...tool, needsApproval: async () => true })) });
  const model: Model = {
    async getResponse({ input }) {
      const turn = JSON.stringify(input).split('"function_call_result"').length - 1;
      const call: AgentOutputItem = { type: "function_call", callId: callId(turn), name: "save", arguments: JSON.stringify({ tag }) };
      return { usage: new Usage(), output: [turn < writes ? call : answer] };
    },
    getStreamedResponse() {
      throw new Error("not scripted");
    },
  };
  const runner = new Runner({ modelProvider: { getModel: () => model }, tracingDisabled: true });
  return {
    /** Starts a run or resumes a saved one, and returns its state, saved with the next call approved. */
    async run(saved?: string) {
      const { state, interruptions } = await runner.run(agent, saved ? await RunState.fromString(agent, saved) : "Go on.");
      for (const call of interruptions) state.approve(call);
      return state.toString();
    },
    writes: async () => (await new Toolproxy().invoke("count", { tag })).result,
  };
}

const ids = { unique: () => `call_${crypto.randomUUID()}`, numbered: (turn: number) => `call_${turn}`, constant: () => "save" };
for (const [kind, callId] of Object.entries(ids)) {
  for (const session of [undefined, crypto.randomUUID()]) {
    test(`an approved write runs once, however often its state is resumed: ${kind} ids, session ${session}`, async () => {
      const agent = await approving(1, callId, session);
      for (const conversations of [1, 2]) {
        const saved = await agent.run();
        await agent.run(saved);
        await agent.run(saved);
        assert.equal(await agent.writes(), conversations);
      }
    });
  }
}

test("a later write is its own in each run that goes on from one saved state", async () => {
  const agent = await approving(2, ids.numbered);
  const saved = await agent.run();
  await agent.run(await agent.run(saved));
  await agent.run(await agent.run(saved));
  assert.equal(await agent.writes(), 3);
});
