#include "analyze/groups.h"

uint32_t group_of(const struct profile *profile, const struct sample *sample,
		  enum grouping grouping)
{
	switch (grouping) {
	case BY_THREAD:
		return sample->thread;
	case BY_PROCESS:
		return profile->threads.items[sample->thread].process;
	case BY_MODULE:
		return profile->frames.items[profile->stacks.items[sample->stack].frame].module;
	default:
		return 0;
	}
}

static int costlier_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->weight.value, a->weight.value) ?: COMPARE(a->id, b->id);
}

void find_groups(const struct view *view, enum grouping grouping, group_vec *groups)
{
	AUTO_VEC weight_vec weights = { 0 };

	vec_each(sample, &view->profile->samples) {
		if (!view_includes(view, sample))
			continue;

		uint32_t id = group_of(view->profile, sample, grouping);

		if (id >= weights.count)
			vec_resize(&weights, id + 1);
		weight_add(&weights.items[id], sample_weight(sample));
	}
	vec_each(weight, &weights)
		if (!weight_is_zero(*weight))
			vec_push(groups, { *weight, weight - weights.items });
	vec_sort(groups, costlier_first);
}

const char *group_name(const struct profile *profile, enum grouping grouping, uint32_t id)
{
	if (!id)
		return grouping == BY_MODULE ? "[unknown]" : "[unseen kernel time]";
	if (grouping == BY_MODULE)
		return profile_module_name(profile, id);

	uint32_t name = grouping == BY_THREAD ? profile->threads.items[id].name
					      : profile->processes.items[id].name;

	return name ? profile_text(profile, name) : "[unknown]";
}
