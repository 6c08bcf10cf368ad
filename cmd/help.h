/* What --help and --version print. */
#pragma once

#include "options.h"

#include <stdio.h>

void help_overview(FILE *out);
void help_command(const struct command *command, const spec_vec *specs);
void help_version(void);
