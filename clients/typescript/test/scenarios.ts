// What each framework must do behind the proxy of e2e/clients_test.go, which runs these files.
import assert from "node:assert/strict";
import { test } from "node:test";
import { type Caller, Toolproxy } from "toolproxy";

/** A scripted model gives the calls of each reply. None is its final answer. */
export type Script = (turn: number) => [name: string, args: object][];

export interface Agent {
  /** Runs one conversation, and returns all that the model read in its last turn. */
  converse(script: Script, caller?: Caller): Promise<{ turns: number; read: string }>;
}

/** Builds an agent whose own tool, `own`, calls the given function. */
type Build = (own: () => Promise<string>, onUserMessage: (message: string) => void) => Promise<Agent>;

/** The OpenAI Agents SDK keeps a tool's exception to itself, so it has seesErrors false. */
export function scenarios(build: Build, { seesErrors = true } = {}): void {
  const proxy = new Toolproxy();
  async function setUp(fail: () => Promise<string> = () => Promise.reject(new Error("no disk"))) {
    const tag = crypto.randomUUID(), shown: string[] = [], own = { runs: 0 };
    const agent = await build(() => { own.runs++; return fail(); }, (message) => shown.push(message));
    const runs = async () => (await proxy.invoke("count", { tag })).result;
    return { agent, tag, shown, own, runs };
  }

  test("a stuck model is stopped after three runs, with one message", async () => {
    const { agent, tag, shown, runs } = await setUp();
    const { turns, read } = await agent.converse((turn) => [["works", {}], ["fails", { tag }], ["works", { turn }]]);
    assert.deepEqual([turns, await runs(), shown.length], [3, 3, 1]);
    assert.match(read, /retry 1\/3.*retry 2\/3/s);
    assert.match(shown[0], /A call to fails failed 3 times/);
  });

  test("five conversations of one agent never touch each other", async () => {
    const { agent, tag, shown, runs } = await setUp();
    const stuck = () => agent.converse(() => [["fails", { tag }]]);
    const ended = [await stuck(), await stuck(), ...(await Promise.all([stuck(), stuck(), stuck()]))];
    assert.deepEqual([ended.map(({ turns }) => turns), await runs(), shown.length], [[3, 3, 3, 3, 3], 15, 5]);
  });

  test("a write that may have run is sent once", async () => {
    const { agent, tag, shown, runs } = await setUp();
    const { turns, read } = await agent.converse(() => [["send", { tag }]]);
    assert.deepEqual([turns, await runs(), shown.length], [2, 1, 1]);
    assert.match(read, /It may have run/);
  });

  test("each write runs, and slips are mended", async () => {
    const { agent, tag, shown, runs } = await setUp();
    const { turns, read } = await agent.converse((turn) => (turn <= 2 ? [["save", { tag, n: "7" }]] : []));
    assert.deepEqual([turns, await runs(), shown.length], [3, 2, 0]);
    assert.match(read, /saved/);
  });

  test("the model reads a failure's whole body, and what was renamed", async () => {
    const { agent } = await setUp();
    const { read } = await agent.converse((turn) => (turn === 1 ? [["rejects", { tag: "a" }], ["page", { perPage: 5 }]] : []));
    assert.match(read, /no café.*green tea/s);
    assert.match(read, /per_page/);
  });

  test("each run is made as its own user", async () => {
    const { agent } = await setUp();
    const callers: (Caller | undefined)[] = [{ user: "ann", headers: { "X-Pin": "12" } }, { user: "Zoë 李", headers: { "x-pin": "34" } }, undefined];
    const [ann, zoe, nobody] = await Promise.all(callers.map((caller) => agent.converse((turn) => (turn === 1 ? [["whoami", {}]] : []), caller)));
    assert.match(ann.read, /ann has 12/);
    assert.match(zoe.read, /Zoë 李 has 34/);
    assert.match(nobody.read, /lacks the header/);
  });

  test("an own tool's request through the proxy fails in the proxy's words", { skip: !seesErrors }, async () => {
    const { agent } = await setUp(async () => {
      const response = await fetch(`${proxy.url}/v1/http/api/fails`, { method: "POST", headers: { "x-api-key": process.env.TOOLPROXY_API_KEY ?? "" } });
      throw Object.assign(new Error("500"), { response });
    });
    const { read } = await agent.converse((turn) => (turn === 1 ? [["own", {}]] : []));
    assert.match(read, /send failed.*It may have run/s);
    assert.doesNotMatch(read, /retry 1/);
  });

  test("the agent's own tool is guarded", async () => {
    const { agent, shown, own } = await setUp();
    const { turns, read } = await agent.converse(() => [["own", {}]]);
    assert.deepEqual([turns, own.runs, shown.length], [3, 3, 1]);
    assert.match(read, /retry 2\/3/);
  });
}
