#include "symbol/source.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "object/mapped_file.h"

#include <ctype.h>
#include <unistd.h>

enum { LONGEST_LINE = 240 };

static int by_file_and_line(const void *left, const void *right)
{
	const struct wanted_line *a = left, *b = right;

	return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

/* Compilers end a line at LF, CR LF or a lone CR. */
static struct span next_line(struct cursor *text)
{
	struct span line = { (const char *)text->at, 0 };

	while (line.size < text->left && line.bytes[line.size] != '\n' &&
	       line.bytes[line.size] != '\r')
		line.size++;
	cursor_take(text, line.size);
	cursor_skip(text, "\r");
	cursor_skip(text, "\n");
	return line;
}

static uint32_t intern_trimmed(struct profile *profile, struct span line)
{
	while (line.size && isspace((unsigned char)line.bytes[line.size - 1]))
		line.size--;
	while (line.size && isspace((unsigned char)*line.bytes)) {
		line.bytes++;
		line.size--;
	}

	AUTO_FREE char *text = string_format("%.*s", (int)MIN(line.size, LONGEST_LINE), line.bytes);

	return profile_intern(profile, text);
}

static bool open_joined(struct mapped_file *file, const char *folder, const char *rest)
{
	AUTO_FREE char *path = string_format("%s/%s", folder, rest);

	return !error_ignore(mapped_file_open(file, path));
}

static bool open_remapped(struct mapped_file *file, const char *path, const text_vec *maps)
{
	vec_each(map, maps) {
		size_t length = strcspn(*map, "=");

		if (!strncmp(path, *map, length) &&
		    (!length || path[length] == '/' || path[length - 1] == '/') &&
		    open_joined(file, *map + length + 1, path + length))
			return true;
	}
	return false;
}

/* The longest tail of the path that one of the folders has. */
static bool open_in_folders(struct mapped_file *file, const char *path, const text_vec *folders)
{
	for (const char *tail = path; tail; tail = strchr(tail + 1, '/'))
		vec_each(folder, folders)
			if (open_joined(file, *folder, tail))
				return true;
	return false;
}

/* Returns whether the file is newer than its build. */
static bool attach_file(struct profile *profile, const struct debug_search *search,
			const struct wanted_line *wanted, size_t count)
{
	const char *path = profile_text(profile, wanted->file);
	const struct module *module = &profile->modules.items[wanted->module];
	AUTO(mapped_file_close) struct mapped_file file = { 0 };

	bool is_remapped = open_remapped(&file, path, &search->source_maps);
	bool is_in_place = !is_remapped && !error_ignore(mapped_file_open(&file, path));

	if (!is_remapped && !is_in_place &&
	    (wanted->is_standard || !open_in_folders(&file, path, &search->source_dirs)))
		return false;

	/* Another user's binary must not make root read out what that user cannot. */
	if (is_in_place && module->user && !file.is_public && file.owner != module->user &&
	    !geteuid())
		return false;

	/* The time of a copy says nothing about its contents. */
	bool is_newer = is_in_place && !wanted->is_standard && module->modified &&
			file.modified > module->modified;
	struct cursor text = cursor_over(file.bytes, file.size);

	cursor_skip(&text, "\xef\xbb\xbf");
	for (uint32_t number = 1; count && text.left; number++) {
		struct span line = next_line(&text);

		if (number == wanted->line)
			vec_push(&profile->source_lines,
				 { wanted->file, number, intern_trimmed(profile, line) });
		for (; count && wanted->line <= number; count--)
			wanted++;
	}
	return is_newer;
}

/* Text that was read nearer to the build is the better one. */
static void drop_attached(const struct profile *profile, wanted_vec *wanted)
{
	AUTO(map_free) struct map attached = { 0 };
	size_t kept = 0;

	vec_each(line, &profile->source_lines)
		map_set(&attached, key_of_pair(line->file, line->line), true);
	vec_each(line, wanted)
		if (!map_get(&attached, key_of_pair(line->file, line->line)))
			wanted->items[kept++] = *line;
	wanted->count = kept;
}

void source_attach(struct profile *profile, const struct debug_search *search, wanted_vec *wanted)
{
	const struct wanted_line *changed = NULL;
	size_t changed_count = 0;

	drop_attached(profile, wanted);
	vec_sort(wanted, by_file_and_line);
	for (size_t first = 0, end = 0; first < wanted->count; first = end) {
		while (end < wanted->count && wanted->items[end].file == wanted->items[first].file)
			end++;
		if (attach_file(profile, search, wanted->items + first, end - first) &&
		    !changed_count++)
			changed = wanted->items + first;
	}
	if (changed)
		profile_warn(
			profile, "source-changed", "rebuild, then record again",
			"%s%s changed after %s was built, so the lines shown may be the wrong ones",
			path_base(profile_text(profile, changed->file)),
			changed_count > 1 ? " and others" : "",
			profile_module_name(profile, changed->module));
}
