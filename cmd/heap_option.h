/* --heap[=BYTES] */
#pragma once

#include "options.h"

option_parser option_heap; /* source_vec */
