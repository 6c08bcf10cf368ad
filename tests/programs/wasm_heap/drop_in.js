// What a program can observe of a WebAssembly object, as text. Runs in Node and in a page.

const IMPORTS = { env: { callback: () => 0 } };

/** A name for the outcome, be it a value, a throw or a rejection. */
async function outcome(action) {
  let result;
  try {
    result = action();
  } catch (error) {
    return `throws ${error.name}`;
  }
  try {
    const value = await result;
    return `${result === value ? "is" : "resolves to"} ${value} ${JSON.stringify(value)}`;
  } catch (error) {
    return `rejects with ${error.name} ${/@\+\d+/.exec(error.message) ?? ""}`;
  }
}

export async function observe(W, bytes) {
  const module = new W.Module(bytes);
  const instance = new W.Instance(module, IMPORTS);
  const served = (body, type = "application/wasm", status = 200) =>
    new Response(body, { status, headers: { "Content-Type": type } });
  const padded = new Uint8Array(bytes.length + 9);
  const works = (made) => (made.instance ?? made).exports.everything(3);
  padded.set(bytes, 5);

  const actions = [
    () => Reflect.ownKeys(W).map((key) => [String(key), W.propertyIsEnumerable(key)]),
    () => [W, W.Module.name, W.Instance.length, W.instantiate.name, W.compile.length].join(),
    () => [module instanceof W.Module, module instanceof WebAssembly.Module, String(module)],
    () => [instance instanceof W.Instance, instance instanceof WebAssembly.Instance],
    () => [Reflect.ownKeys(instance), Object.keys(instance.exports)],
    () => [Object.isFrozen(instance.exports), Object.getPrototypeOf(instance.exports)],
    () => [W.Module.imports(module), W.Module.exports(module), WebAssembly.Module.imports(module)],
    () => W.Module.customSections(module, "name").map((section) => section.byteLength),
    () => instance.exports.memory instanceof W.Memory,
    () => [W.validate(bytes), W.validate(padded)],
    () => works(instance),
    () => works(new WebAssembly.Instance(module, IMPORTS)),
    () => works(new W.Instance(structuredClone(module), IMPORTS)),
    () => works(new W.Instance(new W.Module(padded.subarray(5, -4)), IMPORTS)),
    () => works(new W.Instance(new W.Module(bytes.slice().buffer), IMPORTS)),
    () => works(new W.Instance(module, new Proxy({}, { get: () => IMPORTS.env }))),
    () => {
      class Mine extends W.Instance {}
      class Compiled extends W.Module {}
      const made = new Compiled(bytes);
      return [made instanceof Compiled, new Mine(made, IMPORTS) instanceof Mine];
    },
    () => {
      const copy = bytes.slice();
      const promise = W.instantiate(copy, IMPORTS);
      copy.fill(0);
      return promise.then(works);
    },
    () => W.instantiate(bytes, IMPORTS).then((made) => Object.keys(made).sort()),
    () => W.instantiate(module, IMPORTS),
    () => W.compile(bytes),
    () => W.compileStreaming(served(bytes)).then(W.Module.exports),
    () => W.instantiateStreaming(Promise.resolve(served(bytes)), IMPORTS).then(works),
    () => W.Module(bytes),
    () => W.Instance(module, IMPORTS),
    () => new W.Instance(bytes, IMPORTS),
    () => new W.Instance(Object.create(W.Module.prototype), IMPORTS),
    () => W.compileStreaming(served(bytes, "text/plain")),
    () => W.compileStreaming(served(bytes, "application/wasm", 404)),
    () => W.compileStreaming(bytes),
    () => W.compileStreaming(Promise.reject(new URIError())),
    () => W.instantiateStreaming(served(bytes.subarray(0, 300)), IMPORTS).catch((it) => it.name),
    () => instance.exports.descend(1e7),
  ];
  for (const source of [undefined, 5, "text", [0], new Uint8Array(), bytes.subarray(0, 300)]) {
    actions.push(
      () => new W.Module(source),
      () => W.compile(source),
      () => W.instantiate(source, IMPORTS),
    );
  }
  for (const imports of [undefined, null, 5, {}, { env: 5 }, { env: {} }, { env: { callback: 5 } }]) {
    actions.push(
      () => new W.Instance(module, imports),
      () => W.instantiate(module, imports),
      () => W.instantiate(bytes, imports),
    );
  }

  const seen = [];
  for (const action of actions) seen.push(`${action}: ${await outcome(action)}`);
  return seen;
}
