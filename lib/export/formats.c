#include "export/export.h"

#include <errno.h>
#include <string.h>

static const struct export_format formats[] = {
	{ "folded", folded_write },
};

struct error *export_find(const char *name, const struct export_format **format)
{
	AUTO_BUFFER buffer choices = { 0 };

	for (*format = formats; *format < formats + COUNT_OF(formats); ++*format) {
		if (name && !strcmp(name, (*format)->name))
			return NULL;
		buffer_printf(&choices, "%s --format %s", choices.count ? "," : "use",
			      (*format)->name);
	}
	if (!name)
		return error_with_fix(EINVAL, buffer_string(&choices), "no format is given");
	return error_with_fix(EINVAL, buffer_string(&choices), "there is no format '%s'", name);
}
