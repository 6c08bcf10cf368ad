#include "object/object.h"

#include "base/text.h"

/* Of several names for one address, prefer the one that a programmer would have written. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	bool is_label = !symbol->st_size;
	bool is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

	return is_label << 16 | is_local << 8 | MIN(strspn(name, "_"), 255);
}

static bool is_code_section(Elf *elf, size_t index, GElf_Shdr *header)
{
	return index != SHN_UNDEF && index < SHN_LORESERVE &&
	       gelf_getshdr(elf_getscn(elf, index), header) && (header->sh_flags & SHF_EXECINSTR);
}

/* Returns whether the file has a table of this type. */
static bool add_table(symbol_vec *symbols, Elf *elf, GElf_Word type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr table, code;
	GElf_Sym symbol;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &table) && table.sh_type == type)
			break;

	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		int kind = GELF_ST_TYPE(symbol.st_info);

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC && kind != STT_NOTYPE) ||
		    !is_code_section(elf, symbol.st_shndx, &code))
			continue;

		/* A label reaches to the next symbol, which only a full table can be trusted for.
		 */
		const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);
		uint64_t end = symbol.st_size || type == SHT_DYNSYM
				       ? symbol.st_value + symbol.st_size
				       : code.sh_addr + code.sh_size;

		if (name && *name && *name != '$' && !starts_with(name, ".L") &&
		    end > symbol.st_value)
			vec_push(symbols,
				 { symbol.st_value, end, name, rank_of(&symbol, name), false });
	}
	return data;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->is_plt_stub != b->is_plt_stub)
		return COMPARE(b->is_plt_stub, a->is_plt_stub);
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);

	size_t a_length = strlen(a->name), b_length = strlen(b->name);

	return a_length != b_length ? COMPARE(a_length, b_length) : strcmp(a->name, b->name);
}

/* Leave one symbol for each address: no aliases, and no labels inside functions. */
static void sort_and_thin(symbol_vec *symbols)
{
	struct symbol *last = NULL;

	vec_sort(symbols, compare_symbols);
	vec_each(symbol, symbols) {
		bool after_label = last && last->rank >> 16;

		if (last &&
		    (symbol->start == last->start || (!after_label && symbol->end <= last->end) ||
		     (!after_label && symbol->rank >> 16 && symbol->start < last->end)))
			continue;
		if (last)
			last->end = MIN(last->end, symbol->start);
		last = last ? last + 1 : symbols->items;
		*last = *symbol;
	}
	symbols->count = last ? last - symbols->items + 1 : 0;
}

static void load(struct object *object)
{
	AUTO_VEC symbol_vec stubs = { 0 };
	symbol_vec *symbols = &object->symbols;
	bool is_full = add_table(symbols, object->elf, SHT_SYMTAB);
	struct object *companion = is_full ? NULL : object_companion(object);

	if (companion)
		is_full = add_table(symbols, companion->elf, SHT_SYMTAB);
	add_table(symbols, object->elf, SHT_DYNSYM);
	object->only_exported_symbols = !is_full;
	object->has_symbols = true;
	sort_and_thin(symbols);

	object_find_plt_stubs(object, &stubs);
	vec_each(stub, &stubs)
		vec_push(symbols, *stub);
	sort_and_thin(symbols);
}

const struct symbol *object_symbol(struct object *object, uint64_t address)
{
	if (!object->has_symbols)
		load(object);

	size_t below = vec_count_up_to(&object->symbols, address);

	return below && address < object->symbols.items[below - 1].end
		       ? &object->symbols.items[below - 1]
		       : NULL;
}

bool object_is_stripped(struct object *object)
{
	if (!object->has_symbols)
		load(object);
	return object->only_exported_symbols;
}
