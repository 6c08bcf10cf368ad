#include "render/layout.h"

#include <inttypes.h>
#include <stdio.h>

static struct label PRINTF(1) label(const char *format, ...)
{
	struct label made;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(made.text, sizeof(made.text), format, arguments);
	va_end(arguments);
	return made;
}

struct label label_count(uint64_t count)
{
	if (count < 1000)
		return label("%" PRIu64, count);
	return label("%s,%03" PRIu64, label_count(count / 1000).text, count % 1000);
}

/* Three digits, in the first of the units, each 1000 times the last, that keeps it under 1000. */
static struct label three_digits(double value, const char *const *units)
{
	for (; value >= 999.5 && units[1]; units++)
		value /= 1000;
	return label("%.*f %s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, *units);
}

struct label label_amount(uint64_t count)
{
	static const char *const units[] = { "M", "G", "T", "P", "E", NULL };

	return count < 1000000 ? label_count(count) : three_digits((double)count / 1e6, units);
}

struct label label_duration(uint64_t nanoseconds)
{
	static const char *const units[] = { "us", "ms", "s", NULL };

	return nanoseconds ? three_digits((double)nanoseconds / 1e3, units) : label("0 s");
}

struct label label_value(uint64_t value, enum metric_unit unit)
{
	return unit == UNIT_NANOSECONDS ? label_duration(value) : label_amount(value);
}

struct label label_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100 * (double)part / (double)whole : 0;

	if (!part)
		return label("0%%");
	return percent < 0.05 ? label("<0.1%%") : label("%.1f%%", percent);
}

static void set_style(buffer *out, const struct report_options *options, enum style style, bool on)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_WARNING] = "1;33", [STYLE_HOT] = "31"
	};

	if (options->color && style != STYLE_PLAIN)
		buffer_printf(out, "\033[%sm", on ? codes[style] : "0");
}

void layout_cell(buffer *out, const struct report_options *options, enum style style,
		 const char *text, size_t width, enum text_cut cut)
{
	set_style(out, options, style, true);
	size_t filled = text_add_fitted(out, text, width, cut);
	set_style(out, options, style, false);
	buffer_repeat(out, ' ', width - filled);
}

void layout_styled(buffer *out, const struct report_options *options, enum style style,
		   const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	set_style(out, options, style, true);
	buffer_puts(out, text);
	set_style(out, options, style, false);
}

void layout_end_line(buffer *out)
{
	while (out->count && *vec_last(out) == ' ')
		out->count--;
	buffer_puts(out, "\n");
}

void layout_paragraph(buffer *out, const struct report_options *options, enum style lead_style,
		      const char *lead, const char *text)
{
	AUTO_FREE char *words = string_copy(text);
	size_t indent = strlen(lead), room = options->width - indent, used = 0;

	layout_styled(out, options, lead_style, "%s", lead);
	for (char *rest = words; rest;) {
		const char *word = strsep(&rest, " ");

		if (used && used + text_width(word) > room) {
			layout_end_line(out);
			buffer_repeat(out, ' ', indent);
			used = 0;
		}
		used += text_add_fitted(out, word, room, CUT_MIDDLE) + 1;
		buffer_puts(out, " ");
	}
	layout_end_line(out);
}
