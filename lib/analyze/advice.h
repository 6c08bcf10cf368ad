/* Warnings that follow from the samples: problems of the build, and of the measurement. */
#pragma once

#include "analyze/quality.h"

/* Adds to the warnings of `profile`, which is the view's. */
void give_advice(const struct view *view, const struct quality *quality, struct profile *profile);
