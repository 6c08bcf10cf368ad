#include "base/scratch.h"

#include "base/memory.h"

#include <ftw.h>
#include <stdio.h>

enum { OPEN_FOLDERS = 16 };

struct error *scratch_create(struct scratch *scratch)
{
	const char *wanted = getenv("TMPDIR"), *parent = wanted && *wanted ? wanted : "/tmp";
	AUTO_FREE char *real = realpath(parent, NULL);
	AUTO_FREE char *path = real ? string_format("%s/bprof-XXXXXX", real) : NULL;

	if (!path || !mkdtemp(path))
		return error_suggest(error_from_errno("cannot make a folder in %s", parent),
				     "set TMPDIR to a folder that you can write to");
	scratch->path = TAKE(path);
	return NULL;
}

/* Go, for one, leaves folders that cannot be written to. */
static int unlock_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)place;
	if (kind == FTW_D && !(status->st_mode & S_IWUSR))
		chmod(path, S_IRWXU);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	remove(path);
	return 0;
}

void scratch_remove(struct scratch *scratch)
{
	if (!scratch->path)
		return;
	nftw(scratch->path, unlock_entry, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
	nftw(scratch->path, remove_entry, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT | FTW_DEPTH);
	free(TAKE(scratch->path));
}
