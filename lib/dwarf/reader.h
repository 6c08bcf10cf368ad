/* What the parts of a lookup share. Private to this folder. */
#pragma once

#include "base/map.h"
#include "dwarf/lookup.h"

typedef VEC(struct code_range) range_vec;

enum { PACKAGE_PIECES = 9 };

struct split {
	bool has_package;
	struct object *package;		     /* the .dwp file, or NULL */
	struct cursor whole[PACKAGE_PIECES]; /* its sections */
	struct cursor index;

	/* While a split unit is being read. */
	struct object *file; /* the .dwo file, unless the unit is in the package */
	Dwarf *dwarf;
	Dwarf_Half version;
	Dwarf_Addr base;
	struct cursor addresses;
	struct cursor range_lists;
};

struct reader {
	struct object *object;
	query_vec *queries;
	struct arena *arena;
	uint64_t first_code; /* the address of the lowest section of code */
	unsigned problems;

	struct map line_tables; /* by unit */
	struct map functions;	/* by the entry that describes them */
	struct map children;	/* the offsets of an entry's children, by the entry */

	/* The unit being read; a split unit's line table is its skeleton's. */
	Dwarf_Die unit;
	struct split split;
	range_vec ranges; /* see entry_ranges */
};

/* Linkers point the debug information of discarded code at 0, or thereabouts. */
static inline bool is_discarded(const struct reader *reader, uint64_t start)
{
	return !start || start < reader->first_code;
}

/* The index of the first query at or above an address. */
static inline size_t first_query(const struct reader *reader, uint64_t address)
{
	return address ? vec_count_up_to(reader->queries, address - 1) : 0;
}

/* Declares `query` as each of the current unit's queries in [start, end). */
#define each_query(query, reader, start, end)                                         \
	for (struct source_query *query =                                             \
		     (reader)->queries->items + first_query((reader), (start));       \
	     query <= vec_last((reader)->queries) && query->address < (end); query++) \
		if (query->unit == (reader)->unit.addr)

/* lookup.c: the code of an entry, without discarded code. Valid until the next call. */
const range_vec *entry_ranges(struct reader *reader, Dwarf_Die *entry);

/* lookup.c: the contents of a section, decompressed. */
struct cursor debug_section(Elf *elf, const char *name);

/* split.c: find the entries of the current unit, which is a skeleton. Leave after success. */
bool split_enter(struct reader *reader, Dwarf_Die *tree);
void split_leave(struct split *split);
void split_ranges(const struct split *split, Dwarf_Die *entry, range_vec *ranges);

/* lines.c: the file that an attribute such as DW_AT_call_file names, or NULL. */
const char *lines_file(struct reader *reader, Dwarf_Attribute *attribute);

/* lines.c: give the current unit's queries their file and line. */
void lines_answer(struct reader *reader);
void lines_free(struct reader *reader);

/* scopes.c: give them their scopes. Returns whether the unit looks unoptimised. */
bool scopes_answer(struct reader *reader, Dwarf_Die *unit, size_t queries);

/* functions.c: describe a subprogram or an inlined call of one. */
const struct source_function *functions_describe(struct reader *reader, Dwarf_Die *entry);
void functions_free(struct reader *reader);

static inline uint32_t attribute_number(Dwarf_Attribute *attribute)
{
	Dwarf_Word value;

	return dwarf_formudata(attribute, &value) ? 0 : value;
}
