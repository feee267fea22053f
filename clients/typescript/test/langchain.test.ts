import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, createAgent, tool } from "langchain";
import { toolproxy } from "toolproxy/langchain";
import { z } from "zod";
import { type Script, scenarios } from "./scenarios.ts";

// A conversation's first message is its place in this list.
const conversations: { script: Script; turns: number; read: string }[] = [];

class ScriptedModel extends BaseChatModel {
  _llmType() {
    return "scripted";
  }
  override bindTools = () => this;
  async _generate(messages: BaseMessage[]) {
    const seen = conversations[Number(messages[0].text)];
    seen.read = messages.map((message) => message.text).join("\n");
    const tool_calls = seen.script(++seen.turns).map(([name, args], i) => ({ id: `call_${seen.turns}_${i}`, name, args }));
    return { generations: [{ text: "", message: new AIMessage({ content: "", tool_calls }) }] };
  }
}

scenarios(async (own, onUserMessage) => {
  const tools = [tool(own, { name: "own", schema: z.object({}) })];
  const agent = createAgent({ model: new ScriptedModel({}), tools, middleware: [await toolproxy({ onUserMessage })] });
  return {
    async converse(script, caller) {
      const place = conversations.push({ script, turns: 0, read: "" }) - 1;
      const config = { configurable: { toolproxy: caller, ...(place % 2 ? { thread_id: crypto.randomUUID() } : {}) } };
      await agent.invoke({ messages: [{ role: "user", content: String(place) }] }, config);
      return conversations[place];
    },
  };
});
