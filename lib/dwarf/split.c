/*
 * Split DWARF: a unit's entries lie in a .dwo file or a .dwp package, its addresses in the binary.
 * libdw 0.188 knows no packages and opens .dwo files unchecked, so it is shown one unit at a time.
 */
#include "dwarf/reader.h"

#include "base/text.h"

#include <dwarf.h>

/* The sections of which a package holds a piece for each unit, by their numbers in its index. */
static const char *const pieces[] = { [DW_SECT_INFO] = ".debug_info.dwo",
				      [DW_SECT_ABBREV] = ".debug_abbrev.dwo",
				      [DW_SECT_STR_OFFSETS] = ".debug_str_offsets.dwo",
				      [DW_SECT_RNGLISTS] = ".debug_rnglists.dwo" };

_Static_assert(COUNT_OF(pieces) == PACKAGE_PIECES, "one slot for each");

static Elf_Data *piece_data(const struct object *package, size_t piece)
{
	Elf_Scn *section = piece < COUNT_OF(pieces) && pieces[piece]
				   ? elf_section(package->elf, pieces[piece], NULL)
				   : NULL;

	return section ? elf_getdata(section, NULL) : NULL;
}

/* gcc gives each type unit a section of its own, with the same name as the one that matters. */
static bool is_lone_type_unit(const struct object *file, Elf_Scn *section, const char *name)
{
	Elf_Data *data = !strcmp(name, pieces[DW_SECT_INFO]) ? elf_getdata(section, NULL) : NULL;
	struct cursor unit = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	uint64_t size = cursor_u32(&unit);

	return !ends_with(file->path, ".dwp") && size == unit.left && cursor_u16(&unit) == 5 &&
	       cursor_u8(&unit) == DW_UT_split_type;
}

/* One debug section without ".dwo" in its name makes libdw overlook all those that have it. */
static void hide_other_sections(const struct object *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_section_name(file->elf, &header);

		if (starts_with(name, ".debug_") &&
		    (!ends_with(name, ".dwo") || is_lone_type_unit(file, section, name))) {
			header.sh_name = 0;
			gelf_update_shdr(section, &header);
		}
	}
}

static void open_package(struct reader *reader)
{
	struct object *object = reader->object;
	struct split *split = &reader->split;

	split->has_package = true;
	split->package = object_open_related(object, "%s.dwp", object->path);
	if (object->search)
		vec_each(dir, &object->search->debug_dirs)
			split->package = split->package
						 ?: object_open_related(object, "%s/%s.dwp", *dir,
									path_base(object->path));
	if (!split->package)
		return;
	object_unpack_sections(split->package);
	split->index = debug_section(split->package->elf, ".debug_cu_index");
	for (size_t piece = 0; piece < COUNT_OF(pieces); piece++) {
		Elf_Data *data = piece_data(split->package, piece);

		split->whole[piece] =
			data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
	}
}

/* Shrink the package's sections to the pieces of one unit. */
static bool select_unit(struct split *split, uint64_t id)
{
	struct cursor index = split->index;
	uint32_t version = cursor_u32(&index);
	uint64_t columns = cursor_u32(&index), units = cursor_u32(&index),
		 slots = cursor_u32(&index), row = 0;
	struct cursor ids = cursor_slice(&index, slots * 8), rows = cursor_slice(&index, slots * 4);
	struct cursor kinds = cursor_slice(&index, MIN(columns, 16) * 4);
	struct cursor offsets = cursor_slice(&index, units * kinds.left), sizes = index;

	while (ids.left && !row) {
		uint32_t candidate = cursor_u32(&rows);

		row = cursor_u64(&ids) == id ? candidate : 0;
	}
	cursor_take(&offsets, (row - 1) * kinds.left);
	cursor_take(&sizes, (row - 1) * kinds.left);
	while (row && kinds.left) {
		uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&offsets),
			 size = cursor_u32(&sizes);
		Elf_Data *data = version < 5 && kind == DW_SECT_RNGLISTS
					 ? NULL
					 : piece_data(split->package, kind);

		if (!data)
			continue;

		struct cursor whole = split->whole[kind];

		cursor_take(&whole, offset);
		data->d_buf = (void *)cursor_take(&whole, size);
		data->d_size = data->d_buf ? size : 0;
	}
	return row && !index.failed && !offsets.failed && !sizes.failed;
}

static bool find_unit(struct split *split, struct object *file, uint64_t id, Dwarf_Die *tree)
{
	uint64_t found = 0;

	object_unpack_sections(file);
	hide_other_sections(file);
	split->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(split->dwarf, unit, &unit, NULL, NULL, tree, NULL);) {
		if (tree->cu && dwarf_tag(tree) == DW_TAG_compile_unit &&
		    !dwarf_cu_info(unit, &split->version, NULL, NULL, NULL, &found, NULL, NULL) &&
		    found == id) {
			split->range_lists = debug_section(file->elf, ".debug_rnglists.dwo");
			return true;
		}
	}
	dwarf_end(TAKE(split->dwarf));
	return false;
}

/* Takes over the file. */
static bool try_file(struct split *split, struct object *file, uint64_t id, Dwarf_Die *tree)
{
	if (file && find_unit(split, file, id, tree))
		split->file = file;
	else
		object_close(file);
	return split->file;
}

static bool find_file(struct reader *reader, uint64_t id, Dwarf_Die *tree)
{
	struct object *object = reader->object;
	struct split *split = &reader->split;
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(
		dwarf_attr(&reader->unit, DW_AT_dwo_name, &attribute)
			?: dwarf_attr(&reader->unit, DW_AT_GNU_dwo_name, &attribute));
	const char *folder =
		dwarf_formstring(dwarf_attr(&reader->unit, DW_AT_comp_dir, &attribute));
	int beside = (int)(path_base(object->path) - object->path);

	if (!name)
		return false;
	if (object->search)
		vec_each(dir, &object->search->debug_dirs)
			if (try_file(split,
				     object_open_related(object, "%s/%s", *dir, path_base(name)),
				     id, tree))
				return true;
	return try_file(split, object_open_related(object, "%s/%s", *name == '/' ? "" : folder ?: ".", name), id, tree) ||
	       try_file(split, object_open_related(object, "%.*s%s", beside, object->path, path_base(name)), id, tree);
}

/* libdw would follow these offsets and check them against sections that it does not have. */
static uint64_t raw_offset(Dwarf_Attribute *attribute)
{
	struct cursor value = cursor_over(attribute ? attribute->valp : NULL, 4);

	return cursor_u32(&value);
}

bool split_enter(struct reader *reader, Dwarf_Die *tree)
{
	struct split *split = &reader->split;
	Elf *binary = dwarf_getelf(dwarf_cu_getdwarf(reader->unit.cu));
	Dwarf_Attribute attribute;
	uint64_t id = 0;

	dwarf_cu_info(reader->unit.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	if (!split->has_package)
		open_package(reader);
	if (!(split->package && select_unit(split, id) &&
	      find_unit(split, split->package, id, tree)) &&
	    !find_file(reader, id, tree))
		return false;

	split->addresses = debug_section(binary, ".debug_addr");
	cursor_take(
		&split->addresses,
		raw_offset(dwarf_attr(&reader->unit, DW_AT_addr_base, &attribute)
				   ?: dwarf_attr(&reader->unit, DW_AT_GNU_addr_base, &attribute)));
	if (split->version < 5) {
		split->range_lists = debug_section(binary, ".debug_ranges");
		cursor_take(
			&split->range_lists,
			raw_offset(dwarf_attr(&reader->unit, DW_AT_GNU_ranges_base, &attribute)));
	}
	if (dwarf_lowpc(&reader->unit, &split->base))
		split->base = 0;
	return true;
}

void split_leave(struct split *split)
{
	dwarf_end(TAKE(split->dwarf));
	object_close(TAKE(split->file));
}

static uint64_t address_number(const struct split *split, uint64_t index)
{
	struct cursor addresses = split->addresses;

	cursor_take(&addresses, MIN(index, UINT32_MAX) * 8);
	return cursor_u64(&addresses);
}

/* An index into one of the unit's tables. libdw has checked that the attribute is whole. */
static uint64_t raw_index(const Dwarf_Attribute *attribute)
{
	struct cursor value = cursor_over(attribute->valp, 10);

	if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
		return cursor_uint(&value, attribute->form - DW_FORM_addrx1 + 1);
	return cursor_varint(&value);
}

static void read_range_list(const struct split *split, struct cursor in, range_vec *ranges)
{
	uint64_t base = split->base, start;

	for (;;) {
		switch (cursor_u8(&in)) {
		case DW_RLE_base_addressx:
			base = address_number(split, cursor_varint(&in));
			break;
		case DW_RLE_startx_endx:
			start = address_number(split, cursor_varint(&in));
			vec_push(ranges, { start, address_number(split, cursor_varint(&in)) });
			break;
		case DW_RLE_startx_length:
			start = address_number(split, cursor_varint(&in));
			vec_push(ranges, { start, start + cursor_varint(&in) });
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_varint(&in);
			vec_push(ranges, { start, base + cursor_varint(&in) });
			break;
		default:
			return;
		}
	}
}

static void read_old_range_list(const struct split *split, struct cursor in, range_vec *ranges)
{
	for (uint64_t base = split->base;;) {
		uint64_t start = cursor_u64(&in), end = cursor_u64(&in);

		if (!start && !end)
			return;
		if (start == UINT64_MAX)
			base = end;
		else
			vec_push(ranges, { base + start, base + end });
	}
}

void split_ranges(const struct split *split, Dwarf_Die *entry, range_vec *ranges)
{
	enum { LIST_HEADER_BYTES = 12 };
	struct cursor list = split->range_lists;
	Dwarf_Attribute attribute;

	if (dwarf_attr(entry, DW_AT_low_pc, &attribute)) {
		uint64_t start = address_number(split, raw_index(&attribute));

		vec_push(ranges, { start, start + attribute_number(dwarf_attr(entry, DW_AT_high_pc,
									      &attribute)) });
	}
	if (!dwarf_attr(entry, DW_AT_ranges, &attribute))
		return;
	if (attribute.form == DW_FORM_rnglistx) {
		cursor_take(&list, LIST_HEADER_BYTES);

		struct cursor offsets = list;

		cursor_take(&offsets, MIN(raw_index(&attribute), UINT32_MAX) * 4);
		cursor_take(&list, cursor_u32(&offsets));
	} else if (attribute.form == DW_FORM_sec_offset) {
		cursor_take(&list, raw_offset(&attribute));
	} else {
		return;
	}
	(split->version < 5 ? read_old_range_list : read_range_list)(split, list, ranges);
}
