// Two lambdas that gcc inlines, and gives neither a symbol nor a place of declaration.
#include "spin.h"

int main()
{
	auto first = [] { spin(60); };
	auto second = [] { spin(120); };

	first();
	second();
	return 0;
}
