/*
 * Hands debug sections to libdw. Left alone, it would inflate every one of them with zlib and
 * refuse zstd; so the sections that bprof reads are unpacked here, and the rest are hidden.
 */
#include "object/object.h"

#include "base/text.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

enum { ELF_COMPRESS_ZSTD = 2, MAX_COMPRESSION_RATIO = 1000, HUGE_PAGE_BYTES = 2 * MIB };

static bool inflate_into(struct cursor packed, void *out, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool done = inflater &&
		    !libdeflate_zlib_decompress(inflater, packed.at, packed.left, out, size, NULL);

	libdeflate_free_decompressor(inflater);
	return done;
}

/* Page faults are otherwise a third of the time that unpacking takes. */
static void use_huge_pages(char *bytes, size_t size)
{
	size_t lead = -(uintptr_t)bytes % HUGE_PAGE_BYTES;

	if (size >= lead + HUGE_PAGE_BYTES)
		madvise(bytes + lead, size - lead, MADV_HUGEPAGE);
}

static bool unpack(struct object *object, Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr header;

	if (!data || !gelf_getchdr(section, &header) ||
	    header.ch_size / MAX_COMPRESSION_RATIO > data->d_size)
		return false;

	struct cursor packed = cursor_over(data->d_buf, data->d_size);
	size_t size = header.ch_size;
	void *bytes = arena_alloc(&object->arena, size);

	use_huge_pages(bytes, size);
	cursor_take(&packed, gelf_fsize(object->elf, ELF_T_CHDR, 1, EV_CURRENT));
	if (header.ch_type == ELF_COMPRESS_ZSTD
		    ? ZSTD_decompress(bytes, size, packed.at, packed.left) != size
		    : !inflate_into(packed, bytes, size))
		return false;
	*data = (Elf_Data){ .d_buf = bytes, .d_size = size, .d_version = EV_CURRENT, .d_align = 1 };
	return true;
}

void object_unpack_sections(struct object *object)
{
	static const char *const unused[] = { ".debug_loc",   ".debug_mac",	".debug_pub",
					      ".debug_names", ".debug_gnu_pub", NULL };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (starts_with_any(elf_section_name(object->elf, &header), unused) ||
		    !unpack(object, section))
			header.sh_type = SHT_NOBITS;
		header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
}

static Dwarf *own_dwarf(struct object *object)
{
	if (!object->has_dwarf) {
		object_unpack_sections(object);
		object->dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
	}
	object->has_dwarf = true;
	return object->dwarf;
}

/* The object or its companion, whichever has the section. */
static struct object *holder_of(struct object *object, const char *section, const char *old_name)
{
	while (object && !elf_section(object->elf, section, NULL) &&
	       !elf_section(object->elf, old_name, NULL))
		object = object_companion(object);
	return object;
}

enum debug_state object_dwarf(struct object *object, Dwarf **dwarf)
{
	struct object *holder = holder_of(object, ".debug_info", ".zdebug_info");

	if (!holder)
		return DEBUG_ABSENT;
	if (!(*dwarf = own_dwarf(holder)))
		return DEBUG_DAMAGED;
	if (!elf_section(holder->elf, ".gnu_debugaltlink", NULL))
		return DEBUG_READY;

	/* Without it the entries are not read at all, lest libdw go and open a file unchecked. */
	holder->supplement = holder->supplement ?: object_find_supplement(object, holder);
	if (!holder->supplement || !own_dwarf(holder->supplement))
		return DEBUG_INCOMPLETE;
	dwarf_setalt(*dwarf, holder->supplement->dwarf);
	return DEBUG_READY;
}

Dwarf_CFI *object_debug_frame(struct object *object)
{
	struct object *holder = holder_of(object, ".debug_frame", ".zdebug_frame");

	return holder ? dwarf_getcfi(own_dwarf(holder)) : NULL;
}
