/* Other programs' formats. A format is one file here and one row in formats.c. */
#pragma once

#include "analyze/groups.h"
#include "base/buffer.h"

struct export_options {
	enum grouping by;    /* an extra root frame for each thread or process */
	bool weigh_by_value; /* instead of by the number of samples */
};

struct export_format {
	const char *name;
	void (*write)(const struct view *view, const struct export_options *options, buffer *out);
};

MUST_CHECK struct error *export_find(const char *name, const struct export_format **format);

void folded_write(const struct view *view, const struct export_options *options, buffer *out);
