// --heap: each instance's log is a stream to lib/heap/in_wasm.c.

import { Journal } from "../src/journal.js";
import { rewriteForHeap, samplingImports } from "../src/sampler.js";

const LONGEST_WAIT = 5_000_000n; // in nanoseconds

/**
 * Returns what to call after each entry. Entries that come thick and fast are sent together, and
 * at the latest when the JavaScript that is running returns.
 * @param {import("./channel.js").Channel} channel @param {Journal} journal
 */
function sendInBatches(channel, journal) {
  const now = process.hrtime.bigint;
  let due = 0n;
  let isPromised = false;
  let isExiting = false;

  function send() {
    journal.flush();
    channel.markSettled();
    due = now() + LONGEST_WAIT;
  }

  async function sendSoon() {
    isPromised = true;
    await null;
    isPromised = false;
    send();
  }

  channel.onExit(() => {
    isExiting = true;
    send();
  });
  return () => {
    if (isExiting || now() >= due) return send();
    channel.markPending();
    if (!isPromised) sendSoon();
  };
}

/**
 * @param {import("./channel.js").Channel} channel @param {string} interval
 * @returns {import("../src/intercept.js").Tool}
 */
export function heapTool(channel, interval) {
  const journal = new Journal();
  /** @type {(() => void) | undefined} */
  let noted;
  const collected = new FinalizationRegistry((/** @type {{close(): void}} */ stream) => {
    journal.flush();
    stream.close();
  });

  function link() {
    const stream = channel.open();
    const imports = samplingImports(
      Number(interval),
      journal,
      stream,
      (noted ??= sendInBatches(channel, journal)),
    );

    stream.write(new Uint8Array()); // which ends the recording of Node's own allocations
    collected.register(imports.allocated, stream);
    return { imports };
  }

  return (bytes, url) => ({
    bytes: rewriteForHeap(bytes, url, (it) => channel.warn(it.code, it.message, it.fix)),
    link,
  });
}
