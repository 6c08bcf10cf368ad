// Exceptions through counted functions.
#include <cstdio>

namespace app
{
static int destroyed;

struct guard {
	__attribute__((noinline)) ~guard()
	{
		destroyed++;
	}
};

__attribute__((noinline)) void fail(int value)
{
	throw value;
}

__attribute__((noinline)) void pass_on(int value)
{
	guard local;

	try {
		fail(value);
	} catch (...) {
		throw;
	}
}
} // namespace app

int main()
{
	int sum = 0;

	for (int i = 0; i < 100; i++) {
		try {
			app::pass_on(i);
		} catch (int value) {
			sum += value;
		}
	}
	std::printf("%d %d\n", sum, app::destroyed);
}
