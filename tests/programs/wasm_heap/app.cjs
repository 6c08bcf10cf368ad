// node app.cjs MODULE [EXPORT COUNT | threads | kill]...: a program that knows nothing of bprof.
const { readFileSync } = require("node:fs");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

function instantiate(module) {
  const wasi_snapshot_preview1 = new Proxy({}, { get: () => () => 0 });
  const imports = { env: { callback }, wasi_snapshot_preview1 };
  const { exports } = new WebAssembly.Instance(module, imports);

  function callback(count) {
    return exports.descend(count);
  }
  return exports;
}

async function main([path, ...steps]) {
  const module = await WebAssembly.compile(readFileSync(path));
  const exports = instantiate(module);

  await import(__filename); // for this, Node instantiates a module of its own
  while (steps.length) {
    const step = steps.shift();
    if (step === "threads") [1, 2].map(() => new Worker(__filename, { workerData: module }));
    else if (step === "kill") process.kill(process.pid, "SIGKILL");
    else console.log(exports[step](Number(steps.shift())));
  }
}

if (isMainThread) main(process.argv.slice(2));
else instantiate(workerData).everything(1000);
