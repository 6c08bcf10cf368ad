// Time in the standard library, in a lambda, and in a function that has no linkage name.
#include "spin.h"

#include <algorithm>
#include <map>
#include <vector>

namespace shop
{
namespace
{
inline __attribute__((always_inline)) unsigned scramble(unsigned x)
{
	for (int i = 0; i < 20; i++)
		x = (x ^ x >> 15) * 0x2c1b3c6d;
	return x;
}
} // namespace

template <typename T> struct Ledger {
	std::vector<T> entries;
	std::map<T, int> counts;

	NAMED void balance(unsigned seed)
	{
		entries.clear();
		for (unsigned i = 0; i < 3000; i++)
			entries.push_back(scramble(seed + i));
		std::sort(entries.begin(), entries.end(),
			  [](T a, T b) { return a % 1021 < b % 1021; });
		counts[entries[0] % 64]++;
	}
};
} // namespace shop

int main(int argc, char **argv)
{
	shop::Ledger<unsigned> ledger;
	long end = thread_microseconds() + 1000 * argument(argc, argv, 1, 150);

	for (unsigned seed = 0; thread_microseconds() < end; seed++)
		ledger.balance(seed * 3000);
	return 0;
}
