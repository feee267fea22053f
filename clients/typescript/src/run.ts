import { type ClientOptions, type Outcome, type ToolDefinition, type Toolproxy, ToolproxyError } from "./client.js";
import { failureOf } from "./passthrough.js";

/** What the adapter of each framework takes. */
export interface AdapterOptions extends ClientOptions {
  /** Names the conversation. By default, each run is a conversation of its own. */
  session?: string;
  /** Gets the one message for the user when a run is stopped. */
  onUserMessage?: (message: string) => void;
}

interface BatchReply {
  messages: { content: string }[];
  user_messages: string[];
  stop: boolean;
  outcomes: Outcome[];
}

const mayHaveRun = "The write may have run: check before repeating it.";
const guardTimeout = 5_000;
/** How much of a local tool's output the proxy gets to compare. */
const longestReport = 64_000;

/** One run of an agent, from a user's message to the answer. The adapters are built on it. */
export class Run {
  /** Set once the run should end: what to tell the user. */
  stopMessage?: string;
  /** The tools that have a write which may have run. */
  readonly inDoubt = new Set<string>();
  readonly #proxy: Toolproxy;
  readonly #session: string;
  #step: string;
  #cleared?: Promise<unknown>;

  constructor(proxy: Toolproxy, session: string = crypto.randomUUID(), step = "0") {
    this.#proxy = proxy;
    this.#session = session;
    this.#step = step;
  }

  /** Starts a run. In a named session the user has spoken, and may have fixed what was failing. */
  static start(proxy: Toolproxy, session?: string, step?: string): Run {
    const run = new Run(proxy, session, step);
    if (session) run.#cleared = unguardedOnError(proxy.clear(session, AbortSignal.timeout(guardTimeout)));
    return run;
  }

  /** Resolves once a named session has been cleared. */
  async ready(): Promise<void> {
    await this.#cleared;
  }

  /** Marks the start of the next model reply. */
  nextStep(): void {
    this.#step = String(Number(this.#step) + 1);
  }

  /**
   * Runs one of the proxy's tools, and returns what the model should read. Give callId if the framework may run
   * this very call again, as after an approval: a write then runs once. Scope is what that id is unique within.
   */
  async call(
    tool: ToolDefinition, args: unknown, callId?: string, signal?: AbortSignal, scope: unknown[] = [this.#session, this.#step],
  ): Promise<{ text: string; failed: boolean }> {
    await this.ready();
    const query = new URLSearchParams({ format: "openai", session: this.#session, step: this.#step });
    const call = { name: tool.name, arguments: typeof args === "string" ? args : JSON.stringify(args ?? {}) };
    const send = (headers?: Record<string, string>) =>
      this.#proxy.request<BatchReply>("POST", `/v1/tool-calls?${query}`, {
        body: [{ id: callId, type: "function", function: call }], headers, signal,
      });
    // A new key would tell the proxy that a model's repeat of a write in doubt is another write.
    const keyed = tool.effect === "write" && callId && !this.inDoubt.has(tool.name) ? { "idempotency-key": await key(callId, scope) } : undefined;
    const reply = await send(keyed).catch((error: unknown) => {
      // Some providers give every call of a reply the same id.
      if (error instanceof ToolproxyError && error.status === 422) return send();
      if (error instanceof ToolproxyError && tool.effect === "write" && (error.status ?? 500) >= 500) {
        this.inDoubt.add(tool.name);
        error.message += `. ${mayHaveRun}`;
      }
      throw error;
    });
    const [outcome] = reply.outcomes;
    if (outcome.action === "verify" || outcome.status === "pending") this.inDoubt.add(tool.name);
    if (reply.stop) this.#stop({ ...outcome, user_message: reply.user_messages[0] });
    return { text: reply.messages[0].content, failed: outcome.status === "error" };
  }

  /** Asks before one of the agent's own tools runs. It returns the refusal for the model, if there is one. */
  async check(tool: string, args: unknown): Promise<string | undefined> {
    const outcome = await this.#guard("check", { tool, arguments: args });
    return outcome?.type === "blocked" ? outcome.message : undefined;
  }

  /** Reports such a tool's failure, and returns what the model should read. */
  async reportFailure(tool: string, args: unknown, error: unknown): Promise<string> {
    const passed = failureOf(error);
    const text = passed?.message ?? ((error instanceof Error ? error.message : String(error)) || "it gave no reason");
    const outcome = await this.#guard("report", { tool, arguments: args, error: text.slice(-longestReport) });
    if (passed?.type === "blocked") this.#stop({ ...passed, tool });
    // The note invites another try, which would contradict these orders.
    if (passed && ["verify", "stop", "ask_user"].includes(passed.action)) return text;
    // The proxy's message quotes only the start of a long error, and gives an order of its own.
    const note = outcome?.repair?.note ? `[${outcome.repair.note}] ${outcome.notice ?? ""}` : "";
    const order = outcome?.action === "ask_user" ? "Do not repeat this call. Ask the user how to go on." : note;
    return `${text}\n${order}`.trim();
  }

  /** Reports its success, and returns the result, with the proxy's notice after a text. */
  async reportSuccess<Result>(tool: string, args: unknown, result: Result): Promise<Result | string> {
    const outcome = await this.#guard("report", { tool, arguments: args, result: comparable(result) });
    return outcome?.notice && typeof result === "string" ? `${result}\n[${outcome.notice}]` : result;
  }

  async #guard(route: "check" | "report", fields: object): Promise<Outcome | undefined> {
    await this.ready();
    const body = { session: this.#session, step: this.#step, ...fields };
    const signal = AbortSignal.timeout(guardTimeout);
    const outcome = await unguardedOnError(this.#proxy.request<Outcome>("POST", `/v1/repair/${route}`, { body, signal }));
    if (outcome?.type === "blocked" || outcome?.repair?.state === "aborted") this.#stop(outcome);
    return outcome;
  }

  #stop({ tool, action, user_message }: Outcome): void {
    const why = action === "verify" ? "may already have taken effect. Check that before it is repeated." : "keeps failing.";
    this.stopMessage ??= user_message ?? `The agent was stopped from repeating a call to ${tool} that ${why}`;
  }
}

async function key(callId: string, scope: unknown[]): Promise<string> {
  const text = new TextEncoder().encode(JSON.stringify([...scope, callId]));
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", text), 0, 16);
  const hex = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return `${encodeURIComponent(callId).slice(0, 128)}:${hex}`;
}

/** The agent's own tools must go on working when the proxy is down. */
function unguardedOnError<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    console.warn(`going on without the repair policy: ${error}`);
    return undefined;
  });
}

function comparable(result: unknown): string | undefined {
  try {
    const text = JSON.stringify(result);
    return text?.length <= longestReport ? text : undefined;
  } catch {
    return undefined; // a result need not be JSON
  }
}
