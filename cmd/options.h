/* Options as tables, from which the parser, --help and the shells' completions are made. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct option_spec {
	char letter;	      /* or 0 */
	const char *name;     /* or NULL */
	const char *argument; /* what the help calls it, or NULL; "[=NAME]" may be left out */
	const char *help;
	size_t offset; /* of its field in the group's settings */
	struct error *(*parse)(const struct option_spec *option, const char *text, void *field);
	const char *const *choices; /* for option_choice, --help and the completions */
};

/* The tables end with an empty row, and a list of groups with an empty group. */
struct option_group {
	const struct option_spec *options;
	void *settings;
};

typedef VEC(const struct option_spec *) spec_vec;

enum operands { OPERANDS_ANYWHERE, OPERANDS_END_OPTIONS };

struct command {
	const char *name;
	const char *synopsis;
	const char *summary;
	const char *examples;
	int (*run)(const struct command *command, int argc, char **argv);
};

static inline bool option_needs_value(const struct option_spec *spec)
{
	return spec->argument && *spec->argument != '[';
}

/*
 * argv[0] is the command's name. Returns the operands, ending with NULL. Exits after --help, and
 * after wrong usage.
 */
char **options_parse(const struct command *command, const struct option_group *groups,
		     enum operands operands, int argc, char **argv);

/* From now on options_parse parses nothing: it hands its tables to `reader`, and exits. */
typedef void table_reader(const struct command *command, const spec_vec *specs,
			  enum operands operands, int argc, char **argv);
void options_divert(table_reader *reader);

/* Print the error with a pointer to --help, and exit with the status for wrong usage. */
_Noreturn void usage_failure(const struct command *command, struct error *error);

/* Parsers, by the type of their field. */
typedef struct error *option_parser(const struct option_spec *option, const char *text,
				    void *field);
option_parser option_flag;     /* bool */
option_parser option_text;     /* const char * */
option_parser option_count;    /* uint64_t */
option_parser option_positive; /* uint64_t */
option_parser option_seconds;  /* uint64_t, in nanoseconds */
option_parser option_duration; /* the same, above 0 */
option_parser option_events;   /* event_vec */
option_parser option_choice;   /* an enum: the index in `choices` */
option_parser option_ids;      /* int_vec, from a list with commas */
