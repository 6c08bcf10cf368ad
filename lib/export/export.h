/* Other programs' formats. A format is one file here and one row in formats.c. */
#pragma once

#include "analyze/groups.h"
#include "base/buffer.h"
#include "export/flame_options.h"

/* For formats that have room for one number only. */
enum weighing { WEIGH_AS_USUAL, WEIGH_SAMPLES, WEIGH_VALUE };

struct debug_search;

/* All zeros are the defaults. */
struct export_options {
	enum grouping by; /* an extra root frame for each thread or process */
	enum weighing weight;
	struct flame_options flame;
	const struct debug_search *search; /* for source files; NULL: where they were built */
	const struct view *baseline; /* if set, show the change from it; it has its own profile */
};

/*
 * Appends the whole file. A format that has room for every metric holds them all. A writer only
 * reads the profile, so several may run at once.
 */
typedef void export_writer(const struct view *view, const struct export_options *options,
			   buffer *out);

enum format_trait {
	FORMAT_BINARY = 1 << 0,
	FORMAT_GZIPPED = 1 << 1,  /* its readers expect that */
	FORMAT_COMPARES = 1 << 2, /* heeds `baseline`; the others ignore it */
	FORMAT_GROUPS = 1 << 3,	  /* heeds `by` */
	FORMAT_WEIGHS = 1 << 4,	  /* heeds `weight` */
};

struct export_format {
	const char *name;
	export_writer *write;
	unsigned traits;
};

MUST_CHECK struct error *export_find(const char *name, const struct export_format **format);

/* Fails if the options ask for something that the format would ignore. */
MUST_CHECK struct error *export_check(const struct export_format *format,
				      const struct export_options *options, bool has_baseline);

/* Fill an empty buffer with the contents of a file of this name: gzipped, if it ends in .gz. */
void export_file(const struct export_format *format, const char *name, const struct view *view,
		 const struct export_options *options, buffer *out);

export_writer bprof_data_write, callgrind_write, d3_write, firefox_write, folded_write, html_write,
	pprof_write, speedscope_write, svg_write, whole_json_write;

/* Whether folded stacks count samples, where other formats sum the metric's value. */
bool folded_counts_samples(const struct view *view, const struct export_options *options);
