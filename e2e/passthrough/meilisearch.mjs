// Meilisearch's SDK, while its server is killed and comes back.
import { Meilisearch } from "meilisearch";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { failureOf } from "./src/passthrough.ts";

const { BASE_URL, KEY, ADDRESS, MASTER_KEY, DATA, PROGRAM } = process.env;
const direct = new Meilisearch({ host: `http://${ADDRESS}`, apiKey: MASTER_KEY });
const books = new Meilisearch({ host: BASE_URL, apiKey: KEY }).index("books");
const start = () =>
  spawn(PROGRAM, ["--no-analytics", "--http-addr", ADDRESS, "--master-key", MASTER_KEY], { cwd: DATA, env: { HOME: DATA }, stdio: "ignore" });
const patiently = { timeout: 60_000 };

let server = start();
try {
  while (!(await direct.isHealthy())) await setTimeout(50);
  await books.addDocuments([{ id: 1, title: "Dune" }]).waitTask(patiently);

  server.kill("SIGKILL");
  await once(server, "exit");
  await assert.rejects(direct.index("books").search("dune"));
  const found = books.search("dune"), added = books.addDocuments([{ id: 2, title: "Emma" }]).waitTask(patiently);
  await setTimeout(300);
  server = start();
  assert.equal((await found).hits[0].title, "Dune");
  assert.equal((await added).status, "succeeded");
  assert.equal((await direct.tasks.getTasks({ types: ["documentAdditionOrUpdate"] })).total, 2);

  const error = await books.search("dune", { sort: ["title:asc"] }).catch((error) => error);
  assert.equal(error.cause.code, "invalid_search_sort");
  assert.equal(failureOf(error).action, "fix");
  assert.match(failureOf(error).message, /^search failed.*not sortable/s);
} finally {
  server.kill("SIGKILL");
  await once(server, "exit");
}
