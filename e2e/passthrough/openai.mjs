// OpenAI's SDK, with its own retries left on. The model's name tells the scripted server what to do.
import assert from "node:assert/strict";
import OpenAI from "openai";
import { failureOf } from "./src/passthrough.ts";

const { BASE_URL, KEY, GO_ON_URL } = process.env;
const openai = new OpenAI({ baseURL: BASE_URL, apiKey: KEY });
const messages = [{ role: "user", content: "Count." }];

let text = "";
for await (const chunk of await openai.chat.completions.create({ model: "throttled", messages, stream: true })) {
  text += chunk.choices[0].delta.content;
  await fetch(GO_ON_URL); // the server sends the next piece only now
}
assert.equal(text, "012");

const write = await openai.chat.completions.create({ model: "broken", messages }).catch((error) => error);
assert.ok(write instanceof OpenAI.InternalServerError);
assert.partialDeepStrictEqual(failureOf(write), { action: "verify", executed: "unknown", attempts: 1 });
assert.partialDeepStrictEqual(failureOf(await openai.models.list().catch((error) => error)), { action: "retry", attempts: 3 });
