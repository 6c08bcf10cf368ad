#include "base/error.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

struct error *error_with_fix(int code, const char *fix, const char *format, ...)
{
	struct error *error = NEW(struct error);
	va_list arguments;

	va_start(arguments, format);
	error->code = code;
	error->message = string_vformat(format, arguments);
	error->fix = fix ? string_copy(fix) : NULL;
	va_end(arguments);
	return error;
}

static const char *usual_fix(int code)
{
	switch (code) {
	case ENOENT:
	case ENOTDIR:
		return "check the path";
	case EISDIR:
		return "name a file, not a folder";
	case EACCES:
	case EPERM:
		return "check the permissions of the file and its folder";
	case EROFS:
		return "choose a place on a writable file system";
	case ENOSPC:
	case EDQUOT:
		return "free some space, or write to another disk";
	case EFBIG:
		return "raise the file size limit (ulimit -f)";
	case EMFILE:
		return "raise the limit on open files (ulimit -n)";
	default:
		return NULL;
	}
}

struct error *error_from_errno(const char *format, ...)
{
	int code = errno;
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *what = string_vformat(format, arguments);
	va_end(arguments);
	return error_with_fix(code, usual_fix(code), "%s: %s", what, strerror(code));
}

struct error *error_suggest(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	free(error->fix);
	error->fix = string_vformat(format, arguments);
	va_end(arguments);
	return error;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->fix);
	free(error);
}

bool error_ignore(struct error *error)
{
	bool failed = error != NULL;

	error_free(error);
	return failed;
}
