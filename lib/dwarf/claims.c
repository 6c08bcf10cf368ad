/* Which units hold the queries: by .debug_aranges as far as it goes, else by the units' roots. */
#include "dwarf/reader.h"

#include "base/text.h"

struct survey {
	u64_vec busy;	  /* the offsets of the units that hold a query */
	u64_vec idle;	  /* and of those that have code, and hold none */
	bool *is_covered; /* by query */
};

static void survey_free(struct survey *survey)
{
	vec_free(&survey->busy);
	vec_free(&survey->idle);
	free(survey->is_covered);
}

static void survey_units(struct survey *survey, const struct lookup *lookup, struct cursor table)
{
	while (table.left) {
		struct cursor set = cursor_slice(&table, cursor_u32(&table));
		uint16_t version = cursor_u16(&set);
		uint64_t unit = cursor_u32(&set);
		uint16_t sizes = cursor_u16(&set); /* of an address and of a segment */
		bool has_query = false, has_code = false;

		cursor_u32(&set);
		if (set.failed || version != 2 || sizes != sizeof(uint64_t))
			break;
		while (set.left) {
			uint64_t start = cursor_u64(&set), size = cursor_u64(&set);

			has_code |= size > 0;
			if (!is_discarded(lookup, start))
				each_query_in(query, lookup->queries, start, start + size)
					survey->is_covered[query - lookup->queries->items] =
					has_query = true;
		}
		if (has_code)
			vec_push(has_query ? &survey->busy : &survey->idle, unit);
	}
	vec_sort_by_key(&survey->busy);
	vec_sort_by_key(&survey->idle);
}

static bool is_in_section(const struct object *object, const char *name, uint64_t address)
{
	GElf_Shdr header;

	return elf_section(object->elf, name, &header) && address - header.sh_addr < header.sh_size;
}

/* Stubs and start-up code are in nearly every profile, and no compiler has described them. */
static bool is_linkers_code(struct object *object, uint64_t address)
{
	static const char *const sections[] = { ".plt", ".plt.got", ".plt.sec", ".init", ".fini" };
	static const char *const routines[] = { "_start",
						"frame_dummy",
						"__do_global_dtors_aux",
						"register_tm_clones",
						"deregister_tm_clones",
						NULL };

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (is_in_section(object, sections[i], address))
			return true;

	const struct symbol *symbol = object_function(object, address);

	return symbol && equals_any(symbol->name, routines);
}

/* The table leaves out what clang compiled, and does not say so. */
static bool is_complete(const struct survey *survey, const struct lookup *lookup)
{
	vec_each(query, lookup->queries)
		if (!survey->is_covered[query - lookup->queries->items] &&
		    !is_linkers_code(lookup->object, query->address))
			return false;
	return survey->busy.count || survey->idle.count;
}

/* An offset that no busy unit reaches beyond. */
static uint64_t reach(const struct survey *survey)
{
	size_t next =
		survey->busy.count ? vec_count_up_to(&survey->idle, *vec_last(&survey->busy)) : 0;

	return next < survey->idle.count ? survey->idle.items[next] : WHOLE_SECTION;
}

/* Returns how many queries the unit has taken. */
static size_t claim_queries(struct lookup *lookup, uint64_t offset)
{
	AUTO_PTR(unit_close) struct unit *unit = unit_open(&lookup->file, offset);
	AUTO_VEC range_vec ranges = { 0 };
	struct claim claim = { .unit = offset };

	if (unit)
		entry_add_ranges(&unit->root, &ranges);
	else
		lookup->problems |= LOOKUP_DAMAGED;
	vec_each(range, &ranges) {
		each_query_in(query, lookup->queries, range->start, range->end)
		{
			if (is_discarded(lookup, range->start))
				break;
			if (query->unit)
				continue;
			query->unit = offset + 1;
			vec_push(&claim.queries, query - lookup->queries->items);
		}
	}
	if (claim.queries.count)
		vec_push(&lookup->claims, claim);
	return claim.queries.count;
}

static void ask_every_unit(struct lookup *lookup, const u64_vec *idle)
{
	size_t unclaimed = lookup->queries->count;

	for (uint64_t offset = 0; unclaimed && offset < lookup->file.entries->size;) {
		size_t before = vec_count_up_to(idle, offset);

		if (!before || idle->items[before - 1] != offset)
			unclaimed -= claim_queries(lookup, offset);
		if (!(offset = unit_end(&lookup->file, offset))) {
			lookup->problems |= LOOKUP_DAMAGED;
			return;
		}
	}
}

void claims_find(struct lookup *lookup, struct object *holder)
{
	AUTO(survey_free)
	struct survey survey = { .is_covered = NEW_ARRAY(bool, lookup->queries->count) };

	survey_units(&survey, lookup,
		     debug_section_read(object_debug_section(holder, "aranges"), WHOLE_SECTION));

	bool knows_all = is_complete(&survey, lookup);

	if (knows_all && !survey.busy.count)
		return;
	object_unpack_debug_info(holder, knows_all ? reach(&survey) : WHOLE_SECTION);
	debug_file_open(&lookup->file, holder, "");
	if (!knows_all)
		ask_every_unit(lookup, &survey.idle);
	else
		vec_each(offset, &survey.busy)
			claim_queries(lookup, *offset);
}
