#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void file_close_at(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

struct error *file_read_all(int fd, const char *name, size_t limit, buffer *out)
{
	for (;;) {
		vec_reserve(out, out->count + 4 * KIB);

		ssize_t got = read(fd, out->items + out->count, out->capacity - out->count);

		if (got == 0)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_from_errno("cannot read %s", name);
		out->count += MAX(got, 0);
		if (out->count > limit)
			return error_new(EFBIG, "%s is larger than %zu bytes", name, limit);
	}
}

struct error *file_write_all(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return error_from_errno("cannot write %s", name);
		done += MAX(wrote, 0);
	}
	return NULL;
}

int file_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool file_is_same(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

struct error *staged_file_create(struct staged_file *file, const char *path, unsigned mode)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;

	*file = (struct staged_file){ .fd = -1, .path = path };
	if (!exists && (errno != ENOENT || !*path_base(path)))
		return error_from_errno("cannot write %s", path);

	/* A name under /dev or /proc stands for an open file, and must not be replaced. */
	if (exists && (!S_ISREG(status.st_mode) || starts_with(path, "/dev/std") ||
		       starts_with(path, "/dev/fd/") || starts_with(path, "/proc/"))) {
		file->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
		return file->fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
	}
	for (unsigned attempt = 0;; attempt++) {
		AUTO_FREE char *name = string_format(
			"%.*s.bprof-%d-%u", (int)(path_base(path) - path), path, getpid(), attempt);

		file->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (file->fd >= 0) {
			file->temporary = TAKE(name);
			return NULL;
		}
		if (errno != EEXIST)
			return error_from_errno("cannot write %s", path);
	}
}

/* In a sticky folder such as /tmp, only a file's owner may rename or replace it. */
static bool may_replace(const char *path)
{
	AUTO_FREE char *folder = string_format("%.*s.", (int)(path_base(path) - path), path);
	struct stat file, around;
	uid_t self = geteuid();

	if (lstat(path, &file) < 0)
		return errno == ENOENT;
	errno = S_ISDIR(file.st_mode) ? EISDIR : EPERM;
	return !S_ISDIR(file.st_mode) &&
	       (!self || file.st_uid == self || stat(folder, &around) < 0 ||
		!(around.st_mode & S_ISVTX) || around.st_uid == self);
}

struct error *staged_file_check_backup(const struct staged_file *file, const char *backup_suffix)
{
	AUTO_FREE char *backup = string_format("%s%s", file->path, backup_suffix);

	if (!file->temporary || access(file->path, F_OK) < 0 ||
	    (may_replace(file->path) && may_replace(backup)))
		return NULL;
	return error_suggest(error_from_errno("cannot keep %s as %s", file->path, backup),
			     "move them away, or choose another file with -o");
}

struct error *staged_file_place(struct staged_file *file, const char *backup_suffix)
{
	if (!file->temporary)
		return NULL;
	if (backup_suffix) {
		AUTO_FREE char *backup = string_format("%s%s", file->path, backup_suffix);

		if (rename(file->path, backup) < 0 && errno != ENOENT)
			return error_from_errno("cannot keep %s as %s", file->path, backup);
	}
	if (rename(file->temporary, file->path) < 0)
		return error_from_errno("cannot write %s", file->path);
	free(TAKE(file->temporary));
	return NULL;
}

struct error *staged_file_close(struct staged_file *file)
{
	int fd = file->fd;

	file->fd = -1;
	return close(fd) < 0 ? error_from_errno("cannot write %s", file->path) : NULL;
}

void staged_file_free(struct staged_file *file)
{
	file_close_at(&file->fd);
	if (file->temporary)
		unlink(file->temporary);
	free(TAKE(file->temporary));
}
