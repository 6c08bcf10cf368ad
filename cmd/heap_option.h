/* --heap[=BYTES] and --native-heap[=BYTES] */
#pragma once

#include "options.h"

option_parser option_heap, option_native_heap; /* source_vec */
