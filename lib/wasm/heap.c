#include "wasm/heap.h"

#include "base/map.h"
#include "wasm/code.h"
#include "wasm/heap_entries.h"

#include <errno.h>

#define KEEP_NAMES                                                                               \
	"keep the names: link without --strip-all or -s, give emcc --profiling-funcs, and give " \
	"wasm-opt -g"
#define KEEP_CALLS "build without LTO, or mark the allocator's functions as never inlined"

#define F64 "\x7c"
#define EXTERNREF "\x6f"

enum { OP_I64_TRUNC_F64_S = 0xb0, OP_F64_CONVERT_I32_U = 0xb8, OP_F64_CONVERT_I64_U = 0xba };
enum { SLOT_BITS = 14 };

struct hook {
	uint32_t function;
	const struct heap_entry *entry;
};

struct pass {
	struct wasm_module *module;
	bool is_64_bit;
	const char *word; /* the type of a pointer */
	VEC(struct hook) hooks;
	struct map moved; /* where the code of each function that allocates went */

	uint32_t allocated, freed, is_watched; /* imports */
	uint32_t unsampled;		       /* a global: the bytes that may pass */
	uint32_t watched;		       /* a table, by slot */
	buffer code;
};

static void pass_free(struct pass *pass)
{
	vec_free(&pass->hooks);
	map_free(&pass->moved);
	vec_free(&pass->code);
}

/* The index of the parameter, or WASM_NONE. */
static uint32_t parameter(const struct heap_entry *entry, char role)
{
	const char *at = strchr(entry->parameters, role);

	return at ? (uint32_t)(at - entry->parameters) : WASM_NONE;
}

static void get(struct pass *pass, uint32_t local)
{
	wasm_op_index(&pass->code, OP_LOCAL_GET, local);
}

static void get_as_i64(struct pass *pass, uint32_t local)
{
	get(pass, local);
	if (!pass->is_64_bit)
		wasm_op(&pass->code, OP_I64_EXTEND_I32_U);
}

static void is_zero(struct pass *pass, uint32_t local)
{
	get(pass, local);
	wasm_op(&pass->code, pass->is_64_bit ? OP_I64_EQZ : OP_I32_EQZ);
}

static void get_slot(struct pass *pass, uint32_t address)
{
	get(pass, address);
	if (pass->is_64_bit)
		wasm_op(&pass->code, OP_I32_WRAP_I64);
	wasm_i32(&pass->code, (int32_t)0x9e3779b1);
	wasm_op(&pass->code, OP_I32_MUL);
	wasm_i32(&pass->code, 32 - SLOT_BITS);
	wasm_op(&pass->code, OP_I32_SHR_U);
}

static void get_slot_and_address(struct pass *pass, uint32_t address)
{
	get_slot(pass, address);
	get(pass, address);
	wasm_op(&pass->code, pass->is_64_bit ? OP_F64_CONVERT_I64_U : OP_F64_CONVERT_I32_U);
}

static void get_size(struct pass *pass, const struct heap_entry *entry)
{
	get_as_i64(pass, parameter(entry, PARAMETER_SIZE));
	if (parameter(entry, PARAMETER_COUNT) != WASM_NONE) {
		get_as_i64(pass, parameter(entry, PARAMETER_COUNT));
		wasm_op(&pass->code, OP_I64_MUL);
	}
}

static void update_slot(struct pass *pass, uint32_t address)
{
	get_slot(pass, address);
	get_slot(pass, address);
	wasm_op_index(&pass->code, OP_CALL, pass->is_watched);
	wasm_op_index(&pass->code, OP_TABLE_SET, pass->watched);
}

static void note_freed(struct pass *pass, uint32_t address)
{
	buffer *code = &pass->code;

	wasm_op_block(code, OP_BLOCK, WASM_VOID);
	get_slot(pass, address);
	wasm_op_index(code, OP_TABLE_GET, pass->watched);
	wasm_op(code, OP_REF_IS_NULL);
	wasm_op_index(code, OP_BR_IF, 0);
	get_slot_and_address(pass, address);
	wasm_op_index(code, OP_CALL, pass->freed);
	update_slot(pass, address);
	wasm_op(code, OP_END);
}

static void note_allocated(struct pass *pass, const struct heap_entry *entry, uint32_t address)
{
	buffer *code = &pass->code;

	wasm_op_index(code, OP_GLOBAL_GET, pass->unsampled);
	get_size(pass, entry);
	wasm_op(code, OP_I64_SUB);
	wasm_i64(code, 1);
	wasm_op(code, OP_I64_SUB);
	wasm_op_index(code, OP_GLOBAL_SET, pass->unsampled);

	wasm_op_index(code, OP_GLOBAL_GET, pass->unsampled);
	wasm_i64(code, 0);
	wasm_op(code, OP_I64_LT_S);
	wasm_op_block(code, OP_IF, WASM_VOID);
	get_slot_and_address(pass, address);
	get_size(pass, entry);
	wasm_op(code, OP_F64_CONVERT_I64_U);
	wasm_op_index(code, OP_CALL, pass->allocated);
	wasm_op(code, OP_I64_TRUNC_F64_S);
	wasm_op_index(code, OP_GLOBAL_SET, pass->unsampled);
	update_slot(pass, address);
	wasm_op(code, OP_END);
}

/* A realloc that fails keeps the old block, but one to size 0 may free it and return NULL. */
static void note_resized(struct pass *pass, const struct heap_entry *entry, uint32_t address)
{
	is_zero(pass, address);
	wasm_op(&pass->code, OP_I32_EQZ);
	is_zero(pass, parameter(entry, PARAMETER_SIZE));
	wasm_op(&pass->code, OP_I32_OR);
	wasm_op_block(&pass->code, OP_IF, WASM_VOID);
	note_freed(pass, parameter(entry, PARAMETER_BLOCK));
	wasm_op(&pass->code, OP_END);
}

/* With the status on the stack: return it if it is a failure, and otherwise load the address. */
static void follow_status(struct pass *pass, struct hook hook)
{
	uint32_t status = wasm_add_locals(pass->module, hook.function, WASM_I32);

	wasm_op_index(&pass->code, OP_LOCAL_TEE, status);
	get(pass, status);
	wasm_op_index(&pass->code, OP_BR_IF, 0);
	get(pass, parameter(hook.entry, PARAMETER_PLACE));
	wasm_op_memory(&pass->code, pass->is_64_bit ? OP_I64_LOAD : OP_I32_LOAD, 0, 0);
}

static void wrap_allocation(struct pass *pass, struct hook hook)
{
	const struct heap_entry *entry = hook.entry;
	uint32_t address = wasm_add_locals(pass->module, hook.function, pass->word);
	buffer *code = &pass->code;

	for (uint32_t i = 0; entry->parameters[i]; i++)
		get(pass, i);
	wasm_op_index(code, OP_CALL, map_get(&pass->moved, hook.function));
	if (entry->result == RETURNS_STATUS)
		follow_status(pass, hook);
	wasm_op_index(code, entry->result == RETURNS_STATUS ? OP_LOCAL_SET : OP_LOCAL_TEE, address);

	/* From here on the result is on the stack. */
	if (parameter(entry, PARAMETER_BLOCK) != WASM_NONE)
		note_resized(pass, entry, address);
	is_zero(pass, address);
	wasm_op_index(code, OP_BR_IF, 0);
	note_allocated(pass, entry, address);
	wasm_op(code, OP_END);
	pass->module->functions.items[hook.function].name = WASM_HEAP_FRAME;
}

static void set_code(struct pass *pass, uint32_t function)
{
	wasm_set_code(pass->module, function, &pass->code);
	pass->code.count = 0;
}

/* Where one entry point plainly calls another, no sample need be taken only to be dropped. */
static void call_past_wrappers(struct pass *pass, uint32_t function)
{
	struct cursor code = pass->module->functions.items[function].code;
	struct wasm_instruction step;

	while (wasm_next(&code, &step)) {
		bool is_call = step.opcode == OP_CALL || step.opcode == OP_RETURN_CALL;
		uint32_t moved = is_call ? map_get(&pass->moved, step.index) : 0;

		if (moved)
			wasm_op_index(&pass->code, step.opcode, moved);
		else
			wasm_copy(&pass->code, step.bytes);
	}
	set_code(pass, function);
}

static void add_hook(struct pass *pass, struct hook hook)
{
	if (hook.entry->result == RETURNS_NOTHING) {
		note_freed(pass, parameter(hook.entry, PARAMETER_BLOCK));
		wasm_copy(&pass->code, pass->module->functions.items[hook.function].code);
	} else {
		call_past_wrappers(pass, map_get(&pass->moved, hook.function));
		wrap_allocation(pass, hook);
	}
	set_code(pass, hook.function);
}

static uint32_t import(struct wasm_module *module, const char *name, const char *params,
		       const char *results)
{
	return wasm_import_function(module, "bprof", name, wasm_add_type(module, params, results));
}

static void add_hooks(struct pass *pass)
{
	struct wasm_module *module = pass->module;

	pass->allocated = import(module, "allocated", WASM_I32 F64 F64, F64);
	pass->freed = import(module, "freed", WASM_I32 F64, "");
	pass->is_watched = import(module, "is_watched", WASM_I32, EXTERNREF);
	pass->unsampled = wasm_add_global(module, WASM_I64, 0);
	pass->watched = wasm_add_table(module, EXTERNREF, BIT(SLOT_BITS));
	vec_each(hook, &pass->hooks)
		if (hook->entry->result != RETURNS_NOTHING)
			map_set(&pass->moved, hook->function,
				wasm_move_function(module, hook->function));
	vec_each(hook, &pass->hooks)
		add_hook(pass, *hook);
}

static bool fits(const struct pass *pass, struct hook hook)
{
	const struct wasm_type *type = wasm_type_of(pass->module, hook.function);
	const char *const results[] = {
		[RETURNS_NOTHING] = "", [RETURNS_BLOCK] = pass->word, [RETURNS_STATUS] = WASM_I32
	};
	size_t count = strlen(hook.entry->parameters);

	return strspn(type->params, pass->word) == count && !type->params[count] &&
	       !strcmp(type->results, results[hook.entry->result]);
}

static void consider(struct pass *pass, uint32_t function, const char *name, struct map *seen,
		     doubt_vec *doubts)
{
	struct hook hook = { function, heap_entry_named(name) };

	if (!hook.entry || pass->module->functions.items[function].imported ||
	    map_get(seen, function))
		return;
	map_set(seen, function, true);
	if (fits(pass, hook))
		vec_push(&pass->hooks, hook);
	else
		vec_push(doubts,
			 error_with_fix(EINVAL, KEEP_CALLS,
					"its %s has an unusual signature, and is not followed",
					name));
}

/* A stripped function gets the name of its export, or else of its index before any rewriting. */
static void find_hooks(struct pass *pass, doubt_vec *doubts)
{
	struct wasm_module *module = pass->module;
	AUTO(map_free) struct map seen = { 0 };

	vec_each(export, &module->exports) {
		if (export->kind != WASM_FUNCTION)
			continue;

		struct wasm_function *function = &module->functions.items[export->index];
		AUTO_FREE char *name = string_format("%.*s", (int)export->name.left,
						     (const char *)export->name.at);

		consider(pass, export->index, name, &seen, doubts);
		function->name = function->name ?: arena_string(&module->arena, name);
	}
	for (uint32_t index = 0; index < module->functions.count; index++) {
		struct wasm_function *function = &module->functions.items[index];

		if (function->name) {
			consider(pass, index, function->name, &seen, doubts);
		} else if (!function->imported) {
			AUTO_FREE char *name = string_format("wasm-function[%u]", index);

			function->name = arena_string(&module->arena, name);
		}
	}
}

static bool has_names(const struct wasm_module *module)
{
	vec_each(function, &module->functions)
		if (function->name)
			return true;
	return false;
}

static bool has_hook(const struct pass *pass, bool that_allocates)
{
	vec_each(hook, &pass->hooks)
		if ((hook->entry->result != RETURNS_NOTHING) == that_allocates)
			return true;
	return false;
}

static void add_doubts(const struct pass *pass, bool is_named, doubt_vec *doubts)
{
	if (!is_named)
		vec_push(doubts, error_with_fix(ENOENT, KEEP_NAMES,
						"it has no function names, so only what it "
						"exports of its allocator is followed"));
	if (!has_hook(pass, false))
		vec_push(doubts, error_with_fix(ENOENT, KEEP_CALLS,
						"it has no function called free or "
						"__rust_dealloc, so all counts as not freed"));
	if (pass->module->memories.items->shared)
		vec_push(doubts, error_with_fix(ENOTSUP, "trust only alloc-bytes and alloc-count",
						"its memory is shared, and a block that another "
						"thread frees counts as not freed"));
}

struct error *wasm_watch_heap(struct wasm_module *module, doubt_vec *doubts)
{
	AUTO(pass_free) struct pass pass = { .module = module };
	bool is_named = has_names(module);

	vec_each(known, &module->imports)
		if (wasm_name_is(known->module, "bprof"))
			return error_with_fix(EEXIST, "profile it in one way at a time",
					      "bprof has rewritten it already");
	if (!module->memories.count)
		return error_new(ENOENT, "it has no memory, and so no heap");
	pass.is_64_bit = module->memories.items->is_64_bit;
	pass.word = pass.is_64_bit ? WASM_I64 : WASM_I32;
	find_hooks(&pass, doubts);
	if (!has_hook(&pass, true) && !is_named)
		return error_with_fix(ENOENT, KEEP_NAMES,
				      "it has no function names to find its allocator by");
	if (!has_hook(&pass, true))
		return error_with_fix(ENOENT, "if it has an allocator, " KEEP_CALLS,
				      "it has no function called malloc, __rust_alloc or the like");
	add_doubts(&pass, is_named, doubts);
	add_hooks(&pass);
	return NULL;
}
