/*
 * A unit with much debug information and no exported name, so that a program can be linked from
 * thousands of copies of it. With -DMAIN: `PROGRAM UNITS MILLISECONDS` runs so many of them, evenly
 * spread over the file, for so long in all.
 */
typedef unsigned entry(unsigned);

#ifdef MAIN
#include <stdlib.h>
#include <time.h>

extern entry *const __start_units[], *const __stop_units[]; /* NOLINT: the linker's names */

int main(int argc, char **argv)
{
	long units = argc == 3 ? strtol(argv[1], NULL, 10) : 1, all = __stop_units - __start_units;
	long milliseconds = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	volatile unsigned value = 1;

	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		for (long i = 0; i < units; i++)
			for (int repeat = 0; repeat < 10; repeat++)
				value = __start_units[(2 * i + 1) * all / (2 * units)](value);
	return 0;
}
#else
#define INLINE static inline __attribute__((always_inline))

INLINE unsigned mix(unsigned value, unsigned salt)
{
	unsigned shifted = value >> 7;

	return (value ^ shifted) * salt;
}

INLINE unsigned twice(unsigned value, unsigned salt)
{
	return mix(mix(value, salt), salt + 2);
}

INLINE unsigned four_times(unsigned value, unsigned salt)
{
	return twice(twice(value, salt), salt + 4);
}

#define TEN(each, n)                                                                            \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) \
		each(n##8) each(n##9)
#define FIFTY(each, n) \
	TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4)
#ifndef ALL
#define ALL(each) FIFTY(each, 1) FIFTY(each, 2) FIFTY(each, 3)
#endif

#define DEFINE(n)                                                         \
	static __attribute__((noinline)) unsigned step##n(unsigned value) \
	{                                                                 \
		return four_times(four_times(value, 2 * (n) + 1), 3);     \
	}
#define CALL(n) value = step##n(value);

ALL(DEFINE)

static unsigned run_unit(unsigned value)
{
	ALL(CALL)
	return value;
}

static __attribute__((used, section("units"))) entry *const listed = run_unit;
#endif
