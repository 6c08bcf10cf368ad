#include "event/event.h"

#include "base/buffer.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct generic_event {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", "", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES) },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "cpu-clock", "", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", "", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS) },
};

static const struct generic_event *find_generic(const char *name)
{
	for (size_t i = 0; *name && i < COUNT_OF(generic_events); i++)
		if (!strcasecmp(name, generic_events[i].name) ||
		    !strcasecmp(name, generic_events[i].alias))
			return &generic_events[i];
	return NULL;
}

static struct error *unknown_event(const char *name)
{
	AUTO_BUFFER buffer fix = { 0 };

	for (size_t i = 0; i < COUNT_OF(generic_events); i++)
		buffer_printf(&fix, "%s %s", i ? "," : "choose from", generic_events[i].name);
	return error_with_fix(EINVAL, buffer_string(&fix), "there is no event named '%s'", name);
}

static struct error *apply_modifiers(struct event *event, const char *modifiers)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');

	for (const char *letter = modifiers; *letter; letter++)
		event->precision += *letter == 'p';
	if (modifiers[strspn(modifiers, "ukp")] || event->precision > 3)
		return error_with_fix(EINVAL,
				      "use u (user), k (kernel) and up to three p (precise)",
				      "'%s' is not a valid event modifier", modifiers);
	event->scope_chosen = user || kernel;
	event->exclude_user = kernel && !user;
	event->exclude_kernel = user && !kernel;
	event->exclude_hypervisor = event->scope_chosen;
	return NULL;
}

static struct error *parse_one(char *text, struct event *event)
{
	*event = (struct event){ 0 };
	snprintf(event->name, sizeof(event->name), "%s", text);

	const char *name = strsep(&text, ":");
	const struct generic_event *generic = find_generic(name);

	if (!generic)
		return unknown_event(name);
	event->type = generic->type;
	event->config = generic->config;
	return text ? apply_modifiers(event, text) : NULL;
}

struct error *event_parse(const char *list, event_vec *events)
{
	AUTO_FREE char *copy = string_copy(list);
	struct event event;

	for (char *rest = copy; rest;) {
		TRY(parse_one(strsep(&rest, ","), &event));
		vec_each(earlier, events)
			if (!strcmp(earlier->name, event.name))
				return error_with_fix(EINVAL, "name each event once",
						      "the event %s is given twice", event.name);
		vec_push(events, event);
	}
	return NULL;
}

struct event event_named(const char *name)
{
	const struct generic_event *generic = find_generic(name);
	struct event event = { 0 };

	assert(generic);
	event.type = generic->type;
	event.config = generic->config;
	snprintf(event.name, sizeof(event.name), "%s", name);
	return event;
}
