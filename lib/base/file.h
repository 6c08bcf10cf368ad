/* Whole-file reads and writes. `name` is what an error calls the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

void file_close_at(int *fd);
#define AUTO_CLOSE AUTO(file_close_at)

/* Append what is left of the file, failing beyond `limit` bytes. */
MUST_CHECK struct error *file_read_all(int fd, const char *name, size_t limit, buffer *out);
MUST_CHECK struct error *file_write_all(int fd, const char *name, const void *bytes, size_t size);

/*
 * Open a path that came from a binary or a profile, and so might name a device or a pipe.
 * Returns -1 with errno set unless it is a regular file.
 */
int file_open_regular(const char *path);

/* Whether both paths lead to one existing file. */
bool file_is_same(const char *path, const char *other);

/*
 * A file that is written under a temporary name and takes its own only when told to, so that a
 * failure leaves the earlier file alone. Devices and pipes are written directly.
 */
struct staged_file {
	int fd;
	const char *path; /* borrowed */
	char *temporary;  /* NULL once in place, and when written directly */
};
#define STAGED_FILE_NONE ((struct staged_file){ .fd = -1 })

MUST_CHECK struct error *staged_file_create(struct staged_file *file, const char *path,
					    unsigned mode);

/* Find out ahead of time what would plainly stop staged_file_place from keeping a backup. */
MUST_CHECK struct error *staged_file_check_backup(const struct staged_file *file,
						  const char *backup_suffix);

/* Take the real name. With a suffix, an earlier file is kept under its name plus that suffix. */
MUST_CHECK struct error *staged_file_place(struct staged_file *file, const char *backup_suffix);

/* Some file systems report a failed write only here. */
MUST_CHECK struct error *staged_file_close(struct staged_file *file);

/* Close, and remove the file if it never took its name. */
void staged_file_free(struct staged_file *file);
