import { type ModelMessage, type PrepareStepFunction, type StopCondition, type Tool, type ToolSet, jsonSchema, tool } from "ai";
import { Toolproxy } from "./client.js";
import { type AdapterOptions, Run } from "./run.js";

export interface Options extends AdapterOptions {
  /** The agent's own tools, to be guarded too. One fails by throwing. */
  tools?: ToolSet;
  /** 20 by default. */
  maxSteps?: number;
}

export interface Settings {
  tools: ToolSet;
  prepareStep: PrepareStepFunction<ToolSet>;
  stopWhen: StopCondition<ToolSet>;
}

/**
 * Returns the settings to spread into generateText, streamText or a ToolLoopAgent.
 * They may be shared by any number of runs.
 */
export async function toolproxy(options: Options = {}): Promise<Settings> {
  const { session, maxSteps = 20, onUserMessage = console.error } = options;
  const proxy = new Toolproxy(options);
  // A run's steps are one array throughout. A tool sees only the messages, so
  // each step's last message is a copy that leads to the run too.
  const runs = new WeakMap<object, Run>();
  const runOf = (messages: ModelMessage[]) =>
    messages.map((message) => runs.get(message)).findLast(Boolean) ??
    new Run(proxy, session ?? resumedBy(messages), String(messages.length)); // an approved call runs before the first step

  const tools: ToolSet = {};
  for (const definition of await proxy.tools()) {
    tools[definition.name] = tool({
      description: definition.description,
      inputSchema: jsonSchema(definition.parameters),
      async execute(input, { messages, toolCallId, abortSignal }) {
        // Only an approved call can be run again, when the same answer is posted twice.
        const approval = resumedBy(messages) && approvalOf(messages, toolCallId);
        const { text, failed } = await runOf(messages).call(definition, input, approval && toolCallId, abortSignal, [approval]);
        if (failed) throw new Error(text);
        return text;
      },
    });
  }
  for (const [name, own] of Object.entries(options.tools ?? {})) tools[name] = guard(name, own, runOf);

  return {
    tools,
    prepareStep({ steps, messages, initialMessages }) {
      const step = String(messages.length);
      const run = runs.get(steps) ?? (session ? Run.start(proxy, session, step) : new Run(proxy, resumedBy(initialMessages), step));
      run.nextStep();
      const last = { ...messages[messages.length - 1] };
      runs.set(steps, run).set(last, run);
      return { messages: [...messages.slice(0, -1), last] };
    },
    async stopWhen({ steps }) {
      const run = runs.get(steps);
      if (!run) throw new Error("toolproxy's prepareStep was replaced: call it from your own");
      // The SDK answers an unknown tool or malformed input itself.
      for (const call of steps[steps.length - 1].toolCalls) {
        if (call.invalid) await run.reportFailure(call.toolName, call.input, call.error);
      }
      if (run.stopMessage) onUserMessage(run.stopMessage);
      return run.stopMessage !== undefined || steps.length >= maxSteps;
    },
  };
}

/** Returns the id of the approval that a run starts with, if it does. */
function resumedBy(messages: ModelMessage[]): string | undefined {
  const last = messages.at(-1);
  return last?.role === "tool" ? last.content.find((part) => part.type === "tool-approval-response")?.approvalId : undefined;
}

function approvalOf(messages: ModelMessage[], toolCallId: string): string | undefined {
  return messages
    .flatMap(({ role, content }) => (role === "assistant" && typeof content !== "string" ? content : []))
    .filter((part) => part.type === "tool-approval-request")
    .findLast((request) => request.toolCallId === toolCallId)?.approvalId;
}

function guard(name: string, own: ToolSet[string], runOf: (messages: ModelMessage[]) => Run): ToolSet[string] {
  const { execute } = own;
  // A tool that streams its result has to return at once.
  if (!execute || execute.constructor.name === "AsyncGeneratorFunction") return own;
  const guarded: Tool["execute"] = async (input, context) => {
    const run = runOf(context.messages);
    const refusal = await run.check(name, input);
    if (refusal) throw new Error(refusal);
    try {
      return await run.reportSuccess(name, input, await execute.call(own, input as never, context as never));
    } catch (cause) {
      if (context.abortSignal?.aborted) throw cause;
      throw new Error(await run.reportFailure(name, input, cause), { cause });
    }
  };
  return { ...own, execute: guarded } as ToolSet[string];
}
