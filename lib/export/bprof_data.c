/* The profile as it is now, named, filtered or merged, in bprof's own format. */
#include "export/export.h"

#include "store/writer.h"

void bprof_data_write(const struct view *view, const struct export_options *options, buffer *out)
{
	struct profile copy = *view->profile;
	struct run run = *profile_run(&copy);
	AUTO_VEC VEC(struct metric) metrics = { 0 };

	(void)options;

	/* Loading has unwound the stacks and estimated the kernel's time: not a second time. */
	run.traits = (run.traits & ~RUN_RAW) | RUN_FINISHED;
	vec_each(metric, &copy.metrics) {
		vec_push(&metrics, *metric);
		vec_last(&metrics)->traits &= ~METRIC_KERNEL_HIDDEN;
	}
	copy.runs.items = &run;
	copy.metrics.items = metrics.items;
	store_encode(&copy, out);
}
