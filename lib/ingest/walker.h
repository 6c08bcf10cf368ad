/* From a sample's registers, stack copy and call chains to an interned stack. */
#pragma once

#include "ingest/sites.h"

struct walker {
	struct profile *profile;
	const struct arch *arch;
	struct sites sites;
	uint32_t kernel;	/* its module, once it was needed */
	id_vec frames;		/* of the current sample, innermost first */
	bool met_unmapped_code; /* the last sample's own address was in no known mapping */
};

void walker_init(struct walker *walker, struct binaries *binaries, const struct arch *arch);
void walker_free(struct walker *walker);

uint32_t walker_stack(struct walker *walker, struct live_thread *thread,
		      const struct record_sample *sample);
