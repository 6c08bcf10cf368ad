#include "analyze/hot_spots.h"

#include "analyze/origin.h"
#include "base/map.h"

#include <string.h>

enum file_kind { FILE_UNSEEN, FILE_OWN, FILE_STANDARD };

/* The innermost location of the frame that is not in the standard library, or NULL. */
static const struct location *own_location(const struct view *view, uint32_t frame, uint8_t *kinds)
{
	const struct location *location = view_location(view, frame);

	for (; location; location = view_outer(view, location)) {
		uint8_t *kind = &kinds[location->file];

		if (*kind == FILE_UNSEEN)
			*kind = is_standard_file(profile_text(view->profile, location->file))
					? FILE_STANDARD
					: FILE_OWN;
		if (*kind == FILE_OWN && location->file)
			break;
	}
	return location;
}

static int costlier_first(const void *left, const void *right, void *profile)
{
	const struct hot_spot *a = left, *b = right;

	return COMPARE(b->self.value, a->self.value) ?:
	       strcmp(profile_text(profile, a->location->file), profile_text(profile, b->location->file)) ?:
	       COMPARE(a->location->line, b->location->line);
}

static void charge(spot_vec *spots, struct map *numbers, const struct location *location,
		   struct weight weight)
{
	uint64_t key = key_of_pair(location->file, location->line);

	if (!map_get(numbers, key)) {
		vec_push(spots, { .location = location });
		map_set(numbers, key, spots->count);
	}
	weight_add(&spots->items[map_get(numbers, key) - 1].self, weight);
}

void find_hot_spots(const struct view *view, spot_vec *spots)
{
	const struct profile *profile = view->profile;
	AUTO_FREE uint8_t *kinds = NEW_ARRAY(uint8_t, profile->strings.spans.count);
	AUTO_FREE const struct location **own =
		NEW_ARRAY(const struct location *, profile->stacks.count);
	AUTO_FREE bool *is_system = find_system_modules(profile);
	AUTO(map_free) struct map numbers = { 0 };

	for (size_t id = 1; id < profile->stacks.count; id++) {
		struct stack stack = profile->stacks.items[id];
		const struct location *leaf = view_location(view, stack.frame);
		bool in_system = is_system[profile->frames.items[stack.frame].module];

		own[id] = in_system ? NULL : own_location(view, stack.frame, kinds);
		if (!own[id] && (in_system || leaf->file))
			own[id] = own[stack.parent];
		if (!weight_is_zero(view->by_stack.items[id]) && (own[id] || leaf->file))
			charge(spots, &numbers, own[id] ? own[id] : leaf, view->by_stack.items[id]);
	}
	vec_each(line, &profile->source_lines) {
		uint64_t number = map_get(&numbers, key_of_pair(line->file, line->line));

		if (number)
			spots->items[number - 1].text = line->text;
	}
	vec_sort_with(spots, costlier_first, (void *)profile);
}
