#include "ingest/sites.h"

#include "base/text.h"

enum { RECENT_BITS = 13 };

/* In front of the search of the mappings and of the frame table: one probe, one cache line. */
struct recent_site {
	uint64_t address;
	uint64_t space_version;
	struct site site;
};

void sites_init(struct sites *sites, struct binaries *binaries, const struct arch *arch)
{
	*sites = (struct sites){ .binaries = binaries,
				 .book.arch = arch,
				 .recent = NEW_ARRAY(struct recent_site, BIT(RECENT_BITS)) };
}

void sites_free(struct sites *sites)
{
	rule_book_free(&sites->book);
	vec_free(&sites->rule_of_frame);
	map_free(&sites->thread_starts);
	free(sites->recent);
}

/* The file of a frame and the frame's address in it, or NULL. */
static struct object *locate(struct sites *sites, uint32_t id, uint64_t *address)
{
	struct frame frame = sites->binaries->profile->frames.items[id];
	struct object *object = binaries_object(sites->binaries, frame.module);

	return object && object_address(object, frame.offset, address) ? object : NULL;
}

static const struct unwind_rule *find_rule(struct sites *sites, uint32_t frame, bool is_call)
{
	const struct profile *profile = sites->binaries->profile;
	enum call_graph call_graph = profile_run(profile)->call_graph;
	enum module_kind kind = profile->modules.items[profile->frames.items[frame].module].kind;
	uint64_t address;
	struct object *object =
		call_graph == CALL_GRAPH_NONE ? NULL : locate(sites, frame, &address);

	if (object)
		return rule_for_address(&sites->book, object, address, is_call);
	if (kind == MODULE_ANONYMOUS &&
	    (call_graph == CALL_GRAPH_AUTO || call_graph == CALL_GRAPH_FP))
		return rule_frame_pointer(&sites->book);
	return rule_none(&sites->book);
}

static struct site look_up(struct sites *sites, const struct live_process *process,
			   uint64_t address, bool is_call)
{
	struct profile *profile = sites->binaries->profile;
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (!mapping)
		return (struct site){ 0 };

	uint32_t frame = table_intern(&profile->frames,
				      { .offset = address - mapping->start + mapping->offset,
					.module = mapping->module });

	vec_resize(&sites->rule_of_frame, profile->frames.count);
	if (!sites->rule_of_frame.items[frame])
		sites->rule_of_frame.items[frame] = find_rule(sites, frame, is_call);
	return (struct site){ frame, sites->rule_of_frame.items[frame] };
}

struct site site_at(struct sites *sites, const struct live_process *process, uint64_t address,
		    bool is_call)
{
	struct recent_site *recent =
		&sites->recent[address * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];

	if (recent->address != address || recent->space_version != process->space_version)
		*recent = (struct recent_site){ address, process->space_version,
						look_up(sites, process, address, is_call) };
	return recent->site;
}

bool site_may_be_call(struct sites *sites, struct site site)
{
	uint64_t address;
	struct object *object = locate(sites, site.frame, &address);

	return !object || site.rule->is_trampoline ||
	       sites->book.arch->follows_call(object, address + 1);
}

/* The C library is often stripped. Its start-up functions give themselves away by never returning.
 */
static bool looks_like_thread_start(struct sites *sites, uint32_t frame)
{
	static const char *const libraries[] = { "libc.so", "libc-", "libpthread", NULL };
	static const char *const names[] = { "__libc_start_call_main", "__libc_start_main",
					     "start_thread", NULL };
	uint64_t address;
	struct object *object = locate(sites, frame, &address);
	bool is_c_library = object && starts_with_any(path_base(object->path), libraries);

	/* Reading the symbols of a large library would hold up the recording. */
	if (!is_c_library && !(object && object_is_static(object)))
		return false;

	const struct symbol *symbol = object_symbol(object, address);

	if (symbol)
		return equals_any(symbol->name, names);
	return is_c_library && function_never_returns(&sites->book, object, address);
}

bool site_starts_thread(struct sites *sites, struct site site)
{
	enum { UNKNOWN, NO, YES };

	if (map_get(&sites->thread_starts, site.frame) == UNKNOWN)
		map_set(&sites->thread_starts, site.frame,
			looks_like_thread_start(sites, site.frame) ? YES : NO);
	return map_get(&sites->thread_starts, site.frame) == YES;
}
