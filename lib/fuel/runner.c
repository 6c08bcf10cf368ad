#include "fuel/runner.h"

#include "base/file.h"
#include "base/text.h"
#include "fuel/standalone.h"
#include "jit/launch.h"
#include "wasm/module.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Inside the scratch folder, and the only part of it that the module sees. */
#define COUNTS_FOLDER "/counts"

/* By its name too, so that a damaged one gets the reader's error. */
static bool is_module(const char *word)
{
	AUTO_CLOSE int fd = file_open_regular(word);
	char magic[4];

	if (*word != '-' && ends_with(word, ".wasm"))
		return true;
	return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       !memcmp(magic, WASM_MAGIC, sizeof(magic));
}

static char *keep(struct runner *runner, const char *word)
{
	return (char *)arena_string(&runner->words, word);
}

static struct error *place_module(struct runner *runner, struct standalone_options *options,
				  char **placed)
{
	AUTO_BUFFER buffer module = { 0 };

	TRY(fuel_standalone_file(options, &module));
	TRY(scratch_create(&runner->scratch));

	AUTO_FREE char *counts = string_format("%s" COUNTS_FOLDER, runner->scratch.path);
	AUTO_FREE char *folder = string_format("%s/module", runner->scratch.path);
	AUTO_FREE char *file = string_format("%s/%s", folder, path_base(options->path));

	if (mkdir(counts, S_IRWXU) < 0 || mkdir(folder, S_IRWXU) < 0)
		return error_from_errno("cannot make a folder in %s", runner->scratch.path);

	AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (fd < 0)
		return error_from_errno("cannot create %s", file);
	*placed = keep(runner, file);
	return file_write_all(fd, file, module.items, module.count);
}

/* Take --invoke and its value out of the command, and return the value; or NULL. */
static const char *take_invoke(struct runner *runner)
{
	vec_each(word, &runner->command) {
		if (!*word || !strcmp(*word, "--"))
			break;

		size_t taken =
			starts_with(*word, "--invoke=") ? 1
			: equals_any(*word, (const char *[]){ "-i", "--invoke", NULL }) && word[1]
				? 2
				: 0;
		const char *name = taken == 1 ? *word + strlen("--invoke=") : word[1];

		if (!taken)
			continue;
		memmove(word, word + taken,
			(vec_last(&runner->command) + 1 - word - taken) * sizeof(*word));
		runner->command.count -= taken;
		return name;
	}
	return NULL;
}

struct error *runner_prepare(struct runner *runner, char *const **command)
{
	char *const *words = *command;
	enum runtime runtime = runtime_named(words[0]);
	bool is_wasmer = runtime == RUNTIME_WASMER;

	if (!is_wasmer && runtime != RUNTIME_WASMTIME)
		return NULL;
	vec_push(&runner->command, *words++);
	vec_push(&runner->command, "run");
	vec_push(&runner->command, ""); /* for the folder */
	for (words += *words && !strcmp(*words, "run"); *words; words++)
		vec_push(&runner->command, *words);
	vec_push(&runner->command, NULL);

	/* wasmer tells the program its whole path, and wasmtime the last part. */
	struct standalone_options options = { .keeps_path = is_wasmer,
					      .is_program = true,
					      .invoke = is_wasmer ? take_invoke(runner) : NULL };
	char **folder = runner->command.items + 2, **module = folder + 1;

	while (*module && !is_module(*module))
		module++;
	if (!*module)
		return error_with_fix(EINVAL, "give it a .wasm file; wat2wasm makes one from text",
				      "--fuel finds no module among the arguments of %s",
				      **command);
	options.path = *module;
	options.arguments = module + 1 + (module[1] && !strcmp(module[1], "--"));
	TRY(place_module(runner, &options, module));

	AUTO_FREE char *mapping = string_format("%s=%s" COUNTS_FOLDER "%s" FUEL_FOLDER,
						is_wasmer ? "--volume" : "--dir",
						runner->scratch.path, is_wasmer ? ":" : "::");

	*folder = keep(runner, mapping);
	*command = runner->command.items;
	return NULL;
}

struct error *runner_read(const struct runner *runner, struct fuel_counts *counts,
			  struct sample model)
{
	AUTO_FREE char *path =
		string_format("%s" COUNTS_FOLDER "/" FUEL_FILE, runner->scratch.path);
	AUTO_CLOSE int fd = file_open_regular(path);
	struct input input;

	if (fd < 0)
		return error_with_fix(
			ENOENT, "see what the runtime said above",
			"the module wrote no counts of fuel: none of its exports ran");
	input_open(&input, fd, "the module's " FUEL_FILE);

	AUTO_PTR(error_free) struct error *error = fuel_file_read(&input, counts, model);

	return input_close(&input) ?: TAKE(error);
}

void runner_free(struct runner *runner)
{
	scratch_remove(&runner->scratch);
	arena_free(&runner->words);
	vec_free(&runner->command);
}
