// Prints its pid, then spends its time in C++ and, given a module, in WebAssembly.
const { readFileSync } = require("node:fs");

function spin(milliseconds, work) {
	const used = () => process.cpuUsage().user / 1000;
	for (const end = used() + milliseconds; used() < end; ) work();
}

const rows = Array.from({ length: 5000 }, (_, id) => ({ id, text: `row ${id}` }));

function serialise() {
	return JSON.stringify(rows).length;
}

function compute(exports) {
	return exports.fib(27);
}

console.log(process.pid);
spin(Number(process.env.MILLISECONDS ?? 150), serialise);
if (process.argv[2]) {
	const imports = { wasi_snapshot_preview1: { proc_exit() {}, sched_yield() {} } };
	const module = new WebAssembly.Module(readFileSync(process.argv[2]));
	const { exports } = new WebAssembly.Instance(module, imports);
	spin(200, () => compute(exports));
}
