// Allocates all the time. "index" builds maps of strings; "bare" only calls malloc and free.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#ifdef COUNTING
// Then it ends by printing how many bytes it asked for. libstdc++'s new calls this too.
static std::size_t asked;

extern "C" void *next_malloc(std::size_t size) __asm__("__libc_malloc");

extern "C" void *malloc(std::size_t size) noexcept
{
	asked += size;
	return next_malloc(size);
}
#endif

namespace
{
unsigned next_random()
{
	static unsigned long state = 1;

	return (state = state * 6364136223846793005 + 1442695040888963407) >> 33;
}

std::size_t build_index()
{
	std::map<std::string, std::vector<std::string>> index;

	for (int i = 0; i < 2000; i++) {
		std::string key =
			"a rather long key, number " + std::to_string(next_random() % 500);

		index[key].push_back(key + std::string(next_random() % 100, 'x'));
	}
	return index.size();
}

void replace_blocks()
{
	static void *blocks[1024];

	for (int i = 0; i < 20000; i++) {
		void *&block = blocks[next_random() % 1024];

		std::free(block);
		block = std::malloc(16 + next_random() % 128);
	}
}
} // namespace

int main(int, char **argv)
{
	std::size_t keys = 0;

	for (long round = std::strtol(argv[2], nullptr, 10); round > 0; round--) {
		if (!std::strcmp(argv[1], "bare"))
			replace_blocks();
		else
			keys += build_index();
	}
	std::printf("%zu\n", keys);
#ifdef COUNTING
	std::printf("%zu\n", asked);
#endif
}
