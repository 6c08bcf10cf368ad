/* Rewriting a module to count fuel in the tree that ../agent/fuel.js keeps for its thread. */
#include "wasm/fuel.h"

#include "core.h"

static uint32_t import_function(struct wasm_module *module, const char *name, const char *params,
				const char *results)
{
	return wasm_import_function(module, "bprof", name, wasm_add_type(module, params, results));
}

/* The reply is the legend, which tells its own size, and then the module. */
EXPORT(rewrite_for_fuel) bool rewrite_for_fuel(void)
{
	AUTO(wasm_module_free) struct wasm_module module = { 0 };
	struct error *error =
		wasm_read(&module, request.items, request.count) ?: fuel_check(&module);
	uint32_t functions = module.functions.count;

	if (error)
		return core_fail(error);
	fuel_legend(&module, "", &reply);
	fuel_instrument(
		&module, functions,
		&(struct fuel_hooks){
			.spent = wasm_import_global(&module, "bprof", "spent", WASM_I64),
			.enter = import_function(&module, "enter", WASM_I64, WASM_I32),
			.leave = import_function(&module, "leave", WASM_I32 WASM_I64, ""),
			.calling = wasm_import_global(&module, "bprof", "calling", WASM_I32),
			.arrive = import_function(&module, "arrive", "", ""),
			.before_trap = WASM_NONE,
			.memory_size = WASM_NONE,
			.memory_grow = WASM_NONE,
		});
	wasm_write(&module, &reply);
	return true;
}
