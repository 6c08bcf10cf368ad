/* The other half of chain.c built with -DLIBRARY. */
#include "spin.h"

void outer(long milliseconds);

int main(int argc, char **argv)
{
	outer(argument(argc, argv, 1, 150));
	return 0;
}
