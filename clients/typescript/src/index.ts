export * from "./client.js";
export * from "./passthrough.js";
export * from "./run.js";
