/* PLT stubs have no symbols: each is named after the relocation of the slot it jumps through. */
#include "object/object.h"

#include "base/map.h"
#include "base/text.h"

#include <stdio.h>

static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

static const char *relocation_target(struct object *object, const GElf_Shdr *relocations,
				     const GElf_Rela *relocation)
{
	Elf_Scn *table = elf_getscn(object->elf, relocations->sh_link);
	GElf_Shdr header;
	GElf_Sym symbol;

	switch (GELF_R_TYPE(relocation->r_info)) {
	case R_X86_64_IRELATIVE: {
		const struct symbol *resolver = object_symbol(object, relocation->r_addend);

		return resolver ? resolver->name : NULL;
	}
	case R_X86_64_JUMP_SLOT:
	case R_X86_64_GLOB_DAT:
		if (!gelf_getshdr(table, &header) ||
		    !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation->r_info),
				 &symbol))
			return NULL;
		return elf_strptr(object->elf, header.sh_link, symbol.st_name);
	default:
		return NULL;
	}
}

static void name_slots(struct object *object, struct map *names)
{
	GElf_Shdr header;
	GElf_Rela relocation;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
			const char *name = relocation_target(object, &header, &relocation);

			if (name && *name)
				map_set_pointer(names, relocation.r_offset, (void *)name);
		}
	}
}

/* Every linker's stub is "jmp *slot(%rip)" after some of these. Returns its length, or 0. */
static size_t decode_stub(struct cursor code, uint64_t address, uint64_t *slot)
{
	const uint8_t *start = code.at;

	cursor_skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (cursor_skip(&code, "\x41\xbb"))	/* mov $index, %r11d */
		cursor_u32(&code);
	cursor_skip(&code, "\xf2"); /* bnd */
	if (!cursor_skip(&code, "\xff\x25"))
		return 0;

	int32_t distance = (int32_t)cursor_u32(&code);

	*slot = address + (code.at - start) + distance;
	return code.failed ? 0 : code.at - start;
}

void object_find_plt_stubs(struct object *object)
{
	AUTO(map_free) struct map names = { 0 };
	symbol_vec stubs = { 0 };
	GElf_Shdr header;

	if (object->header.e_machine != EM_X86_64)
		return;
	name_slots(object, &names);
	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		if (!elf_section(object->elf, sections[i], &header))
			continue;
		for (uint64_t at = 0; at < MIN(header.sh_size, object->file.size); at += 8) {
			uint64_t address = header.sh_addr + at, slot = 0;
			size_t length = decode_stub(object_bytes(object, address), address, &slot);
			const char *target = length ? map_get_pointer(&names, slot) : NULL;

			if (!target)
				continue;

			int name_length = (int)MIN(strcspn(target, "@"), 4096);
			char *name = arena_alloc(&object->arena, name_length + sizeof("@plt"));

			sprintf(name, "%.*s@plt", name_length, target);
			vec_push(&stubs, { address, address + length, .name = name });
		}
	}
	vec_sort_by_key(&stubs);
	object->plt_stubs = stubs;
}
