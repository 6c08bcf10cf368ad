// Runs fib(N) with a different N for each way to get an instance, on this thread and on others.
const fs = require("node:fs");
const { once } = require("node:events");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

const bytes = fs.readFileSync("fib.wasm");
const response = () => new Response(bytes, { headers: { "Content-Type": "application/wasm" } });

async function main() {
  const module = await WebAssembly.compile(bytes);
  const first = new WebAssembly.Instance(new WebAssembly.Module(bytes));
  const instances = [
    first,
    await WebAssembly.instantiate(module),
    (await WebAssembly.instantiate(bytes)).instance,
    (await WebAssembly.instantiateStreaming(response())).instance,
    new WebAssembly.Instance(await WebAssembly.compileStreaming(response())),
  ];
  instances.forEach((instance, n) => instance.exports.fib(n + 1));

  const start = (n, stays) => new Worker(__filename, { workerData: { module, n, stays } });
  await once(start(6, false), "exit");

  const [terminated, abandoned] = [start(7, true), start(8, true)];
  await Promise.all([once(terminated, "message"), once(abandoned, "message")]);
  await terminated.terminate();

  const imports = { first: first.exports };
  const caller = await WebAssembly.instantiate(fs.readFileSync("caller.wasm"), imports);
  caller.instance.exports.outer(3);

  process.on("exit", () => first.exports.fib(9));
  process.exit(0);
}

function work({ module, n, stays }) {
  parentPort.postMessage(new WebAssembly.Instance(module).exports.fib(n));
  if (stays) parentPort.on("message", () => {});
}

if (isMainThread) main();
else work(workerData);
