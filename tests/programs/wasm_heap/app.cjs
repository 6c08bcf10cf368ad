// node app.cjs MODULE [EXPORT COUNT | thread | kill]...: a program that knows nothing of bprof.
const { once } = require("node:events");
const { existsSync, readFileSync, realpathSync } = require("node:fs");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

function instantiate(module) {
  const wasi_snapshot_preview1 = new Proxy({}, { get: () => () => 0 });
  const imports = { env: { callback }, wasi_snapshot_preview1 };
  const { exports } = new WebAssembly.Instance(module, imports);

  function callback(count) {
    return exports.descend(count);
  }
  return exports;
}

/** Until the kernel too has seen its end. */
async function runInThread(module) {
  const [folder] = await once(new Worker(__filename, { workerData: module }), "message");
  while (existsSync(folder)) await new Promise((done) => setTimeout(done, 2));
}

async function main([path, ...steps]) {
  const module = await WebAssembly.compile(readFileSync(path));
  const exports = instantiate(module);

  await import(__filename); // for this, Node instantiates a module of its own
  while (steps.length) {
    const step = steps.shift();
    if (step === "thread") await runInThread(module);
    else if (step === "kill") process.kill(process.pid, "SIGKILL");
    else console.log(exports[step](Number(steps.shift())));
  }
}

if (isMainThread) {
  main(process.argv.slice(2));
} else {
  instantiate(workerData).everything(1000);
  parentPort.postMessage(realpathSync("/proc/thread-self"));
}
