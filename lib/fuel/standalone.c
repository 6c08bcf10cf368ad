#include "fuel/standalone.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/text.h"
#include "fuel/invoke.h"
#include "wasm/fuel.h"
#include "wasm/graft.h"

#include <errno.h>
#include <fcntl.h>

EMBED(wasi_runtime, "fuel/runtime/wasi.wasm");

static struct error *refuse(const char *feature)
{
	return error_with_fix(ENOTSUP, "run it in Node, with: bprof --fuel -- node app.js",
			      "the module uses %s, so it cannot count fuel on its own", feature);
}

/* The annex needs a memory that nobody else grows, and WASI finds it by its name. */
static struct error *claim_memory(struct wasm_module *module)
{
	if (module->memories.count > 1)
		return refuse("multiple memories");
	if (!module->memories.count)
		wasm_add_memory(module, 0, 0, false);
	if (module->memories.items[0].shared)
		return refuse("threads");
	if (module->memories.items[0].imported)
		return refuse("an imported memory");
	vec_each(export, &module->exports)
		if (wasm_name_is(export->name, "memory"))
			return export->kind == WASM_MEMORY
				       ? NULL
				       : refuse("the name `memory` for no memory");
	wasm_add_export(module, "memory", WASM_MEMORY, 0);
	return NULL;
}

static struct error *add_annex(struct wasm_module *module, const struct graft *runtime,
			       const buffer *legend, const char *alias)
{
	struct wasm_memory *memory = module->memories.items;
	struct fuel_annex annex = {
		.legend_size = legend->count,
		.alias_size = strlen(alias) + 1,
		.space_offset = (sizeof(annex) + legend->count + strlen(alias) + 8) / 8 * 8,
		.most_pages = MIN(memory->most_pages, WASM_MOST_PAGES),
		.path = FUEL_PATH,
		.complaint = FUEL_COMPLAINT,
	};
	uint64_t first_page = MAX(memory->pages, 1); /* as C takes address 0 for none */
	uint64_t pages =
		first_page + (annex.space_offset + sizeof(struct fuel_space)) / WASM_PAGE + 2;
	AUTO_BUFFER buffer data = { 0 };

	if (memory->pages > annex.most_pages)
		return error_new(EINVAL,
				 "the module is malformed: its memory begins beyond its limit");
	if (pages > WASM_MOST_PAGES)
		return refuse("all 4 GB of memory");
	memcpy(annex.magic, FUEL_MAGIC, sizeof(annex.magic));
	buffer_add(&data, &annex, sizeof(annex));
	buffer_add(&data, legend->items, legend->count);
	buffer_add(&data, alias, annex.alias_size);
	wasm_add_data(module, first_page * WASM_PAGE, &data);
	wasm_set_global(module, graft_global(runtime, "pages"), (int64_t)memory->pages);
	wasm_set_global(module, graft_global(runtime, "annex_at"), (int64_t)first_page * WASM_PAGE);
	*memory = (struct wasm_memory){ .pages = pages, .most_pages = WASM_NO_LIMIT };
	return NULL;
}

static void instrument(struct wasm_module *module, uint32_t functions, const struct graft *runtime)
{
	struct fuel_hooks hooks = fuel_no_hooks();

	hooks.memory = 0;
	hooks.address = offsetof(struct fuel_space, tree);
	hooks.origin = graft_global(runtime, "space_at");
	hooks.find = graft_function(runtime, "find");
	hooks.countdown = graft_global(runtime, "countdown");
	hooks.before_trap = graft_function(runtime, "finish");
	hooks.memory_size = graft_function(runtime, "memory_size");
	hooks.memory_grow = graft_function(runtime, "memory_grow");
	fuel_instrument(module, functions, &hooks);
}

/* Give `outer` code that calls `inner`. Either of those around it may be WASM_NONE. */
static uint32_t wrap(struct wasm_module *module, uint32_t outer, uint32_t before, uint32_t inner,
		     uint32_t after)
{
	AUTO_BUFFER buffer code = { 0 };

	if (before != WASM_NONE)
		wasm_op_index(&code, OP_CALL, before);
	wasm_forward(module, &code, OP_CALL, inner);
	if (after != WASM_NONE)
		wasm_op_index(&code, OP_CALL, after);
	wasm_op(&code, OP_END);
	wasm_set_code(module, outer, &code);
	return outer;
}

static uint32_t function_like(struct wasm_module *module, uint32_t other)
{
	return wasm_add_function(module, module->functions.items[other].type, NULL);
}

static void wrap_entries_and_exits(struct wasm_module *module, const struct graft *runtime)
{
	uint32_t start = graft_function(runtime, "start");

	vec_each(export, &module->exports)
		if (export->kind == WASM_FUNCTION)
			export->index = wrap(module, function_like(module, export->index),
					     graft_function(runtime, "begin_export"), export->index,
					     graft_function(runtime, "end_export"));
	vec_each(import, &module->imports) {
		uint32_t index = import->index;

		if (import->kind == WASM_FUNCTION && (wasm_name_is(import->name, "proc_exit") ||
						      wasm_name_is(import->name, "proc_exit2")))
			wrap(module, index, graft_function(runtime, "finish"),
			     wasm_move_function(module, index), WASM_NONE);
	}
	module->start = module->start == WASM_NONE
				? start
				: wrap(module, function_like(module, module->start), start,
				       module->start, WASM_NONE);
}

/* The program's own import comes first, and is left unused. */
static void divert_arguments(struct wasm_module *module, const struct graft *runtime)
{
	static const char *const names[] = { "args_sizes_get", "args_get" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		uint32_t own = graft_function(runtime, names[i]);
		uint32_t index =
			wasm_find_import(module, WASM_FUNCTION, "wasi_snapshot_preview1", names[i]);

		if (index < runtime->functions.items[0]) {
			wasm_move_function(module, index);
			wrap(module, index, WASM_NONE, own, WASM_NONE);
		}
	}
}

struct error *fuel_standalone(struct cursor bytes, const struct standalone_options *options,
			      buffer *out)
{
	AUTO(wasm_module_free) struct wasm_module module = { 0 };
	AUTO(graft_free) struct graft runtime = { 0 };
	AUTO_BUFFER buffer legend = { 0 };

	TRY(wasm_read(&module, bytes.at, bytes.left));
	TRY(fuel_check(&module));
	fuel_legend(&module, path_base(options->path), &legend);

	uint32_t functions = module.functions.count;

	TRY(claim_memory(&module));
	TRY(graft_add(&runtime, &module, wasi_runtime, wasi_runtime_end));
	TRY(add_annex(&module, &runtime, &legend, options->keeps_path ? options->path : ""));
	instrument(&module, functions, &runtime);
	if (options->invoke)
		TRY(invoke_at_start(&module, options->invoke, options->arguments,
				    graft_function(&runtime, "print")));
	wrap_entries_and_exits(&module, &runtime);
	if (options->keeps_path)
		divert_arguments(&module, &runtime);
	wasm_write(&module, out);
	return NULL;
}

struct error *fuel_standalone_file(const struct standalone_options *options, buffer *out)
{
	const char *path = options->path;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO_BUFFER buffer bytes = { 0 };

	if (fd < 0)
		return error_from_errno("cannot open %s", path);
	TRY(file_read_all(fd, path, WASM_MAX_SIZE, &bytes));

	AUTO_PTR(error_free)
	struct error *error = fuel_standalone(cursor_over(bytes.items, bytes.count), options, out);

	return error ? error_with_fix(error->code, error->fix, "%s: %s", path, error->message)
		     : NULL;
}
