/* Node aborts if it cannot create its perf map, and a JVM complains on standard output. */
#pragma once

#include "base/compiler.h"

/*
 * Whether the next processes will be able to. Where another user has left a map under one of their
 * numbers, this uses those numbers up.
 */
bool make_way_for_maps(void);
