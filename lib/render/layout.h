/* Numbers, columns and paragraphs. All text from a profile reaches the terminal through here. */
#pragma once

#include "base/text.h"
#include "render/report.h"

/* By value, so that several can stand in one call. */
struct label {
	char text[32];
};

struct label label_count(uint64_t count);	   /* 12,345 */
struct label label_amount(uint64_t count);	   /* 12.3 M, once it is large */
struct label label_duration(uint64_t nanoseconds); /* 1.23 s */
struct label label_value(uint64_t value, enum metric_unit unit);

/* Never "0.0%" for a part that is not nothing. */
struct label label_share(uint64_t part, uint64_t whole);

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_WARNING, STYLE_HOT };

/* Exactly `width` columns, padded on the right. */
void layout_cell(buffer *out, const struct report_options *options, enum style style,
		 const char *text, size_t width, enum text_cut cut);

/* Text of bprof's own making. */
void layout_styled(buffer *out, const struct report_options *options, enum style style,
		   const char *format, ...) PRINTF(4);

/* Drop the padding at the end of the line, and end it. */
void layout_end_line(buffer *out);

/* Wrapped at spaces, and indented to clear the lead. */
void layout_paragraph(buffer *out, const struct report_options *options, enum style lead_style,
		      const char *lead, const char *text);
