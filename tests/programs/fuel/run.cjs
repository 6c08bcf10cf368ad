// Usage: run.cjs MODULE CALL...    where a call is NAME or NAME:ARGUMENT
// Prints what each call gives, and a hash of the memory. Has just enough of WASI, and the import
// with which the tests' own rewriter charges each instruction to the stack that V8 reports.
const crypto = require("node:crypto");
const fs = require("node:fs");

const [path, ...calls] = process.argv.slice(2);
const [BAD_FILE, FOLDER, FILE] = [8, 3, 4];
const stacks = new Map();
const view = () => new DataView(instance.exports.memory.buffer);
const bytes = (at, size) => new Uint8Array(instance.exports.memory.buffer, at, size);
const set = (at, value) => view().setUint32(at, value, true) ?? 0;
const get = (at) => view().getUint32(at, true);
let hasFolder = false;

function charge(fuel) {
  Error.stackTraceLimit = Infinity;
  const names = [...new Error().stack.matchAll(/at (?:\S+\.wasm\.)?(.+) \(wasm:/g)];
  const stack = names.map((match) => match[1]).reverse().join(";");
  stacks.set(stack, (stacks.get(stack) ?? 0) + fuel);
}

const wasi = {
  args_sizes_get: (count, size) => set(count, 0) + set(size, 0),
  args_get: () => 0,
  environ_sizes_get: (count, size) => set(count, 0) + set(size, 0),
  environ_get: () => 0,
  fd_prestat_get: (fd, at) => (hasFolder && fd === FOLDER ? set(at + 4, 6) : BAD_FILE),
  fd_prestat_dir_name: (_, at) => bytes(at, 6).set(Buffer.from("/bprof")) ?? 0,
  path_open: (...args) => fs.writeFileSync("bprof.fuel", "") ?? set(args[8], FILE),
  fd_close: () => 0,
  fd_write(fd, parts, count, written) {
    const part = (_, i) => bytes(get(parts + 8 * i), get(parts + 8 * i + 4));
    const data = Buffer.concat(Array.from({ length: count }, part));
    fs.appendFileSync(fd === FILE ? "bprof.fuel" : fd, data);
    return set(written, data.length);
  },
  proc_exit(status) {
    throw new Error(`exit ${status}`);
  },
};

const module_ = new WebAssembly.Module(fs.readFileSync(path));
hasFolder = WebAssembly.Module.customSections(module_, "bprof.fuel").length > 0;
const instance = new WebAssembly.Instance(module_, {
  wasi_snapshot_preview1: new Proxy(wasi, { get: (own, name) => own[name] ?? (() => BAD_FILE) }),
  oracle: { charge },
  host: {
    attempt(index) {
      try {
        return instance.exports.table.get(index)();
      } catch {
        return -1;
      }
    },
  },
});

for (const call of calls) {
  const [name, argument] = call.split(":");
  try {
    console.log(call, instance.exports[name](argument));
  } catch (error) {
    console.log(call, error.message ?? "an exception");
  }
}

// A module that counts on its own has more memory than it knows of.
if (instance.exports.pages) {
  const own = bytes(0, 65536 * instance.exports.pages());
  console.log(own.length, crypto.createHash("md5").update(own).digest("hex"));
}
const { bprof_fuel_size: size, bprof_fuel_byte: byte } = instance.exports;
if (size) fs.writeFileSync("bprof.fuel", Uint8Array.from({ length: size() }, (_, i) => byte(i)));
fs.writeFileSync("oracle.folded", [...stacks].map((row) => `${row.join(" ")}\n`).join(""));
