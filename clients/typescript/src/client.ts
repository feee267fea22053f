export type Action = "retry" | "wait" | "stop" | "fallback" | "fix" | "ask_user" | "verify" | "log";
export type FailureType =
  | "transient" | "rate_limit" | "server" | "auth" | "circuit_open" | "quota" | "invalid_request" | "blocked" | "unknown";

/** How a call ended. The proxy's /openapi.yaml describes every field. */
export interface Outcome {
  id: string;
  status: "ok" | "error" | "pending";
  tool?: string;
  result?: unknown;
  notice?: string;
  type?: FailureType;
  action?: Action;
  retry_after?: number;
  /** For the model. */
  message?: string;
  /** For the user. */
  user_message?: string;
  executed?: "no" | "unknown" | "yes";
  /** All that the upstream said of a failure: its JSON, or its text. */
  upstream_body?: unknown;
  attempts?: number;
  /** The outcome is that of an earlier call, which was not run again. */
  replayed?: boolean;
  repair?: { state: "retry" | "aborted" | "blocked" | "no_session"; attempt?: number; max?: number; note?: string };
}

export interface ToolDefinition {
  name: string;
  description: string;
  /** A JSON Schema of an object. */
  parameters: Record<string, unknown>;
  effect: "read" | "idempotent" | "write";
}

/** Whom the calls are made for. */
export interface Caller {
  /** Sent as X-User-Id. Sessions, keys and results are private to each user. */
  user?: string;
  /** Sent with each request, for an upstream that takes a credential from ${header:NAME}. */
  headers?: Record<string, string>;
}

export interface ClientOptions extends Caller {
  /** By default $TOOLPROXY_URL, or else http://127.0.0.1:8080. */
  url?: string;
  /** By default $TOOLPROXY_API_KEY. */
  apiKey?: string;
}

export interface InvokeOptions {
  session?: string;
  step?: string;
  idempotencyKey?: string;
  /** In seconds. */
  deadline?: number;
  signal?: AbortSignal;
}

/** The proxy could not be reached, or refused a request. A failed tool call is an Outcome instead. */
export class ToolproxyError extends Error {
  override name = "ToolproxyError";
  /** The HTTP status, if there was a reply. */
  readonly status?: number;

  constructor(message: string, status?: number, options?: ErrorOptions) {
    super(message, options);
    this.status = status;
  }
}

export class Toolproxy {
  readonly url: string;
  readonly #apiKey?: string;
  readonly #caller: Caller;

  constructor({ url, apiKey, user, headers }: ClientOptions = {}) {
    const env = globalThis.process?.env ?? {};
    this.url = (url ?? (env.TOOLPROXY_URL || "http://127.0.0.1:8080")).replace(/\/+$/, "");
    this.#apiKey = apiKey ?? env.TOOLPROXY_API_KEY;
    this.#caller = { user, headers };
  }

  /** Returns a client for another user, who gets none of this one's headers. With no caller it returns itself. */
  as(caller: Caller | undefined): Toolproxy {
    return caller ? new Toolproxy({ url: this.url, apiKey: this.#apiKey, user: caller.user, headers: caller.headers }) : this;
  }

  /** Lists the tools, with their schemas as the list for OpenAI has them. */
  async tools(): Promise<ToolDefinition[]> {
    const [own, fitted] = await Promise.all([
      this.request<{ tools: Pick<ToolDefinition, "name" | "effect">[] }>("GET", "/v1/tools"),
      this.request<{ function: Omit<ToolDefinition, "effect"> }[]>("GET", "/v1/tools?format=openai"),
    ]);
    const effects = new Map(own.tools.map((tool) => [tool.name, tool.effect]));
    return fitted.map(({ function: { name, description = "", parameters } }) => (
      { name, description, parameters, effect: effects.get(name) ?? "write" }
    ));
  }

  invoke(tool: string, args: unknown = {}, { idempotencyKey, signal, ...rest }: InvokeOptions = {}): Promise<Outcome> {
    const body = { tool, arguments: args, idempotency_key: idempotencyKey, ...rest };
    return this.request("POST", "/v1/invoke", { body, signal });
  }

  /** Ends a session's counts and blocks. Call it when the user speaks. */
  async clear(session: string, signal?: AbortSignal): Promise<void> {
    await this.request("DELETE", `/v1/sessions/${encodeURIComponent(session)}`, { signal });
  }

  /** Sends a request to any of the proxy's routes, and returns the reply's JSON. */
  async request<Reply>(
    method: string,
    path: string,
    { body, headers, signal }: { body?: unknown; headers?: Record<string, string>; signal?: AbortSignal } = {},
  ): Promise<Reply> {
    const all = new Headers(this.#caller.headers);
    all.set("content-type", "application/json");
    if (this.#apiKey) all.set("authorization", `Bearer ${this.#apiKey}`);
    // fetch sends each character as one byte, and the proxy reads UTF-8.
    if (this.#caller.user != null) all.set("x-user-id", String.fromCharCode(...new TextEncoder().encode(this.#caller.user)));
    for (const [name, value] of Object.entries(headers ?? {})) all.set(name, value);
    const init: RequestInit = { method, signal, body: JSON.stringify(body), headers: all };
    let response: Response;
    try {
      response = await fetch(this.url + path, init);
      if (response.ok) return (await response.json()) as Reply;
    } catch (cause) {
      if (signal?.aborted) throw cause;
      throw new ToolproxyError(`no reply from toolproxy at ${this.url}`, undefined, { cause });
    }
    const text = await response.text();
    throw new ToolproxyError(`toolproxy answered HTTP ${response.status}: ${text.slice(0, 1000).trim()}`, response.status);
  }
}
