#pragma once

#include "options.h"

extern const struct command run_command, record_command, report_command, annotate_command,
	export_command, stat_command, list_command, doctor_command;
