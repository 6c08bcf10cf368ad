// node contexts.mjs MODULE: runs it once in each kind of context, as Jest and its like do.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Script, compileFunction, createContext, runInNewContext } from "node:vm";

const bytes = readFileSync(process.argv[2]);
const imports = { env: { callback() {} } };
const NOW = "new WebAssembly.Instance(new WebAssembly.Module(bytes), imports)";
const sandbox = createContext({ bytes, imports });

const instances = [
  new Script(NOW).runInContext(sandbox),
  runInNewContext(NOW, { bytes, imports }),
  runInNewContext(NOW, { bytes, imports, WebAssembly }),
  compileFunction(`return ${NOW}`, [], { parsingContext: createContext({ bytes, imports }) })(),
  (await runInNewContext("WebAssembly.instantiate(bytes, imports)", { bytes, imports })).instance,
];
for (const { exports } of instances) exports.everything(1000);

assert.equal(instances[2].constructor, WebAssembly.Instance);
assert.deepEqual(Reflect.ownKeys(sandbox), ["bytes", "imports"]);
assert.equal(runInNewContext("WebAssembly", { WebAssembly: null }), null);
assert.throws(() => new Script("").runInContext({}), /vm\.Context/);
