#include "symbol/namer.h"

#include "base/parallel.h"
#include "base/text.h"
#include "dwarf/lookup.h"
#include "symbol/kernel.h"
#include "symbol/spelling.h"
#include "sys/proc.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MOST_MISSING_NAMED = 3 };

struct place {
	uint64_t address;
	uint32_t frame;
};

/* The frames of one module. */
struct job {
	struct namer *namer;
	uint32_t module;
	const char *module_name;
	bool is_this_kernel;
	struct object *object;
	VEC(struct place) places;
	unsigned problems;
	uint32_t traits;

	struct arena arena;
	struct spellings spellings;
	struct map functions; /* by the address of what they were made from */
	struct map callers;   /* the location of the call of each inlined scope */
};

struct namer {
	struct binaries *binaries;
	struct profile *profile;
	pthread_mutex_t profile_lock;
	VEC(struct job) jobs;
	struct progress progress;
	bool again;
	size_t missing; /* modules whose files are not to be had */
	size_t total;
	atomic_size_t done;
};

static uint32_t add_function(struct job *job, const char *name, const char *full_name,
			     const struct source_function *source, uint32_t traits)
{
	struct profile *profile = job->namer->profile;

	pthread_mutex_lock(&job->namer->profile_lock);
	uint32_t id =
		table_intern(&profile->functions,
			     { profile_intern(profile, name), profile_intern(profile, full_name),
			       job->module, profile_intern(profile, source ? source->file : NULL),
			       source ? source->line : 0, traits });
	pthread_mutex_unlock(&job->namer->profile_lock);
	return id;
}

static uint32_t add_location(struct job *job, uint32_t function, const char *file, uint32_t line,
			     uint32_t inlined_into)
{
	struct profile *profile = job->namer->profile;

	pthread_mutex_lock(&job->namer->profile_lock);
	uint32_t id = table_intern(&profile->locations,
				   { function, profile_intern(profile, file), line, inlined_into });
	pthread_mutex_unlock(&job->namer->profile_lock);
	return id;
}

static uint32_t named_function(struct job *job, const void *key, const char *symbol,
			       const struct source_function *source, uint32_t traits)
{
	uint32_t id = map_get(&job->functions, (uintptr_t)key);

	if (id)
		return id;

	const struct spelling *spelling = spellings_get(&job->spellings, symbol);

	id = add_function(job, spelling->brief.items, spelling->full.items, source, traits);
	map_set(&job->functions, (uintptr_t)key, id);
	return id;
}

/* One function for all the addresses under one entry of the unwind table. */
static uint32_t unnamed_function(struct job *job, uint64_t address)
{
	const struct code_range *range =
		job->object ? object_frame_range(job->object, address) : NULL;
	const char *module = job->module_name ? job->module_name : "[unknown]";
	AUTO_FREE char *name = *module == '[' ? string_copy(module)
					      : string_format("[%s+0x%" PRIx64 "]", module,
							      range ? range->start : address);

	return add_function(job, name, name, NULL, FUNCTION_UNNAMED);
}

static uint32_t function_of(struct job *job, const struct source_query *query,
			    const struct source_scope *scope, const char *file_within)
{
	/* With line tables only, nothing says where a function is declared. */
	struct source_function source = scope ? *scope->function : (struct source_function){ 0 };

	source.file = source.file ?: file_within;

	uint32_t traits = query->is_unoptimised ? FUNCTION_UNOPTIMISED : 0;
	bool is_inlined = scope && scope->caller;

	/* The symbol table knows public names, and picks one for functions that were folded. */
	const struct symbol *symbol =
		is_inlined ? NULL : object_symbol(job->object, query->address);

	if (symbol)
		return named_function(job, symbol, symbol->name, &source, traits);
	if (source.name)
		return named_function(job, scope->function, source.name, &source, traits);
	return unnamed_function(job, query->address);
}

static uint32_t call_location(struct job *job, const struct source_query *query,
			      const struct source_scope *scope)
{
	if (!scope || !scope->caller)
		return 0;

	uint32_t id = map_get(&job->callers, (uintptr_t)scope);

	if (!id) {
		uint32_t outer = call_location(job, query, scope->caller);

		id = add_location(job, function_of(job, query, scope->caller, scope->call_file),
				  scope->call_file, scope->call_line, outer);
		map_set(&job->callers, (uintptr_t)scope, id);
	}
	return id;
}

/* Each job writes the locations of its own frames, and the vector does not move meanwhile. */
static void set_location(struct job *job, const struct place *place, uint32_t location)
{
	job->namer->profile->frame_locations.items[place->frame] = location;
	job->namer->done++;
}

/* A function may begin with inlined code, but it is the function that was called. */
static void leave_inlined_code(struct source_query *query)
{
	for (; query->scope && query->scope->caller; query->scope = query->scope->caller) {
		query->file = query->scope->call_file;
		query->line = query->scope->call_line;
	}
}

/* All at once, so that the cores can share the demangling. */
static void expect_names(struct job *job, const query_vec *queries)
{
	job->spellings.is_go = object_is_go(job->object);
	vec_each(query, queries) {
		const struct symbol *symbol = object_symbol(job->object, query->address);

		if (symbol)
			spellings_expect(&job->spellings, symbol->name);
		for (const struct source_scope *scope = query->scope; scope && scope->caller;
		     scope = scope->caller)
			spellings_expect(&job->spellings, scope->function->name);
	}
}

static void name_from_object(struct job *job, const u64_vec *addresses)
{
	AUTO_VEC query_vec queries = { 0 };

	job->object = binaries_object_for_naming(job->namer->binaries, job->module);
	vec_each(address, addresses)
		vec_push(&queries, { .address = *address });
	object_download_companion(job->object);
	object_expect_addresses(job->object, addresses);
	job->problems = object_is_truncated(job->object) ? LOOKUP_DAMAGED : 0;
	job->problems |= source_lookup(job->object, &queries, &job->arena);
	expect_names(job, &queries);

	vec_each(query, &queries) {
		uint32_t frame = job->places.items[query - queries.items].frame;

		if (mark_is_entry(job->namer->profile->frames.items[frame].mark))
			leave_inlined_code(query);

		uint32_t caller = call_location(job, query, query->scope);
		uint32_t function = function_of(job, query, query->scope, query->file);

		set_location(job, &job->places.items[query - queries.items],
			     add_location(job, function, query->file, query->line, caller));
	}
	if (job->problems & LOOKUP_NO_DEBUG_INFO)
		job->traits |= job->object->only_exported_symbols ? MODULE_STRIPPED : 0;

	/* A Rust program has the standard library's debug information even with none of its own. */
	vec_each(query, &queries)
		job->traits |= query->file ? 0 : MODULE_NO_DEBUG_INFO;
	if (object_is_rust(job->object))
		job->traits |= MODULE_RUST;
}

static void name_without_object(struct job *job, const u64_vec *addresses)
{
	const char **names = job->is_this_kernel
				     ? kernel_names(job->namer->binaries, addresses, &job->arena)
				     : NULL;

	vec_each(place, &job->places) {
		const char *name = names ? names[place - job->places.items] : NULL;
		uint32_t function = name ? named_function(job, name, name, NULL, 0)
					 : unnamed_function(job, place->address);

		set_location(job, place, add_location(job, function, NULL, 0, 0));
	}
}

static void run_job(void *context, size_t index)
{
	struct job *job = &((struct namer *)context)->jobs.items[index];
	AUTO_VEC u64_vec addresses = { 0 };

	vec_sort_by_key(&job->places);
	vec_each(place, &job->places)
		vec_push(&addresses, place->address);
	if (job->object)
		name_from_object(job, &addresses);
	else
		name_without_object(job, &addresses);
	spellings_free(&job->spellings);
	arena_free(&job->arena);
	map_free(&job->functions);
	map_free(&job->callers);
}

static void report_progress(void *context)
{
	struct namer *namer = context;

	if (namer->progress.report)
		namer->progress.report(namer->progress.context, namer->done, namer->total);
}

static uint32_t mark_location(struct profile *profile, enum frame_mark mark)
{
	uint32_t name = profile_intern(profile, frame_mark_name(mark));
	uint32_t function = table_intern(&profile->functions, { .name = name, .full_name = name });

	return table_intern(&profile->locations, { .function = function });
}

static struct job new_job(struct namer *namer, uint32_t id)
{
	const struct profile *profile = namer->profile;
	const struct module *module = &profile->modules.items[id];
	AUTO_BUFFER buffer boot_id = { 0 };

	return (struct job){
		.namer = namer,
		.module = id,
		.module_name = profile_module_name(profile, id),
		.is_this_kernel =
			module->kind == MODULE_KERNEL &&
			!strcmp(profile_text(profile, module->build_id), proc_boot_id(&boot_id)),
		.object = binaries_object(namer->binaries, id),
	};
}

/* An imported frame that came with a name and no address has offset 0. */
static bool is_due_again(struct namer *namer, struct frame frame)
{
	return namer->again && frame.offset &&
	       namer->profile->modules.items[frame.module].kind == MODULE_FILE &&
	       binaries_object(namer->binaries, frame.module);
}

static void plan_jobs(struct namer *namer)
{
	struct profile *profile = namer->profile;

	vec_resize(&namer->jobs, profile->modules.count);
	vec_resize(&profile->frame_locations, profile->frames.count);
	for (size_t id = 1; id < profile->frames.count; id++) {
		struct frame frame = profile->frames.items[id];
		struct place place = { frame.offset, id };

		if (profile->frame_locations.items[id] && !is_due_again(namer, frame))
			continue;
		if (frame.mark && !mark_is_entry(frame.mark)) {
			profile->frame_locations.items[id] = mark_location(profile, frame.mark);
			continue;
		}

		struct job *job = &namer->jobs.items[frame.module];

		if (!job->namer)
			*job = new_job(namer, frame.module);

		if (job->object)
			object_address(job->object, frame.offset, &place.address);
		vec_push(&job->places, place);
		namer->total++;
	}
}

static const char *missing_binary_fix(const struct profile *profile)
{
	return profile_run(profile)->traits & RUN_IMPORTED
		       ? "name a folder that holds that build with --debug-dir, or import the "
			 "output of perf script from the machine that recorded"
		       : "put that build back and report again, or record again";
}

static void report_problems(const struct job *job)
{
	struct profile *profile = job->namer->profile;
	struct module *module = &profile->modules.items[job->module];
	const char *path = profile_text(profile, module->path);
	const struct error *failure = binaries_failure(job->namer->binaries, job->module);

	module->traits = job->traits;
	if (failure && job->namer->missing++ < MOST_MISSING_NAMED)
		profile_warn(profile, "missing-binary", missing_binary_fix(profile),
			     "frames in %s have no names: %s", job->module_name, failure->message);
	if (job->problems & LOOKUP_DAMAGED)
		profile_warn(profile, "damaged-binary", "rebuild or reinstall it",
			     "%s is damaged, so some of its names or lines are missing", path);
	if (job->problems & LOOKUP_PART_MISSING)
		profile_warn(profile, "missing-debug-file",
			     "put them back, or name their folder with --debug-dir",
			     "the .dwo, .dwp or dwz files of %s are gone, so lines or inlined "
			     "calls are missing",
			     path);
	if (job->object && job->object->distrusted && job->problems)
		profile_warn(profile, "untrusted-debug-file", "chown it, or run bprof as its owner",
			     "ignored %s: it belongs neither to root nor to the user who ran the "
			     "program",
			     job->object->distrusted);
}

static int larger_job_first(const void *a, const void *b)
{
	return COMPARE(((const struct job *)b)->places.count,
		       ((const struct job *)a)->places.count);
}

void name_frames(struct binaries *binaries, struct progress progress)
{
	struct namer namer = { binaries, binaries->profile, PTHREAD_MUTEX_INITIALIZER,
			       .progress = progress,
			       .again = !binaries->is_live &&
					!debug_search_is_usual(binaries->search) };

	if (binaries->name_generated_code)
		binaries->name_generated_code(binaries);
	binaries_drop_overwritten(binaries);
	plan_jobs(&namer);
	vec_sort(&namer.jobs, larger_job_first);
	while (namer.jobs.count && !vec_last(&namer.jobs)->places.count)
		namer.jobs.count--;
	parallel_run(&(struct parallel_work){ namer.jobs.count, &namer, run_job, report_progress });
	vec_each(job, &namer.jobs) {
		report_problems(job);
		vec_free(&job->places);
	}
	if (namer.missing > MOST_MISSING_NAMED)
		profile_warn(namer.profile, "more-missing-binaries", NULL,
			     "frames in %zu more of the binaries have no names",
			     namer.missing - MOST_MISSING_NAMED);
	vec_free(&namer.jobs);
}
