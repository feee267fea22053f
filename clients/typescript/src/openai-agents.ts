import { type FunctionTool, type RunContext, type Tool, type ToolToFinalOutputFunction, tool } from "@openai/agents";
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

/** Some providers number their calls, as in call_0, and so every conversation has the same ids. */
const numbered = /(^|[^a-z0-9])\d{1,4}$/i;

/**
 * Returns the settings to spread into an Agent. They may be shared by any number of runs.
 * A run may name its user and headers in its context, under toolproxy.
 */
export async function toolproxy(options: Options = {}): Promise<Settings> {
  const proxy = new Toolproxy(options);
  const runs = new WeakMap<object, Run>();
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
        // An approved call may be resumed twice from a saved state, which keeps its id and its usage.
        const callId = details?.toolCall?.callId ?? "";
        const resumable = context.isToolApproved({ toolName: name, callId }) && (options.session || !numbered.test(callId));
        const scope = [options.session, context.usage.requests, context.usage.totalTokens];
        return (await runOf(context).call(definition, input, resumable ? callId : undefined, details?.signal, scope)).text;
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
