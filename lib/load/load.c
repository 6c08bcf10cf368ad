#include "load/load.h"

#include "analyze/quality.h"
#include "base/file.h"
#include "ingest/ingest.h"
#include "store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PIPED_BYTES (4096 * MIB)

static bool replay(void *context, struct cursor records)
{
	struct ingest *ingest = context;
	struct record record;

	while (records.left && ingest_decode(ingest, record_next(&records), &record))
		ingest_record(ingest, &record);
	if (!records.left && !records.failed)
		return true;
	profile_warn(ingest->profile, "damaged-file", "for the whole run, record again",
		     "a raw record is malformed; this is the part before it");
	return false;
}

/* Do whatever the recorder left undone: it was told to, or it did not get that far. */
static struct error *complete(struct cursor file, const char *name, struct profile *profile,
			      const struct naming *naming)
{
	const struct run *run = profile_run(profile);
	const struct arch *arch = arch_find(run->machine);
	bool is_raw = run->traits & RUN_RAW, is_named = (run->traits & RUN_FINISHED) && !is_raw;
	AUTO(ingest_free) struct ingest ingest;

	ingest_init(&ingest, profile, arch, &naming->search, false);
	if (is_raw && !arch)
		return error_with_fix(ENOTSUP, "read it on the machine that recorded it",
				      "%s is a raw recording from another kind of processor", name);
	if (is_raw)
		store_read_records(file, replay, &ingest);
	profile_revoke_guesses(profile);
	account_for_unseen_kernel(profile);
	if (is_named && debug_search_is_usual(&naming->search)) {
		name_frames(&ingest.binaries, naming->progress);
		return NULL;
	}
	vec_resize(&ingest.by_stack, profile->stacks.count);
	if (!is_raw)
		vec_each(sample, &profile->samples)
			weight_add(&ingest.by_stack.items[sample->stack],
				   (struct weight){ sample->count, 1 });
	ingest_finish(&ingest.binaries, &ingest.by_stack, naming->progress);
	return NULL;
}

static struct error *not_a_profile(struct cursor file, const char *name)
{
	const char *fix = "make a profile with: bprof record -- COMMAND";

	if (!file.left)
		return error_with_fix(EINVAL, fix, "%s is empty", name);
	if (cursor_skip(&file, ELFMAG))
		return error_suggest(error_new(EINVAL, "%s is a program, not a profile", name),
				     "to profile it, run: bprof run %s", name);
	if (cursor_skip(&file, "PERFILE2"))
		return error_with_fix(EINVAL, fix, "%s is a perf.data file, not a bprof profile",
				      name);
	return error_with_fix(EINVAL, fix, "%s is not a bprof profile", name);
}

static struct error *load_bytes(struct cursor file, const char *name, struct profile *profile,
				const struct naming *naming)
{
	if (!store_recognise(file))
		return not_a_profile(file, name);
	TRY(store_read(&file, name, profile));
	return complete(file, name, profile, naming);
}

struct error *load_profile_from(int fd, const char *name, struct profile *profile,
				const struct naming *naming)
{
	AUTO(mapped_file_close) struct mapped_file mapped = { 0 };
	AUTO_BUFFER buffer piped = { 0 };
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode)) {
		TRY(mapped_file_from_fd(&mapped, fd, name));
		return load_bytes(cursor_over(mapped.bytes, mapped.size), name, profile, naming);
	}

	/* Look at the start first: a device may have no end. */
	struct error *error = file_read_all(fd, name, 0, &piped);

	if (error && error->code != EFBIG)
		return error;
	if (error_ignore(error) && store_recognise(cursor_over(piped.items, piped.count)))
		TRY(file_read_all(fd, name, MAX_PIPED_BYTES, &piped));
	return load_bytes(cursor_over(piped.items, piped.count), name, profile, naming);
}

struct error *load_profile(const char *path, struct profile *profile, const struct naming *naming)
{
	if (!strcmp(path, "-"))
		return load_profile_from(STDIN_FILENO, "standard input", profile, naming);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 && errno == ENOENT)
		return error_suggest(
			error_from_errno("cannot open %s", path),
			"check the path, or make a profile with: bprof record -- COMMAND");
	if (fd < 0)
		return error_from_errno("cannot open %s", path);
	return load_profile_from(fd, path, profile, naming);
}
