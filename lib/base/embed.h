/* A file of the source or build tree, compiled into the program. */
#pragma once

/*
 * Declares `name` and `name_end` around the file's bytes, after which comes a NUL. The path is
 * under lib/. The Makefile must make the object depend on the file.
 *
 * Hidden, because through the GOT an AArch64 linker would give all such labels one address.
 */
#define EMBED(name, path)                                                              \
	__attribute__((visibility("hidden"))) extern const char name[], name##_end[];  \
	__asm__(".pushsection .rodata\n"                                               \
		".balign 8\n" #name ": .incbin \"" path "\"\n" #name "_end: .byte 0\n" \
		".popsection")
