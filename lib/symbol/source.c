#include "symbol/source.h"

#include "base/cursor.h"
#include "base/text.h"
#include "object/mapped_file.h"

#include <ctype.h>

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

/* Returns whether the file is newer than its build. */
static bool attach_file(struct profile *profile, const struct wanted_line *wanted, size_t count)
{
	const char *path = profile_text(profile, wanted->file);
	uint64_t built = profile->modules.items[wanted->module].modified;
	AUTO(mapped_file_close) struct mapped_file file = { 0 };

	if (error_ignore(mapped_file_open(&file, path)))
		return false;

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
	return built && file.modified > built && !starts_with(path, "/usr/");
}

void source_attach(struct profile *profile, wanted_vec *wanted)
{
	const struct wanted_line *changed = NULL;
	size_t changed_count = 0;

	vec_sort(wanted, by_file_and_line);
	for (size_t first = 0, end = 0; first < wanted->count; first = end) {
		while (end < wanted->count && wanted->items[end].file == wanted->items[first].file)
			end++;
		if (attach_file(profile, wanted->items + first, end - first) && !changed_count++)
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
