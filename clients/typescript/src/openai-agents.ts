import { type Agent, type FunctionTool, type RunContext, RunToolApprovalItem, type Tool, type ToolToFinalOutputFunction, tool } from "@openai/agents";
import { type Caller, Toolproxy } from "./client.js";
import { type AdapterOptions, Run } from "./run.js";

export interface Options extends AdapterOptions {
  /** The agent's own tools. Those that are functions are guarded too. */
  tools?: Tool[];
}

export interface Settings {
  tools: Tool[];
  toolUseBehavior: ToolToFinalOutputFunction;
}

/** How the SDK words an exception in a tool that has no errorFunction of its own. */
const caughtError = "An error occurred while running the tool.";

// An approved call may be resumed twice from a saved state. Its id cannot tell that from another
// call, since some providers use call_0 in every reply. So each step gets a random mark. The SDK
// saves nothing of ours but approvals, so a mark is an approval of a tool that cannot exist.
const markTool = "toolproxy step";

function marksOf(context: RunContext): string[] {
  const marks = context.toJSON().approvals[markTool]?.approved;
  return Array.isArray(marks) ? marks.toSorted() : [];
}

function addMark(context: RunContext, agent: Agent): void {
  context.approveTool(new RunToolApprovalItem({ type: "function_call", name: markTool, callId: crypto.randomUUID(), arguments: "{}" }, agent));
}

/**
 * Returns the settings to spread into an Agent. They may be shared by any number of runs.
 * A run may name its user and headers in its context, under toolproxy.
 */
export async function toolproxy(options: Options = {}): Promise<Settings> {
  const proxy = new Toolproxy(options);
  const runs = new WeakMap<object, Run>();
  const needsMark = new WeakSet<object>();
  // A context may be copied for a call, but a run has one usage throughout.
  function runOf({ usage, context }: RunContext): Run {
    const run = runs.get(usage) ?? Run.start(proxy.as((context as { toolproxy?: Caller } | undefined)?.toolproxy), options.session);
    runs.set(usage, run);
    return run;
  }

  const proxied = (await proxy.tools()).map((definition): Tool => {
    const { name, description } = definition;
    const parameters = definition.parameters as { type: "object"; properties: Record<string, never>; required: []; additionalProperties: true };
    return {
      ...tool({ name, description, parameters, strict: false, execute: () => "" }),
      // The SDK's own invoke would refuse arguments that the proxy can mend, and
      // after an exception would tell the model to try again, though a write may have run.
      async invoke(context, input, details) {
        const callId = details?.toolCall?.callId ?? "", marks = marksOf(context);
        const resumable = marks.length > 0 && context.isToolApproved({ toolName: name, callId });
        needsMark.add(context.usage);
        return (await runOf(context).call(definition, input, resumable ? callId : undefined, details?.signal, marks)).text;
      },
      // The SDK asks this before each model reply, and also on resuming, when the mark must stay.
      async isEnabled(context, agent) {
        if (needsMark.delete(context.usage) || marksOf(context).length === 0) addMark(context, agent);
        return true;
      },
      name,
    };
  });
  const own = (options.tools ?? []).map((own) => (own.type === "function" ? guard(own, runOf) : own));

  return {
    tools: [...proxied, ...own],
    toolUseBehavior(context) {
      const run = runOf(context);
      run.nextStep();
      needsMark.add(context.usage);
      if (!run.stopMessage) return { isFinalOutput: false, isInterrupted: undefined };
      runs.delete(context.usage); // the caller may use its context again
      options.onUserMessage?.(run.stopMessage);
      return { isFinalOutput: true, isInterrupted: undefined, finalOutput: run.stopMessage };
    },
  };
}

function guard(own: Extract<Tool, { type: "function" }>, runOf: (context: RunContext) => Run): Tool {
  const invoke: FunctionTool["invoke"] = async (context, input, details) => {
    const run = runOf(context);
    const refusal = await run.check(own.name, input);
    if (refusal) return refusal;
    const result = await own.invoke(context, input, details);
    if (typeof result === "string" && result.startsWith(caughtError)) return run.reportFailure(own.name, input, result);
    return run.reportSuccess(own.name, input, result);
  };
  return { ...own, invoke };
}
