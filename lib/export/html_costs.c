#include "export/html_costs.h"

#include "analyze/heap_story.h"
#include "base/cursor.h"

enum { MOST_SLICES = 500, FEWEST_SLICES = 10, SAMPLES_A_SLICE = 2, MOST_LANES = 100 };

/* A cell is a slice of a lane. Rounding may add a slice, and the one without a time another. */
enum { CELLS = 1 << 16 };
_Static_assert(MOST_LANES *(MOST_SLICES + 2) <= CELLS, "too many cells");

struct timeline {
	uint64_t step;	 /* the length of a slice: a round number of nanoseconds */
	uint64_t first;	 /* slices before the first sample */
	uint32_t slices; /* one more follows them, for cost that has no time */
	id_vec lane_of_thread;
};

struct entry {
	uint64_t key; /* node * CELLS + cell */
	struct weight weight;
};

typedef VEC(struct entry) entry_vec;

/* Numbers the nodes depth first, and writes for each its site and how far it is from the last. */
static void add_tree(const struct flame_stacks *stacks, id_vec *number_of_node, buffer *numbers)
{
	const struct flame_node *nodes = stacks->nodes.items;
	size_t count = stacks->nodes.count;
	AUTO_FREE uint32_t *room = NEW_ARRAY(uint32_t, count); /* that its descendants need */
	AUTO_FREE uint32_t *depth = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint32_t *order = NEW_ARRAY(uint32_t, count);

	vec_resize(number_of_node, count);
	for (size_t node = count - 1; node > 0; node--)
		room[nodes[node].parent] += room[node] + 1;
	for (size_t node = 1; node < count; node++) {
		uint32_t parent = nodes[node].parent;

		room[parent] -= room[node] + 1;
		number_of_node->items[node] = number_of_node->items[parent] + 1 + room[parent];
		order[number_of_node->items[node]] = node;
		depth[node] = depth[parent] + 1;
	}
	buffer_varint(numbers, count);
	for (size_t i = 1; i < count; i++)
		buffer_varint(numbers, depth[order[i - 1]] + 1 - depth[order[i]]);
	for (size_t i = 1; i < count; i++)
		buffer_varint(numbers, nodes[order[i]].site);
}

static void add_sites(const struct flame_stacks *stacks, buffer *numbers)
{
	buffer_varint(numbers, stacks->sites.count);
	vec_each(site, &stacks->sites)
		buffer_varint(numbers, site->function);
	vec_each(site, &stacks->sites)
		buffer_varint(numbers, site->file);
	vec_each(site, &stacks->sites)
		buffer_varint(numbers, site->line);
	vec_each(site, &stacks->sites)
		buffer_varint(numbers, site->is_inlined);
}

/* Unseen kernel time is one derived sample, which stands for the whole run. */
static bool has_time(const struct sample *sample)
{
	return sample->thread || sample->count;
}

/* The shortest of 1, 2, 5, 10, 20... that covers the span in so many slices. */
static uint64_t round_step(uint64_t span, uint64_t slices)
{
	uint64_t step = 1;

	for (unsigned i = 0; span / step >= slices; i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	return step;
}

static void choose_slices(struct timeline *timeline, const struct profile *profile)
{
	uint64_t earliest = UINT64_MAX, latest = 0, longest = 0;
	size_t slices = profile->samples.count / SAMPLES_A_SLICE;

	vec_each(sample, &profile->samples) {
		earliest = has_time(sample) ? MIN(earliest, sample->time) : earliest;
		latest = has_time(sample) ? MAX(latest, sample->time) : latest;
		if (profile->metrics.items[sample->metric].traits & METRIC_WALL)
			longest = MAX(longest, sample->value);
	}
	if (profile_run(profile)->traits & RUN_UNTIMED || latest <= earliest)
		return;
	timeline->step =
		round_step(latest - earliest, MIN(MAX(slices, FEWEST_SLICES), MOST_SLICES));

	/* Wall time is stored in slices of its own, and finer ones would show gaps between those.
	 */
	timeline->step = MAX(timeline->step, round_step(longest - !!longest, 1));
	timeline->first = earliest / timeline->step;
	timeline->slices = latest / timeline->step - timeline->first + 1;
}

/* Costliest first, then those that only other metrics saw. */
static void rank_threads(const struct view *view, group_vec *threads)
{
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, view->profile->threads.count);

	find_groups(view, BY_THREAD, threads);
	vec_each(thread, threads)
		is_listed[thread->id] = true;
	vec_each(sample, &view->profile->samples) {
		if (!is_listed[sample->thread])
			vec_push(threads, { .id = sample->thread });
		is_listed[sample->thread] = true;
	}
}

static void add_lane(struct json *json, const struct profile *profile, uint32_t id, size_t threads)
{
	const struct thread *thread = &profile->threads.items[id];
	const struct process *process = &profile->processes.items[thread->process];
	AUTO_FREE char *others = string_format("%zu other threads", threads);

	json_open(json, NULL, '{');
	json_string(json, "name", threads > 1 ? others : group_name(profile, BY_THREAD, id));
	json_uint(json, "tid", threads > 1 ? 0 : thread->tid);
	json_string(json, "command", threads > 1 ? "" : profile_text(profile, process->command));
	json_close(json, '}');
}

static void add_lanes(struct timeline *timeline, const struct view *view, struct json *json)
{
	AUTO_VEC group_vec threads = { 0 };

	rank_threads(view, &threads);
	vec_resize(&timeline->lane_of_thread, view->profile->threads.count);
	for (size_t rank = 0; rank < threads.count; rank++) {
		uint32_t id = threads.items[rank].id;

		timeline->lane_of_thread.items[id] = MIN(rank, MOST_LANES - 1);
		if (rank < MOST_LANES)
			add_lane(json, view->profile, id,
				 rank < MOST_LANES - 1 ? 1 : threads.count - rank);
	}
}

static void add_heap_sizes(const struct timeline *timeline, const struct profile *profile,
			   struct json *json)
{
	AUTO_VEC u64_vec sizes = { 0 };

	/* A filter does not reach them. */
	if (timeline->slices && !profile->left_out.count)
		heap_sizes_between(profile, timeline->first * timeline->step,
				   (timeline->first + timeline->slices) * timeline->step,
				   MOST_SLICES, &sizes);
	json_open(json, "heapSizes", '[');
	vec_each(size, &sizes)
		json_uint(json, NULL, *size);
	json_close(json, ']');
}

/* Two runs share no clock and no threads, so a comparison has neither slices nor lanes. */
static void add_timeline(struct timeline *timeline, const struct flame_stacks *stacks,
			 struct json *json)
{
	json_open(json, "timeline", '{');
	json_open(json, "lanes", '[');
	if (!stacks->baseline) {
		add_lanes(timeline, stacks->view, json);
		choose_slices(timeline, stacks->view->profile);
	}
	json_close(json, ']');
	json_uint(json, "step", timeline->step);
	json_uint(json, "first", timeline->first);
	json_uint(json, "slices", timeline->slices);
	add_heap_sizes(timeline, stacks->view->profile, json);
	json_close(json, '}');
}

static uint32_t cell_of(const struct timeline *timeline, const struct sample *sample)
{
	if (!timeline->lane_of_thread.count)
		return 0;

	uint32_t slice = timeline->slices && has_time(sample)
				 ? sample->time / timeline->step - timeline->first
				 : timeline->slices;

	return timeline->lane_of_thread.items[sample->thread] * (timeline->slices + 1) + slice;
}

static void merge_entries(entry_vec *entries)
{
	size_t kept = 0;

	vec_sort_by_key(entries);
	vec_each(entry, entries) {
		if (kept && entries->items[kept - 1].key == entry->key)
			weight_add(&entries->items[kept - 1].weight, entry->weight);
		else
			entries->items[kept++] = *entry;
	}
	entries->count = kept;
}

/* The entries of one metric, by column. They take far less room so. */
struct columns {
	size_t count;
	uint64_t last_key;
	uint64_t period; /* what each sample is worth at least */
	buffer nodes, cells, samples, values;
};

static void columns_free(struct columns *columns)
{
	vec_free(&columns->nodes);
	vec_free(&columns->cells);
	vec_free(&columns->samples);
	vec_free(&columns->values);
}

/* Empties the entries, whose keys must lie beyond all earlier ones. */
static void move_entries(entry_vec *entries, struct columns *columns)
{
	merge_entries(entries);
	vec_each(entry, entries) {
		uint64_t last = columns->last_key, nodes = entry->key / CELLS - last / CELLS;

		buffer_varint(&columns->nodes, nodes);
		buffer_varint(&columns->cells, nodes ? entry->key % CELLS : entry->key - last);
		buffer_varint(&columns->samples, entry->weight.samples);
		buffer_varint(&columns->values, entry->weight.value);
		if (entry->weight.samples)
			columns->period =
				MIN(columns->period, entry->weight.value / entry->weight.samples);
		columns->last_key = entry->key;
	}
	columns->count += entries->count;
	entries->count = 0;
}

/* With a timer the period is all that a sample is worth, and the values take no room. */
static void add_columns(const struct columns *columns, buffer *numbers)
{
	uint64_t period = columns->period == UINT64_MAX ? 0 : columns->period;
	struct cursor samples = cursor_over(columns->samples.items, columns->samples.count);
	struct cursor values = cursor_over(columns->values.items, columns->values.count);

	buffer_varint(numbers, columns->count);
	buffer_varint(numbers, period);
	buffer_add(numbers, columns->nodes.items, columns->nodes.count);
	buffer_add(numbers, columns->cells.items, columns->cells.count);
	buffer_add(numbers, samples.at, samples.left);
	while (values.left)
		buffer_varint(numbers, cursor_varint(&values) - cursor_varint(&samples) * period);
}

struct packer {
	struct timeline timeline;
	id_vec number_of_node;
	buffer *numbers;
};

/* A counting sort of the metric's samples. By number, `ends` gets where those of a node end. */
static void sort_samples(const struct packer *packer, const struct profile *profile,
			 uint32_t metric, const uint32_t *nodes, uint32_t *ends, id_vec *sorted)
{
	const uint32_t *numbers = packer->number_of_node.items;
	const struct sample *samples = profile->samples.items;
	size_t count = packer->number_of_node.count;

	for (size_t i = 0; i < profile->samples.count; i++)
		ends[numbers[nodes[i]] + 1] += samples[i].metric == metric;
	for (size_t number = 0; number < count; number++)
		ends[number + 1] += ends[number];
	vec_resize(sorted, ends[count]);
	for (size_t i = 0; i < profile->samples.count; i++)
		if (samples[i].metric == metric)
			sorted->items[ends[numbers[nodes[i]]]++] = i;
}

static void add_table(const struct packer *packer, const struct profile *profile, uint32_t metric,
		      const id_vec *node_of_sample)
{
	enum { BATCH = 16384, LOOK_AHEAD = 16 };
	AUTO_FREE uint32_t *ends = NEW_ARRAY(uint32_t, packer->number_of_node.count + 1);
	AUTO(columns_free) struct columns columns = { .period = UINT64_MAX };
	AUTO_VEC entry_vec entries = { 0 };
	AUTO_VEC id_vec sorted = { 0 };

	sort_samples(packer, profile, metric, node_of_sample->items, ends, &sorted);
	for (size_t number = 0, at = 0; at < sorted.count; number++) {
		for (; at < ends[number]; at++) {
			const struct sample *sample = &profile->samples.items[sorted.items[at]];

			if (at + LOOK_AHEAD < sorted.count)
				__builtin_prefetch(
					&profile->samples.items[sorted.items[at + LOOK_AHEAD]]
						 .count);
			vec_push(&entries, { number * CELLS + cell_of(&packer->timeline, sample),
					     sample_weight(sample) });
		}
		if (entries.count >= BATCH || at == sorted.count)
			move_entries(&entries, &columns);
	}
	add_columns(&columns, packer->numbers);
}

void html_add_costs(const struct flame_stacks *stacks, const id_vec *metrics, struct json *json,
		    buffer *numbers)
{
	struct packer packer = { .numbers = numbers };

	add_timeline(&packer.timeline, stacks, json);
	add_sites(stacks, numbers);
	add_tree(stacks, &packer.number_of_node, numbers);
	vec_each(metric, metrics)
		add_table(&packer, stacks->view->profile, *metric, &stacks->node_of_sample);
	if (stacks->baseline)
		add_table(&packer, stacks->baseline->profile, stacks->baseline->metric,
			  &stacks->node_of_baseline_sample);
	vec_free(&packer.timeline.lane_of_thread);
	vec_free(&packer.number_of_node);
}
