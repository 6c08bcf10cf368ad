#include "dwarf/reader.h"

#include <dwarf.h>

struct cursor debug_section(Elf *elf, const char *name)
{
	Elf_Scn *section = elf_section(elf, name, NULL);

	if (!section) {
		AUTO_FREE char *old_name = string_format(".z%s", name + 1);

		section = elf_section(elf, old_name, NULL);
	}

	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

const range_vec *entry_ranges(struct reader *reader, Dwarf_Die *entry)
{
	range_vec *ranges = &reader->ranges;
	Dwarf_Addr base, start, end;
	size_t kept = 0;

	ranges->count = 0;
	if (reader->split.dwarf)
		split_ranges(&reader->split, entry, ranges);
	else
		for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
			vec_push(ranges, { start, end });
	vec_each(range, ranges)
		if (!is_discarded(reader, range->start))
			ranges->items[kept++] = *range;
	ranges->count = kept;
	return ranges;
}

static uint64_t first_code_address(const struct object *object)
{
	uint64_t lowest = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			lowest = MIN(lowest, header.sh_addr);
	return lowest == UINT64_MAX ? 0 : lowest;
}

/*
 * The offsets, plus one, of the units that .debug_aranges puts away from every query. To read the
 * first entry of each of the C library's thousands would take longer than all the answers.
 */
static void find_idle_units(const struct reader *reader, Dwarf *dwarf, struct map *idle)
{
	const query_vec *queries = reader->queries;
	struct cursor all = debug_section(dwarf_getelf(dwarf), ".debug_aranges");

	while (all.left) {
		struct cursor set = cursor_slice(&all, cursor_u32(&all));
		uint16_t version = cursor_u16(&set);
		uint64_t unit = cursor_u32(&set);
		uint16_t sizes = cursor_u16(&set); /* of an address and of a segment */
		bool has_query = false, has_code = false;

		cursor_u32(&set);
		if (set.failed || version != 2 || sizes != sizeof(uint64_t))
			return;
		while (set.left && !has_query) {
			uint64_t start = cursor_u64(&set), size = cursor_u64(&set);
			size_t first = first_query(reader, start);

			has_code |= size > 0;
			has_query = first < queries->count &&
				    queries->items[first].address - start < size;
		}
		if (has_code && !has_query)
			map_set(idle, unit + 1, true);
	}
}

static bool is_idle(const struct map *idle, Dwarf_Die *unit)
{
	return map_get(idle, dwarf_dieoffset(unit) - dwarf_cuoffset(unit) + 1);
}

/* By the unit's own ranges, because clang writes no .debug_aranges. */
static void claim_queries(struct reader *reader, id_vec *claimed)
{
	const query_vec *queries = reader->queries;
	const range_vec *ranges = entry_ranges(reader, &reader->unit);

	claimed->count = 0;
	vec_each(range, ranges) {
		for (size_t i = first_query(reader, range->start);
		     i < queries->count && queries->items[i].address < range->end; i++) {
			if (queries->items[i].unit)
				continue;
			queries->items[i].unit = reader->unit.addr;
			vec_push(claimed, i);
		}
	}
}

static void answer_unit(struct reader *reader, uint8_t unit_type, const id_vec *claimed)
{
	Dwarf_Die tree = reader->unit;

	lines_answer(reader);
	if (unit_type == DW_UT_skeleton && !split_enter(reader, &tree)) {
		reader->problems |= LOOKUP_PART_MISSING;
		return;
	}

	bool is_unoptimised = scopes_answer(reader, &tree, claimed->count);

	vec_each(index, claimed)
		reader->queries->items[*index].is_unoptimised = is_unoptimised;

	/* What is remembered by the address of an entry must go with the entry's file. */
	if (unit_type == DW_UT_skeleton) {
		functions_free(reader);
		split_leave(&reader->split);
	}
}

unsigned source_lookup(struct object *object, query_vec *queries, struct arena *arena)
{
	struct reader reader = { object, queries, arena, .first_code = first_code_address(object) };
	Dwarf *dwarf = NULL;
	enum debug_state state = object_dwarf(object, &dwarf);
	AUTO_VEC id_vec claimed = { 0 };
	AUTO(map_free) struct map idle = { 0 };
	size_t unanswered = queries->count;
	Dwarf_CU *unit = NULL;
	uint8_t type;
	int status = 0;

	if (state != DEBUG_READY)
		return state == DEBUG_ABSENT	? LOOKUP_NO_DEBUG_INFO
		       : state == DEBUG_DAMAGED ? LOOKUP_DAMAGED
						: LOOKUP_PART_MISSING;
	find_idle_units(&reader, dwarf, &idle);
	while (unanswered &&
	       !(status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &reader.unit, NULL))) {
		if (!reader.unit.cu) {
			reader.problems |= LOOKUP_DAMAGED;
			continue;
		}
		if (is_idle(&idle, &reader.unit))
			continue;
		claim_queries(&reader, &claimed);
		if (claimed.count)
			answer_unit(&reader, type, &claimed);
		unanswered -= claimed.count;
	}
	object_close(reader.split.package);
	vec_free(&reader.ranges);
	lines_free(&reader);
	functions_free(&reader);
	return reader.problems | (status < 0 ? LOOKUP_DAMAGED : 0);
}
