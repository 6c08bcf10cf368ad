#include "commands.h"
#include "viewing.h"

#include "base/file.h"
#include "export/export.h"
#include "render/layout.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum weight_choice { WEIGHT_SAMPLES, WEIGHT_VALUE };

struct settings {
	const char *format;
	const char *output;
	enum grouping by;
	enum weight_choice weight;
};

#define FIELD(name) offsetof(struct settings, name)

static const char *const grouping_names[] = { "none", "thread", "process", NULL };
static const char *const weight_names[] = { "samples", "value", NULL };

static const struct option_spec export_options[] = {
	{ 0, "format", "FORMAT", "what to write: folded", FIELD(format), option_text, NULL },
	{ 'o', "output", "FILE", "where to write it (default standard output)", FIELD(output),
	  option_text, NULL },
	{ 0, "by", "GROUP", "begin each stack with its", FIELD(by), option_choice, grouping_names },
	{ 0, "weight", "WEIGHT", "weigh stacks by", FIELD(weight), option_choice, weight_names },
	{ 0 },
};

static struct error *save(const char *path, const buffer *bytes)
{
	AUTO(staged_file_free) struct staged_file file = STAGED_FILE_NONE;

	if (!path || !strcmp(path, "-"))
		return print_output(STDOUT_FILENO, bytes);
	signal(SIGXFSZ, SIG_IGN);
	TRY(staged_file_create(&file, path, 0666));
	TRY(file_write_all(file.fd, path, bytes->items, bytes->count));
	TRY(staged_file_close(&file));
	return staged_file_place(&file, NULL);
}

static void note_unseen_kernel(const struct view *view)
{
	uint64_t unseen = assess_quality(view).unseen_kernel;

	if (unseen > view->total.value / 20)
		print_note("%s of the time was in the kernel and has no samples; --weight value "
			   "includes it",
			   label_share(unseen, view->total.value).text);
}

static struct error *write_export(const struct settings *settings,
				  const struct export_format *format,
				  const struct view_options *view_settings,
				  const struct profile *profile)
{
	struct export_options options = { .by = settings->by,
					  .weight = settings->weight == WEIGHT_VALUE ? WEIGH_VALUE : WEIGH_AS_USUAL };
	AUTO(view_free) struct view view = { 0 };
	AUTO_BUFFER buffer bytes = { 0 };

	TRY(view_open(&view, profile, view_settings));
	print_warnings(profile);
	if (options.weight != WEIGH_VALUE)
		note_unseen_kernel(&view);
	format->write(&view, &options, &bytes);
	return save(settings->output, &bytes);
}

static struct error *check_output(const char *output, const char *input)
{
	if (output && file_is_same(output, input))
		return error_with_fix(EINVAL, "choose another file with -o",
				      "%s is the recording itself", output);
	return NULL;
}

static int export(const struct command *command, int argc, char **argv)
{
	AUTO(viewing_free) struct viewing viewing = VIEWING_DEFAULTS;
	struct settings settings = { 0 };
	const struct option_group groups[] = { { export_options, &settings },
					       { input_options, &viewing },
					       { view_options, &viewing },
					       { search_options, &viewing.search },
					       { 0 } };
	char **operands = options_parse(command, groups, OPERANDS_ANYWHERE, argc, argv);
	const struct export_format *format;
	AUTO(profile_free) struct profile profile;

	profile_init(&profile);

	struct error *error = export_find(settings.format, &format) ?: check_output(settings.output, viewing_path(&viewing, operands)) ?:
			      viewing_load(command, &viewing, operands, &profile) ?:
			      write_export(&settings, format, &viewing.view, &profile);

	return error ? fail(error, STATUS_FAILURE) : 0;
}

const struct command export_command = {
	.name = "export",
	.synopsis = "export --format FORMAT [OPTIONS] [FILE]",
	.summary = "Write a recording in another program's format",
	.examples = "  bprof export --format folded > stacks.txt\n"
		    "  bprof export --format folded --by thread --weight value -o stacks.txt\n",
	.run = export,
};
