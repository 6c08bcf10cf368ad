/* A WebAssembly module whose names the linker has demangled. */
#include <new>

namespace shapes
{

struct alignas(64) Wide {
	char bytes[192];
};

template <typename T> __attribute__((noinline)) T *make(int count)
{
	T *volatile made = new T[count];
	return made;
}

} // namespace shapes

#ifdef __wasm__
__attribute__((export_name("everything")))
#endif
int everything(int count)
{
	delete[] shapes::make<int>(count);
	return shapes::make<shapes::Wide>(2) != nullptr; // NOLINT(*NewDeleteLeaks)
}
