/* A private folder under $TMPDIR that goes away with all that is in it. Zero-initialise. */
#pragma once

#include "base/error.h"

struct scratch {
	char *path; /* absolute, and without links */
};

MUST_CHECK struct error *scratch_create(struct scratch *scratch);
void scratch_remove(struct scratch *scratch);
