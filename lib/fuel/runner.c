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

static struct error *place_module(struct runner *runner, const char *path, bool is_wasmer,
				  char **placed)
{
	AUTO_BUFFER buffer module = { 0 };

	/* wasmer tells the program its whole path, and wasmtime the last part. */
	TRY(fuel_standalone_file(path, is_wasmer, &module));
	TRY(scratch_create(&runner->scratch));

	AUTO_FREE char *counts = string_format("%s" COUNTS_FOLDER, runner->scratch.path);
	AUTO_FREE char *folder = string_format("%s/module", runner->scratch.path);
	AUTO_FREE char *file = string_format("%s/%s", folder, path_base(path));

	if (mkdir(counts, S_IRWXU) < 0 || mkdir(folder, S_IRWXU) < 0)
		return error_from_errno("cannot make a folder in %s", runner->scratch.path);

	AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (fd < 0)
		return error_from_errno("cannot create %s", file);
	*placed = keep(runner, file);
	return file_write_all(fd, file, module.items, module.count);
}

struct error *runner_prepare(struct runner *runner, char *const **command)
{
	char *const *words = *command, *const *module = words + 1;
	enum runtime runtime = runtime_named(words[0]);
	bool is_wasmer = runtime == RUNTIME_WASMER;
	char *placed = NULL;

	if (!is_wasmer && runtime != RUNTIME_WASMTIME)
		return NULL;
	while (*module && !is_module(*module))
		module++;
	if (!*module)
		return error_with_fix(EINVAL, "give it a .wasm file; wat2wasm makes one from text",
				      "--fuel finds no module among the arguments of %s", words[0]);
	TRY(place_module(runner, *module, is_wasmer, &placed));

	AUTO_FREE char *mapping = string_format("%s=%s" COUNTS_FOLDER "%s" FUEL_FOLDER,
						is_wasmer ? "--volume" : "--dir",
						runner->scratch.path, is_wasmer ? ":" : "::");
	char *const *rest = words + 1 + !strcmp(words[1], "run");

	vec_push(&runner->command, words[0]);
	vec_push(&runner->command, "run");
	vec_push(&runner->command, keep(runner, mapping));
	for (; *rest; rest++)
		vec_push(&runner->command, rest == module ? placed : *rest);
	vec_push(&runner->command, NULL);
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
