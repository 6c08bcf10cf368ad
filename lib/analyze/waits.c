#include "analyze/waits.h"

#include "analyze/origin.h"
#include "base/map.h"
#include "base/text.h"

/* An idle thread is blocked for all but a hundredth of its time, and mostly at one place. */
enum { IDLE_PERCENT = 99, ONE_PLACE_PERCENT = 90 };

static const struct {
	const char *word;
	const char *meaning;
} reasons[] = {
	[MARK_WAIT_SLEEP] = { "sleep", "asleep, until a time or a signal" },
	[MARK_WAIT_LOCK] = { "lock", "waiting for a lock, a condition or a thread" },
	[MARK_WAIT_IO] = { "io", "waiting for I/O: a file, pipe, socket or page" },
	[MARK_WAIT_CHILD] = { "child", "waiting for a child process" },
	[MARK_WAIT_CPU] = { "cpu", "ready, and waiting for a CPU" },
	[MARK_WAIT_OTHER] = { "other", "stopped, or waiting for something else" },
	[MARK_WAIT_UNKNOWN] = { "unknown", "waiting, but not seen for what" },
};

const char *wait_reason_word(enum frame_mark reason)
{
	return reasons[reason].word;
}

const char *wait_reason_meaning(enum frame_mark reason)
{
	return reasons[reason].meaning;
}

static enum frame_mark mark_of(const struct profile *profile, uint32_t stack)
{
	return profile->frames.items[profile->stacks.items[stack].frame].mark;
}

/* How much a function tells the user of where a wait is. */
enum interest { INTEREST_NONE, INTEREST_SYSTEM, INTEREST_LIBRARY, INTEREST_OWN };

struct stack_facts {
	uint32_t location; /* as in struct wait_place */
	enum interest interest;
	bool contends; /* for a lock that another thread holds */
};

static bool takes_lock(const char *name)
{
	static const char *const parts[] = { "mutex_lock",     "mutex_timedlock", "mutex_clocklock",
					     "pthread_rwlock", "lll_lock_wait",	  "_contended",
					     "RawMutex",       "RawRwLock",	  NULL };

	return contains_any(name, parts);
}

static enum interest interest_of(const struct profile *profile, const struct function *function)
{
	static const char *const c_libraries[] = { "libc.", "libc-", "libpthread", "ld-", NULL };

	if (is_own_function(profile, function))
		return INTEREST_OWN;
	if ((function->traits & FUNCTION_UNNAMED) || !function->module ||
	    profile->modules.items[function->module].kind != MODULE_FILE ||
	    starts_with_any(profile_module_name(profile, function->module), c_libraries) ||
	    is_runtime_function(profile, function))
		return INTEREST_SYSTEM;
	return INTEREST_LIBRARY;
}

static struct stack_facts join_facts(struct stack_facts inner, struct stack_facts outer)
{
	struct stack_facts facts = inner.interest >= outer.interest ? inner : outer;

	facts.contends = inner.contends || outer.contends;
	return facts;
}

static struct stack_facts facts_of_frame(const struct view *view, uint32_t frame)
{
	const struct profile *profile = view->profile;
	struct stack_facts facts = { 0 };

	for (const struct location *location = view_location(view, frame); location;
	     location = view_outer(view, location)) {
		const struct function *function = view_function(view, location);
		struct stack_facts outer = { location - profile->locations.items,
					     interest_of(profile, function),
					     takes_lock(profile_text(profile, function->name)) };

		facts = join_facts(facts, outer);
	}
	return facts;
}

/* By stack; to be freed. */
static struct stack_facts *gather_facts(const struct view *view)
{
	const struct profile *profile = view->profile;
	AUTO_FREE struct stack_facts *of_frame =
		NEW_ARRAY(struct stack_facts, profile->frames.count);
	struct stack_facts *facts = NEW_ARRAY(struct stack_facts, profile->stacks.count);

	for (size_t id = 1; id < profile->frames.count; id++)
		if (!profile->frames.items[id].mark)
			of_frame[id] = facts_of_frame(view, id);
	for (size_t id = 1; id < profile->stacks.count; id++)
		facts[id] = join_facts(of_frame[profile->stacks.items[id].frame],
				       facts[profile->stacks.items[id].parent]);
	return facts;
}

static int longest_first(const void *left, const void *right)
{
	const struct wait_place *a = left, *b = right;

	return COMPARE(b->value, a->value) ?:
	       COMPARE(a->location, b->location) ?: COMPARE(a->reason, b->reason);
}

void find_waits(const struct view *view, struct waits *waits)
{
	const struct profile *profile = view->profile;
	AUTO_FREE struct stack_facts *facts = gather_facts(view);
	AUTO(map_free) struct map places = { 0 };

	*waits = (struct waits){ 0 };
	for (size_t id = 1; id < profile->stacks.count; id++) {
		uint64_t value = view->by_stack.items[id].value;
		enum frame_mark mark = mark_of(profile, id);
		enum frame_mark outer = mark_of(profile, profile->stacks.items[id].parent);

		if (!value || !mark_is_wait(mark)) {
			*(mark == MARK_LOST ? &waits->lost : &waits->running) += value;
			continue;
		}
		waits->by_reason[mark] += value;
		waits->estimated += outer == MARK_ESTIMATED ? value : 0;
		waits->unplaced += outer == MARK_NO_STACK ? value : 0;
		map_add(&places, key_of_pair(mark, facts[id].location), value);
	}
	map_each(place, &places)
		vec_push(&waits->places, { place->value, place->key >> 32, (uint32_t)place->key });
	vec_sort(&waits->places, longest_first);
}

void waits_free(struct waits *waits)
{
	vec_free(&waits->places);
}

/* Waiting for a CPU is in none of these: it is a sign of neither work nor its lack. */
struct thread_times {
	uint64_t total;
	uint64_t blocked;  /* but not by contention */
	uint64_t longest;  /* at one place, */
	uint32_t location; /* which is this */
};

static void sum_thread_times(const struct view *view, struct thread_times *of)
{
	AUTO_FREE struct stack_facts *facts = gather_facts(view);
	AUTO(map_free) struct map places = { 0 };

	vec_each(sample, &view->profile->samples) {
		enum frame_mark mark = mark_of(view->profile, sample->stack);

		if (!view_includes(view, sample) || !sample->value || mark == MARK_WAIT_CPU)
			continue;
		of[sample->thread].total += sample->value;
		if (!mark_is_wait(mark) || facts[sample->stack].contends)
			continue;
		of[sample->thread].blocked += sample->value;
		map_add(&places, key_of_pair(sample->thread, facts[sample->stack].location),
			sample->value);
	}
	map_each(place, &places) {
		struct thread_times *times = &of[place->key >> 32];

		if (place->value > times->longest) {
			times->longest = place->value;
			times->location = (uint32_t)place->key;
		}
	}
}

static bool seems_idle(const struct profile *profile, uint32_t id, struct thread_times times)
{
	const struct thread *thread = &profile->threads.items[id];
	bool is_main = thread->tid == profile->processes.items[thread->process].pid;

	return times.total && (!is_main || (profile_run(profile)->traits & RUN_SYSTEM_WIDE)) &&
	       times.blocked >= times.total / 100 * IDLE_PERCENT &&
	       times.longest >= times.total / 100 * ONE_PLACE_PERCENT;
}

static void split_view(const struct view *view, struct idlers *idlers)
{
	const struct profile *profile = view->profile;
	AUTO_FREE bool *is_idler = NEW_ARRAY(bool, profile->threads.count);

	idlers->view = (struct view){ profile, view->options, view->metric,
				      .unfiltered = view->unfiltered };
	idlers->rest = idlers->view;
	vec_resize(&idlers->view.by_stack, profile->stacks.count);
	vec_resize(&idlers->rest.by_stack, profile->stacks.count);
	vec_each(thread, &idlers->threads)
		is_idler[*thread] = true;
	vec_each(sample, &profile->samples) {
		struct view *part = is_idler[sample->thread] ? &idlers->view : &idlers->rest;

		if (!view_includes(view, sample))
			continue;
		weight_add(&part->by_stack.items[sample->stack], sample_weight(sample));
		weight_add(&part->total, sample_weight(sample));
	}
}

void find_idlers(const struct view *view, struct idlers *idlers)
{
	const struct profile *profile = view->profile;
	AUTO_FREE struct thread_times *of = NEW_ARRAY(struct thread_times, profile->threads.count);
	AUTO(map_free) struct map company = { 0 };
	size_t others = 0;

	*idlers = (struct idlers){ 0 };
	sum_thread_times(view, of);
	for (uint32_t id = 1; id < profile->threads.count; id++)
		if (seems_idle(profile, id, of[id]))
			map_add(&company, of[id].location, 1);
	for (uint32_t id = 1; id < profile->threads.count; id++) {
		if (seems_idle(profile, id, of[id]) && map_get(&company, of[id].location) > 1)
			vec_push(&idlers->threads, id);
		else
			others += of[id].total > 0;
	}
	if (!idlers->threads.count || !others)
		idlers->threads.count = 0;
	else
		split_view(view, idlers);
}

void idlers_free(struct idlers *idlers)
{
	vec_free(&idlers->threads);
	view_free(&idlers->view);
	view_free(&idlers->rest);
}
