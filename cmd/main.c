/*
 * Where things happen, by folder under lib/:
 *
 * record:   capture (launch, attach, loop), event (rings), probe (BPF), record (decode), task
 *           (maps), ingest and unwind (stacks), symbol and dwarf (names), store (write); beside the
 *           samples, wall, calls and heap
 * run:      record, report, and results (the folder)
 * report:   load, with store or import (read), analyze (filter, aggregate), render (print)
 * annotate: load, analyze, annotate (source and machine code)
 * export:   load, analyze, export (one file a format)
 * top:      capture, analyze, top (the screen)
 * stat:     event (names, counters), stat (runs, figures, print); list is there too
 * diff:     load, analyze (compare), gate (print)
 * gate:     gate (runs, statistics, worktrees, budgets), capture and analyze (what grew)
 * doctor:   doctor (try the machine, read the binary)
 * serve:    the other end of client (the C library): capture (marks, regions), serve, results
 */
#include "commands.h"
#include "terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
	&run_command,  &record_command, &report_command, &annotate_command,
	&top_command,  &export_command, &stat_command,	 &list_command,
	&diff_command, &gate_command,	&doctor_command, &serve_command,
};

static int exhaustion_status = STATUS_FAILURE;

static _Noreturn void out_of_memory(void)
{
	fputs("bprof: out of memory\n  fix: free some, or raise the limit (ulimit -v)\n", stderr);
	_exit(exhaustion_status);
}

/* Were one closed, a data file could take its number and receive messages. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void show_overview(FILE *out)
{
	fputs("bprof shows where a program's time goes, with whole stacks and without root.\n\n"
	      "Usage: bprof COMMAND-TO-PROFILE...\n"
	      "       bprof SUBCOMMAND [OPTIONS]\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nSee bprof SUBCOMMAND --help, or man bprof.\n", out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	return NULL;
}

int main(int argc, char **argv)
{
	memory_on_exhaustion(out_of_memory);
	fill_standard_descriptors();
	if (argc < 2) {
		show_overview(stderr);
		return STATUS_FAILURE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		show_overview(stdout);
		return 0;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("bprof " BPROF_VERSION);
		return 0;
	}

	const struct command *named = find_command(argv[1]);
	const struct command *command = named ? named : &run_command;
	int skipped = named != NULL;

	if (command == &run_command || command == &record_command || command == &stat_command)
		exhaustion_status = STATUS_RECORDER_FAILED;
	return command->run(command, argc - skipped, argv + skipped);
}
