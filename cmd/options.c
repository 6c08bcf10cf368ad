#include "options.h"

#include "terminal.h"

#include "event/event.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 26 };

struct bound_option {
	const struct option_spec *spec;
	void *field;
	int code; /* as getopt returns it */
};

typedef VEC(struct bound_option) bound_vec;

static const struct option_spec help_option = { 'h', "help", .help = "show this help" };

void usage_failure(const struct command *command, struct error *error)
{
	if (!error->fix)
		error_suggest(error, "see bprof %s --help", command->name);
	exit(fail(error, STATUS_FAILURE));
}

static int argument_kind(const struct option_spec *spec)
{
	return !spec->argument		? no_argument
	       : *spec->argument == '[' ? optional_argument
					: required_argument;
}

static _Noreturn void show_help(const struct command *command, const bound_vec *options)
{
	printf("Usage: bprof %s\n\n%s.\n\nOptions:\n", command->synopsis, command->summary);
	vec_each(option, options) {
		const struct option_spec *spec = option->spec;
		int width = spec->letter ? printf("  -%c%s", spec->letter, spec->name ? ", " : "")
					 : printf("      ");

		width += spec->name ? printf("--%s", spec->name) : 0;
		width += printf("%s%s", argument_kind(spec) == required_argument ? " " : "",
				spec->argument ?: "");
		printf("%*s%s", MAX(HELP_COLUMN - width, 2), "", spec->help);
		for (const char *const *choice = spec->choices; choice && *choice; choice++)
			printf("%s%s", choice == spec->choices ? ": " : "|", *choice);
		printf("\n");
	}
	printf("\nExamples:\n%s\nThe reference is in man bprof.\n", command->examples);
	exit(0);
}

static void bind(bound_vec *options, const struct option_spec *spec, void *settings)
{
	vec_push(options, { spec, settings ? (char *)settings + spec->offset : NULL,
			    spec->letter ? spec->letter : FIRST_LONG_ONLY + (int)options->count });
}

static struct error *apply(const struct command *command, const bound_vec *options, int code,
			   char **argv)
{
	vec_each(option, options) {
		if (option->code != code)
			continue;
		if (option->spec == &help_option)
			show_help(command, options);
		return option->spec->parse(option->spec, optarg, option->field);
	}
	if (code == ':')
		return error_new(EINVAL, "%s needs a value", argv[optind - 1]);
	if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
		return error_new(EINVAL, "%s has no option -%c", command->name, optopt);
	return error_new(EINVAL, "%s has no option %s", command->name, argv[optind - 1]);
}

char **options_parse(const struct command *command, const struct option_group *groups,
		     enum operands operands, int argc, char **argv)
{
	AUTO_VEC bound_vec options = { 0 };
	AUTO_VEC VEC(struct option) names = { 0 };
	AUTO_BUFFER buffer letters = { 0 };

	for (; groups->options; groups++)
		for (const struct option_spec *spec = groups->options; spec->help; spec++)
			bind(&options, spec, groups->settings);
	bind(&options, &help_option, NULL);

	buffer_puts(&letters, operands == OPERANDS_END_OPTIONS ? "+:" : ":");
	vec_each(option, &options) {
		const struct option_spec *spec = option->spec;

		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
		if (spec->name)
			vec_push(&names, { spec->name, argument_kind(spec), NULL, option->code });
	}
	vec_push(&names, { 0 });

	for (int code;
	     (code = getopt_long(argc, argv, buffer_string(&letters), names.items, NULL)) >= 0;) {
		struct error *error = apply(command, &options, code, argv);

		if (error)
			usage_failure(command, error);
	}
	return argv + optind;
}

static struct error *bad_value(const struct option_spec *option, const char *text,
			       const char *wanted)
{
	if (option->letter)
		return error_new(EINVAL, "-%c needs %s, not '%s'", option->letter, wanted, text);
	return error_new(EINVAL, "--%s needs %s, not '%s'", option->name, wanted, text);
}

struct error *option_flag(const struct option_spec *option, const char *text, void *field)
{
	(void)option, (void)text;
	*(bool *)field = true;
	return NULL;
}

struct error *option_text(const struct option_spec *option, const char *text, void *field)
{
	*(const char **)field = text;
	return *text ? NULL : bad_value(option, text, "a name");
}

static bool parse_whole(const char *text, uint64_t most, uint64_t *value)
{
	*value = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, "0123456789")] && *value <= most;
}

struct error *option_count(const struct option_spec *option, const char *text, void *field)
{
	return parse_whole(text, INT64_MAX, field) ? NULL
						   : bad_value(option, text, "a whole number");
}

struct error *option_positive(const struct option_spec *option, const char *text, void *field)
{
	if (parse_whole(text, INT64_MAX, field) && *(uint64_t *)field)
		return NULL;
	return bad_value(option, text, "a whole number above 0");
}

struct error *option_seconds(const struct option_spec *option, const char *text, void *field)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = { { "", 1e9 }, { "s", 1e9 }, { "ms", 1e6 }, { "m", 60e9 }, { "h", 3600e9 } };
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; unit != text && i < COUNT_OF(units); i++) {
		double time = number * units[i].nanoseconds;

		if (!strcmp(unit, units[i].name) && time >= 0 && time < 1e18) {
			*(uint64_t *)field = (uint64_t)ceil(time);
			return NULL;
		}
	}
	return bad_value(option, text, "a time such as 3, 0.5 or 200ms");
}

struct error *option_choice(const struct option_spec *option, const char *text, void *field)
{
	AUTO_BUFFER buffer wanted = { 0 };

	for (unsigned i = 0; option->choices[i]; i++) {
		if (!strcmp(text, option->choices[i])) {
			*(unsigned *)field = i;
			return NULL;
		}
		buffer_printf(&wanted, "%s%s",
			      !i		       ? ""
			      : option->choices[i + 1] ? ", "
						       : " or ",
			      option->choices[i]);
	}
	return bad_value(option, text, buffer_string(&wanted));
}

struct error *option_ids(const struct option_spec *option, const char *text, void *field)
{
	AUTO_FREE char *copy = string_copy(text);
	int_vec *ids = field;
	uint64_t id;

	/* Spaces and newlines too, for "$(pidof NAME)" and "$(pgrep NAME)". */
	for (char *rest = copy; rest;) {
		if (!parse_whole(strsep(&rest, ", \n"), INT_MAX, &id) || !id)
			return bad_value(option, text, "ids such as 1234 or 1234,1240");
		vec_push(ids, (int)id);
	}
	return NULL;
}

struct error *option_events(const struct option_spec *option, const char *text, void *field)
{
	(void)option;
	return event_parse(text, field);
}

struct error *option_duration(const struct option_spec *option, const char *text, void *field)
{
	TRY(option_seconds(option, text, field));
	return *(uint64_t *)field ? NULL : error_new(EINVAL, "-d needs a time above 0");
}
