import { AIMessage, type AgentMiddleware, type BaseMessage, HumanMessage, ToolMessage, createMiddleware, tool } from "langchain";
import { type Caller, type ToolDefinition, Toolproxy } from "./client.js";
import { type AdapterOptions, Run } from "./run.js";

export interface Options extends AdapterOptions {
  /** Whether the agent's own tools are guarded too, as they are by default. */
  guardOwnTools?: boolean;
}

// What the middleware must remember is kept in the messages' metadata, so that it
// belongs to one conversation and survives a checkpoint.
const sessionKey = "toolproxy_session";
const stopKey = "toolproxy_stop";
const doubtKey = "toolproxy_in_doubt";

/**
 * Returns a middleware for createAgent. A thread_id is the session, unless the options name one.
 * A run may name its user and headers in configurable.toolproxy.
 */
export async function toolproxy(options: Options = {}): Promise<AgentMiddleware> {
  const proxy = new Toolproxy(options);
  const definitions = new Map((await proxy.tools()).map((definition) => [definition.name, definition]));
  const proxyFor = (configurable?: Record<string, unknown>) => proxy.as(configurable?.toolproxy as Caller | undefined);

  return createMiddleware({
    name: "toolproxy",
    // These only describe the tools to the model: wrapToolCall runs them.
    tools: Array.from(definitions.values(), ({ name, description, parameters }) => tool(() => "", { name, description, schema: parameters })),

    async wrapModelCall(request, handler) {
      const { messages } = request.state;
      const stop = metadata(messages.slice(messages.findLastIndex((message) => !ToolMessage.isInstance(message)) + 1), stopKey);
      if (stop) {
        options.onUserMessage?.(stop);
        return new AIMessage(stop);
      }
      let session = metadata(messages.slice(messages.findLastIndex(HumanMessage.isInstance) + 1), sessionKey);
      if (!session) {
        const named = options.session ?? request.runtime.configurable?.thread_id;
        session = String(named ?? crypto.randomUUID());
        if (named) await Run.start(proxyFor(request.runtime.configurable), session).ready();
      }
      const reply = await handler(request);
      if (AIMessage.isInstance(reply)) remember(reply, sessionKey, session);
      return reply;
    },

    async wrapToolCall(request, handler) {
      const { name, args, id = "" } = request.toolCall;
      const reply = request.state.messages.findLast(AIMessage.isInstance);
      const run = new Run(proxyFor(request.runtime.configurable), metadata(request.state.messages, sessionKey), reply?.id);
      const wasInDoubt = metadata(request.state.messages.filter((message) => message.name === name), doubtKey);
      if (wasInDoubt) run.inDoubt.add(name);
      const answer = (content: string, failed: boolean) =>
        new ToolMessage({ content, name, tool_call_id: id, status: failed ? "error" : "success" });

      async function proxied(definition: ToolDefinition) {
        const call = async () => {
          const { text, failed } = await run.call(definition, args, id, request.runtime.signal);
          return answer(text, failed);
        };
        // With an open schema, the arguments reach the proxy, which can mend them.
        return handler({ ...request, tool: tool(call, { name, schema: { type: "object" } }) });
      }

      async function guarded() {
        const refusal = await run.check(name, args);
        if (refusal) return answer(refusal, true);
        const result = await handler(request);
        if (!ToolMessage.isInstance(result)) await run.reportSuccess(name, args, undefined);
        else if (result.status === "error") result.content = await run.reportFailure(name, args, result.text);
        else result.content = await run.reportSuccess(name, args, result.content);
        return result;
      }

      const definition = definitions.get(name);
      if (!definition && options.guardOwnTools === false) return handler(request);
      let result: Awaited<ReturnType<typeof handler>>;
      try {
        result = await (definition ? proxied(definition) : guarded());
      } catch (error) {
        // An interrupt is LangGraph's way to pause, and no failure.
        if (request.runtime.signal?.aborted || (error as { is_bubble_up?: boolean })?.is_bubble_up || definition) throw error;
        result = answer(await run.reportFailure(name, args, error), true);
      }
      if (run.inDoubt.has(name) && !wasInDoubt && ToolMessage.isInstance(result)) remember(result, doubtKey, name);
      if (run.stopMessage && ToolMessage.isInstance(result)) remember(result, stopKey, run.stopMessage);
      return result;
    },
  });
}

function remember(message: BaseMessage, key: string, value: string): void {
  message.response_metadata = { ...message.response_metadata, [key]: value };
}

function metadata(messages: BaseMessage[], key: string): string | undefined {
  return messages.map((message) => (message.response_metadata as Record<string, string | undefined>)?.[key]).findLast(Boolean);
}
