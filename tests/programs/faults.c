/* Three functions take exactly 300, 150 and 50 page faults. */
#include "spin.h"

#include <sys/mman.h>

enum { PAGE = 4096 };

static char *volatile memory;

static inline __attribute__((always_inline)) void touch(int pages)
{
	for (; pages; pages--, memory += PAGE)
		*memory = 1;
}

NAMED void many(void)
{
	touch(300);
}

NAMED void some(void)
{
	touch(150);
}

NAMED void few(void)
{
	touch(50);
}

int main(void)
{
	memory =
		mmap(NULL, 500L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, 500L * PAGE, MADV_NOHUGEPAGE);
	many();
	some();
	few();
	return 0;
}
