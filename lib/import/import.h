/*
 * Readers of other programs' profiles. Each fills a fresh profile, trusting nothing in its input.
 * Of a cut file it reads what is there, and adds a warning. bprof-formats(7) has the limits.
 */
#pragma once

#include "import/text_input.h"

/* "root;caller;leaf WEIGHT". A preview is that of text_input_preview. */
bool folded_recognise(const char *preview);
MUST_CHECK struct error *folded_read(struct text_input *lines, struct profile *profile);
