/*
 * Runs a command, and writes to a file: its CPU seconds, the CPU seconds that this program's parent
 * (the profiler) spent meanwhile, and the monotonic time of its exit. Usage: timed FILE COMMAND...
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	clockid_t parent;
	int status;

	if (argc < 3 || clock_getcpuclockid(getppid(), &parent))
		return 2;

	double before = read_clock(parent);

	if (fork() == 0) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	if (wait3(&status, 0, &usage) < 0 || status)
		return 1;

	double spent = read_clock(parent) - before;
	FILE *out = fopen(argv[1], "w");

	return !out ||
	       fprintf(out, "%f %f %f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), spent,
		       read_clock(CLOCK_MONOTONIC)) < 0 ||
	       fclose(out);
}
