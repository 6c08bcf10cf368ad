/* The name and declaration of a function. */
#include "dwarf/reader.h"

#include "base/text.h"

#include <dwarf.h>

enum { MAX_HOPS = 16, MAX_QUALIFIERS = 64 };

/* An instance points to its abstract function, and that to the declaration in its class. */
static Dwarf_Die follow(Dwarf_Die entry, bool to_declaration)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		bool is_linked = dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
				 (to_declaration && dwarf_attr(&entry, DW_AT_specification, &link));

		if (!is_linked || !dwarf_formref_die(&link, &next))
			break;
		entry = next;
	}
	return entry;
}

/* Entries have no link to their parents: the way to one is down from the unit, by offset. */
static bool step_toward(struct reader *reader, Dwarf_Die *entry, Dwarf_Off target)
{
	u64_vec *children = map_get_pointer(&reader->children, (uintptr_t)entry->addr);
	Dwarf_Die child;

	if (!children) {
		children = NEW(u64_vec);
		map_set_pointer(&reader->children, (uintptr_t)entry->addr, children);
		for (int end = dwarf_child(entry, &child); !end;
		     end = dwarf_siblingof(&child, &child))
			vec_push(children, dwarf_dieoffset(&child));
	}

	size_t below = vec_count_up_to(children, target);

	return below && children->items[below - 1] != target &&
	       dwarf_offdie(dwarf_cu_getdwarf(entry->cu), children->items[below - 1], entry);
}

/* gcc numbers its lambdas only in symbols. Their types' lines tell the inlined ones apart. */
static uint32_t closure_line(Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return attribute_number(dwarf_attr(type, DW_AT_decl_line, &attribute));
}

static void add_qualifiers(struct reader *reader, Dwarf_Die function, buffer *name, int *budget)
{
	Dwarf_Die declaration = follow(function, true), outer;
	size_t start = name->count;

	if (!dwarf_diecu(&declaration, &outer, NULL, NULL))
		return;
	while (--*budget > 0 && step_toward(reader, &outer, dwarf_dieoffset(&declaration))) {
		const char *part = dwarf_diename(&outer);
		int tag = dwarf_tag(&outer);

		if (tag == DW_TAG_subprogram) {
			name->count = start;
			add_qualifiers(reader, outer, name, budget);
		}
		if (part && !starts_with(part, "<lambda"))
			buffer_printf(name, "%s::", part);
		else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
			buffer_printf(name, "{lambda:%u}::", closure_line(&outer));
	}
}

static bool has_namespaces(Dwarf_Die *entry)
{
	Dwarf_Die unit;

	switch (dwarf_srclang(dwarf_diecu(entry, &unit, NULL, NULL))) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
		return false;
	default:
		return true;
	}
}

static const char *name_of(struct reader *reader, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_diename(entry);
	const char *linked = dwarf_formstring(
		dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute)
			?: dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute));

	if (linked && (!name || starts_with(linked, "_Z") || starts_with(linked, "_R")))
		return arena_string(reader->arena, linked);
	if (!name)
		return NULL;

	/* gcc gives no mangled name to functions that are local to their file. */
	AUTO_BUFFER buffer qualified = { 0 };
	int budget = MAX_QUALIFIERS;

	if (has_namespaces(entry))
		add_qualifiers(reader, *entry, &qualified, &budget);
	buffer_puts(&qualified, name);
	return arena_string(reader->arena, buffer_string(&qualified));
}

const struct source_function *functions_describe(struct reader *reader, Dwarf_Die *entry)
{
	Dwarf_Die origin = follow(*entry, false);
	struct source_function *function =
		map_get_pointer(&reader->functions, (uintptr_t)origin.addr);
	Dwarf_Attribute attribute;

	if (function)
		return function;
	function = arena_alloc(reader->arena, sizeof(*function));
	function->name = name_of(reader, &origin);
	function->file =
		lines_file(reader, dwarf_attr_integrate(&origin, DW_AT_decl_file, &attribute));
	function->line =
		attribute_number(dwarf_attr_integrate(&origin, DW_AT_decl_line, &attribute));
	map_set_pointer(&reader->functions, (uintptr_t)origin.addr, function);
	return function;
}

void functions_free(struct reader *reader)
{
	map_each(entry, &reader->children) {
		vec_free(entry->pointer);
		free(entry->pointer);
	}
	map_free(&reader->children);
	map_free(&reader->functions);
}
