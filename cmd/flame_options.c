#include "flame_options.h"

#include <errno.h>
#include <float.h>

#define FIELD(name) offsetof(struct flame_options, name)

/* In the order of flame_colors. */
static const char *const palette_names[] = { "origin", "hot", "cool", "memory", "module", NULL };

static struct error *option_width(const struct option_spec *option, const char *text, void *field)
{
	const uint64_t *width = field;

	if (error_ignore(option_count(option, text, field)) || *width < FLAME_LEAST_WIDTH ||
	    *width > FLAME_MOST_WIDTH)
		return error_new(EINVAL, "--%s needs a number of pixels from %d to %d, not '%s'",
				 option->name, FLAME_LEAST_WIDTH, FLAME_MOST_WIDTH, text);
	return NULL;
}

static struct error *option_min_width(const struct option_spec *option, const char *text,
				      void *field)
{
	char *end;
	double pixels = strtod(text, &end);

	if (end == text || *end || !(pixels >= 0 && pixels <= FLAME_MOST_WIDTH))
		return error_new(EINVAL, "--%s needs a number of pixels such as 0.5, not '%s'",
				 option->name, text);

	/* A 0 in the settings would ask for the default. */
	*(double *)field = MAX(pixels, DBL_MIN);
	return NULL;
}

const struct option_spec flame_option_specs[] = {
	{ 0, "title", "TEXT", "the flame graph's title (default: the command)", FIELD(title),
	  option_text, NULL },
	{ 0, "subtitle", "TEXT", "a line under the title", FIELD(subtitle), option_text, NULL },
	{ 0, "width", "PIXELS", "the width of the SVG (default 1200)", FIELD(width), option_width,
	  NULL },
	{ 0, "min-width", "PIXELS", "leave narrower frames out of the SVG (0 for none)",
	  FIELD(min_width), option_min_width, NULL },
	{ 0, "palette", "NAME", "colour frames by", FIELD(colors), option_choice, palette_names },
	{ 0, "icicle", NULL, "draw the root at the top", FIELD(icicle), option_flag, NULL },
	{ 0, "reverse", NULL, "merge stacks from their innermost frame", FIELD(reversed),
	  option_flag, NULL },
	{ 0 },
};
