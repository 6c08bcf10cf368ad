// What bprof has every thread of a launched Node load first. The Makefile joins this folder and
// ../src into one CommonJS file, with this file last.

import { callersOf } from "../src/callers.js";
import { intercept } from "../src/intercept.js";
import { Channel } from "./channel.js";
import { fuelTool } from "./fuel.js";
import { heapTool } from "./heap.js";

/** @typedef {import("../src/intercept.js").Tool} Tool */

/** @type {Record<string, (channel: Channel, argument: string) => Tool>} */
const AGENT_TOOLS = { fuel: fuelTool, heap: heapTool };

/**
 * Node has modules of its own, such as the parser behind fetch. They get the plain object.
 * @param {typeof WebAssembly} engine @param {typeof WebAssembly} standIn
 */
function replaceWebAssembly(engine, standIn) {
  const isBundled = () => callersOf(get, 1)?.[0]?.getFileName()?.startsWith("node:internal/deps/");
  const get = () => (isBundled() ? engine : standIn);
  const set = (/** @type {unknown} */ value) =>
    Object.defineProperty(globalThis, "WebAssembly", { value, writable: true });

  Object.defineProperty(globalThis, "WebAssembly", { get, set });
}

function startAgent() {
  const [, name, argument, pipe] = /^(\w+):([^:]*):(.+)$/s.exec(process.env.BPROF_WASM ?? "") ?? [];
  if (!AGENT_TOOLS[name]) return;

  const channel = new Channel(pipe);
  const tool = AGENT_TOOLS[name](channel, argument);
  const standIn = intercept(WebAssembly, tool, (it) => channel.warn(it.code, it.message, it.fix));

  replaceWebAssembly(WebAssembly, standIn);
}

// With --jitless there is none.
if (globalThis.WebAssembly) startAgent();
