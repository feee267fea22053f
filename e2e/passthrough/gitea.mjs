// Octokit pages by the Link header, and Gitea's API is near enough to GitHub's.
import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import assert from "node:assert/strict";
import { failureOf } from "./src/passthrough.ts";

const { BASE_URL, KEY, OWNER } = process.env;
const forge = new (Octokit.plugin(paginateRest))({ baseUrl: BASE_URL, auth: KEY });
const repo = { owner: OWNER, repo: "paged" }, titles = ["a", "b", "c", "d", "e"];

await forge.request("POST /user/repos", { name: repo.repo, private: true });
for (const title of titles) await forge.request("POST /repos/{owner}/{repo}/issues", { ...repo, title });
const issues = await forge.paginate("GET /repos/{owner}/{repo}/issues", { ...repo, limit: 2 });
assert.deepEqual(issues.map(({ title }) => title).sort(), titles);

const error = await forge.request("DELETE /repos/{owner}/{repo}", repo).catch((error) => error);
assert.deepEqual([error.status, failureOf(error).action], [403, "stop"]);
await forge.request("GET /repos/{owner}/{repo}", repo);
