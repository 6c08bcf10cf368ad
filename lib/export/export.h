/* Other programs' formats. A format is one file here and one row in formats.c. */
#pragma once

#include "analyze/groups.h"
#include "base/buffer.h"
#include "export/flame_options.h"

struct export_options {
	enum grouping by;    /* an extra root frame for each thread or process */
	bool weigh_by_value; /* instead of by the number of samples */
	struct flame_options flame;
	const struct view *baseline; /* if set, show the change from it; it has its own profile */
};

/* Appends the whole file. A format that has room for every metric holds them all. */
typedef void export_writer(const struct view *view, const struct export_options *options,
			   buffer *out);

struct export_format {
	const char *name;
	export_writer *write;
};

MUST_CHECK struct error *export_find(const char *name, const struct export_format **format);

export_writer folded_write;
