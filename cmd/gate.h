/* The gate's two ways to a verdict: gate_runs.c runs commands, gate.c checks a recording. */
#pragma once

#include "outcomes.h"

struct gate_settings {
	const char *commands[SIDES];
	const char *revision;
	const char *build;
	const char *budget;
	const char *new_budget;
	bool no_functions;
	struct trial_options trial;
	struct outlets outlets;
	struct viewing viewing;
};

/* `words` is the command for --git. */
MUST_CHECK struct error *gate_runs(struct gate_settings *settings, char **words,
				   enum verdict *verdict);
