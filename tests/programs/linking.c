/* Code that compilers and linkers split, clone, fold and discard. */
#include "spin.h"

#include <stdio.h>

#define TEN(x) x x x x x x x x x x

static volatile long sink;

/* Far larger than the address of the first live function, and on lines of its own. */
void never_called(void)
{
	TEN(TEN(TEN(sink = sink * 3 + 1; sink ^= sink >> 3;)))
}

NAMED void twin_a(long steps)
{
	count_to(steps);
}

NAMED void twin_b(long steps)
{
	count_to(steps);
}

static NAMED __attribute__((cold)) void rarely(void)
{
	sink++;
}

NAMED void has_cold_part(long milliseconds)
{
	if (milliseconds > 1) {
		rarely();
		spin(milliseconds);
		puts("");
	}
	sink++;
}

struct settings {
	long unused[4];
	long milliseconds;
};

static NAMED void is_cloned(const struct settings *settings, int constant)
{
	spin(settings->milliseconds + constant);
}

int main(int argc, char **argv)
{
	struct settings settings = { .milliseconds = argument(argc, argv, 1, 80) };

	has_cold_part(settings.milliseconds);
	is_cloned(&settings, 1);
	for (long end = thread_microseconds() + 1000 * settings.milliseconds;
	     thread_microseconds() < end;) {
		twin_a(settings.milliseconds * 1000);
		twin_b(settings.milliseconds * 1000);
	}
	return 0;
}
