#include "wasm/heap_entries.h"

#include "base/text.h"

#include <ctype.h>

static const struct heap_entry c_entries[] = {
	{ "malloc", "s", RETURNS_BLOCK },
	{ "calloc", "ns", RETURNS_BLOCK },
	{ "realloc", "bs", RETURNS_BLOCK },
	{ "free", "b", RETURNS_NOTHING },
	{ "aligned_alloc", "-s", RETURNS_BLOCK },
	{ "memalign", "-s", RETURNS_BLOCK },
	{ "posix_memalign", "p-s", RETURNS_STATUS },
	{ 0 },
};

static const struct heap_entry rust_entries[] = {
	{ "alloc", "s-", RETURNS_BLOCK },
	{ "alloc_zeroed", "s-", RETURNS_BLOCK },
	{ "realloc", "b--s", RETURNS_BLOCK },
	{ "dealloc", "b--", RETURNS_NOTHING },
	{ 0 },
};

/* A function has one name in a module, which may be any of its aliases. */
static const char *const c_prefixes[] = { "",	       "dl",  "__libc_", "emscripten_builtin_",
					  "emmalloc_", "mi_", NULL };

/* The shims, the default allocator, and #[global_allocator] in older compilers. */
static const char *const rust_prefixes[] = { "__rust_", "__rdl_", "__rg_", NULL };

/* What linkers add to tell equal names apart, and Rust's hash. */
static bool is_suffix(const char *text)
{
	static const char *const starts[] = { ".llvm.", "17h", "::h", NULL };

	return !*text || (*text == '.' && isdigit((unsigned char)text[1])) ||
	       starts_with_any(text, starts);
}

static const struct heap_entry *find(const struct heap_entry *entries, const char *text)
{
	for (; entries->name; entries++)
		if (starts_with(text, entries->name) && is_suffix(text + strlen(entries->name)))
			return entries;
	return NULL;
}

/* After "::" or a length, which v0 follows with '_' where the identifier begins with one. */
static bool begins_identifier(const char *name, const char *at)
{
	if (starts_with(name, "_R") && at[-1] == '_')
		at--;
	return at == name || at[-1] == ':' || (*name == '_' && isdigit((unsigned char)at[-1]));
}

const struct heap_entry *heap_entry_named(const char *name)
{
	const struct heap_entry *entry = NULL;

	for (const char *const *prefix = c_prefixes; *prefix && !entry; prefix++)
		if (starts_with(name, *prefix))
			entry = find(c_entries, name + strlen(*prefix));
	for (const char *const *prefix = rust_prefixes; *prefix && !entry; prefix++) {
		const char *at = strstr(name, *prefix);

		if (at && begins_identifier(name, at))
			entry = find(rust_entries, at + strlen(*prefix));
	}
	return entry;
}
