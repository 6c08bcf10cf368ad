/* What the commands that write the results folder share. */
#pragma once

#include "viewing.h"

#include "results/results.h"

/* Its settings are a struct results_options. */
extern const struct option_spec folder_options[];

/*
 * Print the report to `fd`. If `results` names a folder, write that too, for the same view, and say
 * where it is. The report appears even if the folder cannot be written.
 */
MUST_CHECK struct error *report_and_save(const struct viewing *viewing,
					 const struct results_options *results,
					 struct profile *profile, int fd);
