#include "terminal.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 80, USUAL_WIDTH = 100 };

static void print_line(const char *lead, const char *text)
{
	AUTO_BUFFER buffer line = { 0 };

	buffer_puts(&line, lead);
	text_add_safe(&line, text);
	buffer_puts(&line, "\n");
	error_free(print_output(STDERR_FILENO, &line));
}

int fail(struct error *error, int status)
{
	print_line("bprof: ", error->message);
	if (error->fix)
		print_line("  fix: ", error->fix);
	error_free(error);
	return status;
}

void print_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	print_line("bprof: ", text);
}

struct error *print_output(int fd, const buffer *text)
{
	struct error *error = file_write_all(fd, "the output", text->items, text->count);

	if (error && error->code == EPIPE)
		error_free(TAKE(error));
	return error;
}

struct error *save_output(const char *path, unsigned mode, const buffer *bytes)
{
	AUTO(staged_file_free) struct staged_file file = STAGED_FILE_NONE;

	if (!strcmp(path, "-"))
		return print_output(STDOUT_FILENO, bytes);
	signal(SIGXFSZ, SIG_IGN);
	TRY(staged_file_create(&file, path, mode));
	TRY(file_write_all(file.fd, path, bytes->items, bytes->count));
	TRY(staged_file_close(&file));
	return staged_file_place(&file, NULL);
}

bool terminal_is_capable(int fd)
{
	const char *kind = getenv("TERM");

	return isatty(fd) && !(kind && !strcmp(kind, "dumb"));
}

bool terminal_wants_color(int fd, enum color_choice choice)
{
	const char *no_color = getenv("NO_COLOR");

	if (choice != COLOR_AUTO)
		return choice == COLOR_ALWAYS;
	return terminal_is_capable(fd) && !(no_color && *no_color);
}

size_t terminal_width(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) < 0 || !size.ws_col)
		return USUAL_WIDTH;
	return MIN(MAX(size.ws_col, NARROWEST), USUAL_WIDTH);
}
