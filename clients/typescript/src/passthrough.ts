import type { Action, FailureType, Outcome } from "./client.js";

export type Failure = Outcome & { status: "error"; type: FailureType; action: Action; message: string };

/** Where SDKs keep a reply's headers, and how deep. */
const places = ["headers", "responseHeaders", "response", "lastError", "cause"];
const deepest = 6;

/**
 * Returns what the proxy said of a failed request under /v1/http, or undefined if it said nothing.
 * It takes a response, its headers, or an SDK's error that carries them.
 */
export function failureOf(source: unknown): Failure | undefined {
  const header = findHeaders(source, deepest);
  if (!header) return undefined;
  const type = header("toolproxy-type") as FailureType, action = header("toolproxy-action") as Action;
  const wait = Number(header("retry-after") ?? NaN);
  return {
    id: header("toolproxy-id") ?? "",
    status: "error",
    type,
    action,
    message: decode(header("toolproxy-message") ?? `The request failed (${type}). The action to take is: ${action}.`),
    executed: header("toolproxy-executed") as Outcome["executed"],
    attempts: Number(header("toolproxy-attempts") ?? 0),
    retry_after: Number.isFinite(wait) ? wait : undefined,
  };
}

type Header = (name: string) => string | undefined;

function findHeaders(source: unknown, depth: number): Header | undefined {
  if (typeof source !== "object" || source === null || depth === 0) return undefined;
  const fields = source as Record<string, unknown>;
  const header: Header = (name) => {
    const value: unknown = typeof fields.get === "function" ? fields.get(name) : fields[Object.keys(fields).find((key) => key.toLowerCase() === name) ?? name];
    return value?.toString();
  };
  return header("toolproxy-type") ? header : places.map((place) => findHeaders(fields[place], depth - 1)).find(Boolean);
}

/** Unlike decodeURIComponent, this takes any bytes. */
function decode(text: string): string {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? text;
}
