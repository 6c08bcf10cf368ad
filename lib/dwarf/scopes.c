/* One walk down a unit's tree of entries, into only those functions that hold a query. */
#include "dwarf/reader.h"

#include "base/text.h"

#include <dwarf.h>

enum { MAX_NESTING = 500 };

struct walk {
	struct reader *reader;
	size_t unanswered;
	bool is_thorough; /* look inside every function, for lambdas and nested functions */

	/* Evidence about optimisation, for compilers that do not record their flags. */
	size_t variables_on_stack;
	size_t other_variables;
	bool describes_calls;
};

static const struct source_scope *new_scope(struct reader *reader, Dwarf_Die *entry,
					    const struct source_scope *caller)
{
	struct source_scope *scope = arena_alloc(reader->arena, sizeof(*scope));
	Dwarf_Attribute attribute;

	*scope = (struct source_scope){ .function = functions_describe(reader, entry),
					.caller = caller };

	/* gcc loses the names with -flto -gsplit-dwarf. Such a call counts as its caller's own
	 * code. */
	if (caller && !scope->function->name)
		return caller;
	if (caller) {
		scope->call_file =
			lines_file(reader, dwarf_attr(entry, DW_AT_call_file, &attribute));
		scope->call_line = attribute_number(dwarf_attr(entry, DW_AT_call_line, &attribute));
	}
	return scope;
}

/* Move the caller's queries that lie in this entry into a new scope; NULL if there are none. */
static const struct source_scope *enter(struct walk *walk, Dwarf_Die *entry,
					const struct source_scope *caller)
{
	struct reader *reader = walk->reader;
	const struct source_scope *scope = NULL;
	const range_vec *ranges = entry_ranges(reader, entry);

	vec_each(range, ranges) {
		each_query(query, reader, range->start, range->end) {
			if (query->scope != caller)
				continue;
			scope = scope ? scope : new_scope(reader, entry, caller);
			query->scope = scope;
			walk->unanswered -= !caller;
		}
	}
	return scope;
}

static void weigh_variable(struct walk *walk, Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Block place;

	if (!dwarf_attr(variable, DW_AT_location, &attribute) ||
	    dwarf_whatform(&attribute) != DW_FORM_exprloc || dwarf_formblock(&attribute, &place) ||
	    !place.length || (place.data[0] >= DW_OP_reg0 && place.data[0] <= DW_OP_reg31))
		walk->other_variables++;
	else if (place.data[0] == DW_OP_fbreg)
		walk->variables_on_stack++;
}

/* These two return the zero that ends the entry's children, if they came to it; or else NULL. */
static uint8_t *visit_children(struct walk *walk, Dwarf_Die *parent,
			       const struct source_scope *scope, int depth);

static uint8_t *visit(struct walk *walk, Dwarf_Die *entry, const struct source_scope *scope,
		      int depth)
{
	const struct source_scope *inner;

	switch (dwarf_tag(entry)) {
	case DW_TAG_subprogram:
		inner = enter(walk, entry, NULL);
		if (inner)
			walk->describes_calls |= dwarf_hasattr(entry, DW_AT_call_all_calls) ||
						 dwarf_hasattr(entry, DW_AT_GNU_all_call_sites);
		return inner || walk->is_thorough ? visit_children(walk, entry, inner, depth)
						  : NULL;
	case DW_TAG_inlined_subroutine:
		inner = scope ? enter(walk, entry, scope) : NULL;
		return inner ? visit_children(walk, entry, inner, depth) : NULL;
	case DW_TAG_variable:
	case DW_TAG_formal_parameter:
		if (scope)
			weigh_variable(walk, entry);
		return NULL;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return visit_children(walk, entry, scope, depth);
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return walk->is_thorough ? visit_children(walk, entry, NULL, depth) : NULL;
	default:
		return NULL;
	}
}

/*
 * As dwarf_siblingof, which leaves in next->addr the zero after the last sibling. LLVM writes no
 * links to siblings, so that function would decode all of the entry's descendants once more.
 */
static int step_over(Dwarf_Die *entry, uint8_t *end_of_children, Dwarf_Die *next)
{
	if (end_of_children &&
	    dwarf_die_addr_die(dwarf_cu_getdwarf(entry->cu), end_of_children + 1, next) &&
	    next->cu == entry->cu)
		return !end_of_children[1];
	next->addr = NULL;
	return dwarf_siblingof(entry, next);
}

static uint8_t *visit_children(struct walk *walk, Dwarf_Die *parent,
			       const struct source_scope *scope, int depth)
{
	Dwarf_Die child;

	if (depth >= MAX_NESTING)
		return NULL;

	int status = dwarf_child(parent, &child);

	if (status > 0)
		return NULL;
	while (!status && (scope || walk->unanswered)) {
		Dwarf_Die entry = child;
		uint8_t *end = visit(walk, &entry, scope, depth + 1);

		status = scope || walk->unanswered ? step_over(&entry, end, &child) : 0;
	}
	if (status < 0)
		walk->reader->problems |= LOOKUP_DAMAGED;
	return status > 0 ? child.addr : NULL;
}

static bool looks_unoptimised(const struct walk *walk, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
	const char *level = NULL;

	if (!producer)
		return false;
	for (const char *flag = producer; (flag = strstr(flag, " -O")); flag++)
		level = flag + 3;
	if (level)
		return *level == '0';
	if (starts_with(producer, "GNU "))
		return !starts_with(producer, "GNU AS") && strstr(producer, " -");

	/* LLVM, and so rustc, gives every variable a fixed slot unless it optimises. */
	return strstr(producer, "clang") && !walk->describes_calls &&
	       walk->variables_on_stack > 4 * walk->other_variables;
}

bool scopes_answer(struct reader *reader, Dwarf_Die *unit, size_t queries)
{
	struct walk walk = { .reader = reader, .unanswered = queries };

	visit_children(&walk, unit, NULL, 0);
	walk.is_thorough = true;
	visit_children(&walk, unit, NULL, 0);
	return looks_unoptimised(&walk, unit);
}
