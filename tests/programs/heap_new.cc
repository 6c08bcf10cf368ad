// Each form of new; then threads that mix allocating with dlopen and exceptions.
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <dlfcn.h>
#include <new>
#include <stdexcept>
#include <thread>
#include <vector>

namespace
{
struct alignas(256) Aligned {
	char bytes[512];
};

template <typename T> T *keep(T *block)
{
	asm volatile("" : "+r"(block)::"memory");
	return block;
}

volatile std::size_t too_much = SIZE_MAX / 4;
} // namespace

#ifdef REPLACED
// The other forms come from the library, and must still call these.
void *operator new(std::size_t size)
{
	char *block = static_cast<char *>(std::malloc(size + 16));

	return block ? block + 16 : throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
	std::free(block ? static_cast<char *>(block) - 16 : block);
}
#endif

#define SITE extern "C" __attribute__((noinline)) void

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): keep() hides where the blocks go
SITE by_new()
{
	delete keep(new std::int64_t);
	delete[] keep(new char[100]);
	delete[] keep(new (std::nothrow) char[1000]);
}

SITE by_aligned_new()
{
	Aligned *one = keep(new Aligned), *three = keep(new Aligned[3]);

	assert(reinterpret_cast<std::uintptr_t>(one) % 256 == 0);
	assert(reinterpret_cast<std::uintptr_t>(three) % 256 == 0);
	delete one;
	delete[] three;
}

SITE by_failure()
{
	try {
		delete[] keep(new char[too_much]);
		assert(false);
	} catch (const std::bad_alloc &) {
		assert(!keep(new (std::nothrow) char[too_much]));
	}
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

SITE by_thread()
{
	for (int i = 0; i < 50; i++) {
		void *library = dlopen("libresolv.so.2", RTLD_NOW);

		try {
			throw std::runtime_error(dlsym(RTLD_DEFAULT, "absent") ? "" : dlerror());
		} catch (const std::exception &) {
			by_new();
		}
		if (library)
			dlclose(library);
	}
}

int main()
{
	std::vector<std::thread> threads(4);

	by_failure();
	by_aligned_new();
	for (auto &thread : threads)
		thread = std::thread(by_thread);
	for (auto &thread : threads)
		thread.join();
}
