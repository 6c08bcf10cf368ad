/* Memory that another process has handed over as a memfd. */
#pragma once

#include "base/compiler.h"

/*
 * Map it for reading and writing. NULL unless it has this size and is sealed against shrinking,
 * by which its owner could end us with SIGBUS.
 */
void *shared_memory_map(int fd, size_t size);
