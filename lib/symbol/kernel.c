#include "symbol/kernel.h"

#include "base/text.h"
#include "sys/proc.h"
#include "sys/sys.h"

#include <stdio.h>
#include <unistd.h>

/* kallsyms gives no sizes; an address this far past a symbol is in unlisted code. */
enum { LONGEST_FUNCTION = 256 * KIB };

struct nearest {
	uint64_t start;
	char name[128]; /* empty if the symbol is not a function */
};

static void scan(FILE *list, const u64_vec *addresses, struct nearest *nearest)
{
	char line[1024], *rest;

	while (fgets(line, sizeof(line), list)) {
		uint64_t start = strtoull(line, &rest, 16);

		if (!start || strlen(rest) < 4)
			continue;

		/* The kernel proper comes first and in order; its modules follow, in none. */
		size_t next = vec_count_up_to(addresses, start - 1);
		bool is_code = strchr("tTwW", rest[1]) && !strstr(rest, "_etext");

		if (next == addresses->count && is_code && !strchr(rest, '[') &&
		    start - *vec_last(addresses) < LONGEST_FUNCTION)
			return;
		if (next == addresses->count || start < nearest[next].start ||
		    (start == nearest[next].start && *nearest[next].name))
			continue;
		nearest[next].start = start;
		snprintf(nearest[next].name, sizeof(nearest->name), "%.*s",
			 is_code ? (int)strcspn(rest + 3, "\t\n") : 0, rest + 3);
	}
}

static void names_from_kallsyms(const u64_vec *addresses, struct arena *arena, const char **names)
{
	AUTO_FREE struct nearest *nearest = NEW_ARRAY(struct nearest, addresses->count);
	int fd = sys->open_kernel_file("/proc/kallsyms");
	FILE *list = fd < 0 ? NULL : fdopen(fd, "r");

	if (list) {
		scan(list, addresses, nearest);
		fclose(list);
	}

	/* Each symbol was noted only for the first address above it. */
	for (size_t i = 0; i < addresses->count; i++) {
		if (i && !nearest[i].start)
			nearest[i] = nearest[i - 1];

		bool is_named = *nearest[i].name &&
				addresses->items[i] - nearest[i].start < LONGEST_FUNCTION;

		names[i] = is_named ? arena_string(arena, nearest[i].name) : NULL;
	}
}

const char **kernel_names(const struct binaries *binaries, const u64_vec *addresses,
			  struct arena *arena)
{
	const char **names = arena_alloc(arena, addresses->count * sizeof(*names));

	/* Where the administrator hides the symbols from everyone, do not go round that. */
	if (!binaries->name_kernel_address || proc_kernel_setting("kptr_restrict", 0) > 1) {
		names_from_kallsyms(addresses, arena, names);
		return names;
	}
	for (size_t i = 0; i < addresses->count; i++) {
		AUTO_FREE char *name = binaries->name_kernel_address(binaries->kernel_context,
								     addresses->items[i]);

		names[i] = name ? arena_string(arena, name) : NULL;
	}
	return names;
}
