/* main calls outer calls inner, which spins for the given milliseconds. */
#include "spin.h"

#ifndef INNER
#define INNER inner
#endif

static NAMED void INNER(long milliseconds)
{
	spin(milliseconds);
}

NAMED void outer(long milliseconds)
{
	INNER(milliseconds);
	NO_TAIL_CALL();
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
	outer(argument(argc, argv, 1, 150));
	return (int)argument(argc, argv, 2, 0);
}
#endif
