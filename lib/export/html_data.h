/* All that the page knows of a profile. page/data.js gives the types. */
#pragma once

#include "export/export.h"

void html_data(const struct view *view, const struct export_options *options, buffer *json_text,
	       buffer *numbers);
