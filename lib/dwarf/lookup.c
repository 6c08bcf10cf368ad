#include "dwarf/reader.h"

#include <dwarf.h>

static uint64_t first_code_address(const struct object *object)
{
	uint64_t lowest = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			lowest = MIN(lowest, header.sh_addr);
	return lowest == UINT64_MAX ? 0 : lowest;
}

/* By the unit's own ranges, because clang writes no .debug_aranges. */
static void claim_queries(struct reader *reader, id_vec *claimed)
{
	const query_vec *queries = reader->queries;
	Dwarf_Addr base, start, end;

	claimed->count = 0;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(&reader->unit, at, &base, &start, &end)) > 0;) {
		if (is_discarded(reader, start))
			continue;
		for (size_t i = first_query(reader, start);
		     i < queries->count && queries->items[i].address < end; i++) {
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
	reader->split_unit = NULL;
	if (unit_type == DW_UT_skeleton) {
		if (dwarf_cu_info(reader->unit.cu, NULL, NULL, NULL, &tree, NULL, NULL, NULL) ||
		    !tree.cu) {
			reader->problems |= LOOKUP_SPLIT_MISSING;
			return;
		}
		reader->split_unit = tree.cu;
	}

	bool is_unoptimised = scopes_answer(reader, &tree, claimed->count);

	vec_each(index, claimed)
		reader->queries->items[*index].is_unoptimised = is_unoptimised;
}

unsigned source_lookup(struct object *object, query_vec *queries, struct arena *arena)
{
	struct reader reader = { object, queries, arena, .first_code = first_code_address(object) };
	Dwarf *dwarf = object_dwarf(object);
	AUTO_VEC id_vec claimed = { 0 };
	size_t unanswered = queries->count;
	Dwarf_CU *unit = NULL;
	uint8_t type;
	int status = 0;

	if (!dwarf)
		return elf_section(object->elf, ".debug_info", NULL) ? LOOKUP_DAMAGED
								     : LOOKUP_NO_DEBUG_INFO;
	while (unanswered &&
	       !(status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &reader.unit, NULL))) {
		if (!reader.unit.cu) {
			reader.problems |= LOOKUP_DAMAGED;
			continue;
		}
		claim_queries(&reader, &claimed);
		if (claimed.count)
			answer_unit(&reader, type, &claimed);
		unanswered -= claimed.count;
	}
	lines_free(&reader);
	functions_free(&reader);
	return reader.problems | (status < 0 ? LOOKUP_DAMAGED : 0);
}
