/*
 * The Firefox Profiler's "processed" format. It upgrades old versions as it loads them; 60 is the
 * first in which threads share their tables. Each metric of each thread is a track, and regions are
 * markers. Tables are stored by column, and count from 0 where those of flame_stacks have a root.
 */
#include "export/flame_stacks.h"
#include "export/tracks.h"

#include "base/json.h"
#include "base/map.h"

#include <string.h>

enum { GECKO_VERSION = 24, PROCESSED_VERSION = 60, LIBRARY_RESOURCE = 1, INTERVAL_MARKER = 1 };

static const struct {
	const char *name, *color;
} categories[ORIGIN_COUNT] = {
	[ORIGIN_OTHER] = { "Other", "grey" },	  [ORIGIN_PROGRAM] = { "Program", "yellow" },
	[ORIGIN_LIBRARY] = { "Library", "blue" }, [ORIGIN_KERNEL] = { "Kernel", "orange" },
	[ORIGIN_JIT] = { "JIT", "green" },
};

struct call_frame {
	uint32_t site;
	uint32_t symbol; /* the function that holds the machine code */
	uint32_t inline_depth;
};

struct marker {
	uint64_t start;
	uint64_t end;
	const struct moment *last;
	uint32_t region;
};

typedef VEC(struct marker) marker_vec;

struct scribe {
	struct json json;
	const struct view *view;
	const struct profile *profile;
	enum weighing weighing;
	uint64_t interval; /* between samples, in nanoseconds */
	struct flame_stacks stacks;
	struct strings strings;
	TABLE(uint32_t) sources; /* the profile's strings */
	TABLE(struct call_frame) frames;
};

/* An array with the value of `add`, a statement, for each `row` from `first` up to `end`. */
#define COLUMN(json, key, first, end, add)                     \
	do {                                                   \
		json_open((json), (key), '[');                 \
		for (size_t row = (first); row < (end); row++) \
			add;                                   \
		json_close((json), ']');                       \
	} while (0)

/* `value` is JSON already. */
static void fill_column(struct json *json, const char *key, size_t rows, const char *value)
{
	json_open(json, key, '[');
	for (size_t row = 0; row < rows; row++) {
		buffer_puts(json->out, row ? "," : "");
		buffer_puts(json->out, value);
	}
	json_close(json, ']');
}

static void add_optional(struct json *json, bool exists, uint64_t value)
{
	if (exists)
		json_uint(json, NULL, value);
	else
		json_null(json, NULL);
}

static void add_string(struct scribe *scribe, const char *text)
{
	json_uint(&scribe->json, NULL, strings_intern(&scribe->strings, text, strlen(text)));
}

/* Finer times than microseconds would only swell the file. */
static uint64_t coarse(uint64_t time)
{
	return time - time % 1000;
}

static void write_meta(struct scribe *scribe)
{
	const struct run *run = profile_run(scribe->profile);
	struct json *json = &scribe->json;

	json_open(json, "meta", '{');
	json_uint(json, "version", GECKO_VERSION);
	json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product",
		    run->command ? profile_text(scribe->profile, run->command) : "bprof");
	json_string(json, "importedFrom", "bprof " BPROF_VERSION);
	json_uint(json, "startTime", run->date / MILLISECOND);
	json_millionths(json, "interval", scribe->interval);
	json_uint(json, "processType", 0);
	json_uint(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_bool(json, "keepProfileThreadOrder", true);
	json_open(json, "sampleUnits", '{');
	json_string(json, "time", "ms");
	json_string(json, "eventDelay", "ms");
	json_string(json, "threadCPUDelta",
		    view_metric(scribe->view)->unit == UNIT_NANOSECONDS ? "\u00b5s"
									: "variable CPU cycles");
	json_close(json, '}');
	fill_column(json, "markerSchema", 0, NULL);
	json_open(json, "categories", '[');
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		json_open(json, NULL, '{');
		json_string(json, "name", categories[i].name);
		json_string(json, "color", categories[i].color);
		fill_column(json, "subcategories", 1, "\"Other\"");
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void write_library(struct scribe *scribe, uint32_t id)
{
	const struct profile *profile = scribe->profile;
	const struct module *module = &profile->modules.items[id];
	struct json *json = &scribe->json;

	json_open(json, NULL, '{');
	json_string(json, "name", group_name(profile, BY_MODULE, id));
	json_string(json, "debugName", group_name(profile, BY_MODULE, id));
	json_string(json, "path", profile_text(profile, module->path));
	json_string(json, "debugPath", profile_text(profile, module->path));
	json_string(json, "codeId",
		    module->kind == MODULE_FILE && module->build_id
			    ? profile_text(profile, module->build_id)
			    : NULL);
	json_string(json, "breakpadId", "");
	json_string(json, "arch", "");
	json_close(json, '}');
}

static void write_resources(struct scribe *scribe)
{
	size_t end = scribe->profile->modules.count;
	struct json *json = &scribe->json;

	json_open(json, "resourceTable", '{');
	json_uint(json, "length", end - 1);
	COLUMN(json, "lib", 1, end, json_uint(json, NULL, row));
	COLUMN(json, "name", 1, end, add_string(scribe, profile_module_name(scribe->profile, row)));
	COLUMN(json, "type", 1, end, json_uint(json, NULL, LIBRARY_RESOURCE));
	fill_column(json, "host", end - 1, "null");
	json_close(json, '}');
}

static void write_functions(struct scribe *scribe)
{
	const struct flame_function *rows = scribe->stacks.functions.items;
	size_t end = scribe->stacks.functions.count;
	struct json *json = &scribe->json;

	json_open(json, "funcTable", '{');
	json_uint(json, "length", end - 1);
	COLUMN(json, "name", 1, end, add_string(scribe, rows[row].name));
	COLUMN(json, "resource", 1, end, json_int(json, NULL, (int64_t)rows[row].module - 1));
	COLUMN(json, "source", 1, end,
	       add_optional(json, rows[row].file, table_intern(&scribe->sources, rows[row].file)));
	COLUMN(json, "lineNumber", 1, end, add_optional(json, rows[row].line, rows[row].line));
	fill_column(json, "columnNumber", end - 1, "null");
	fill_column(json, "isJS", end - 1, "false");
	fill_column(json, "relevantForJS", end - 1, "false");
	json_close(json, '}');

	end = scribe->sources.count;
	json_open(json, "sources", '{');
	json_uint(json, "length", end);
	COLUMN(json, "filename", 0, end,
	       add_string(scribe, profile_text(scribe->profile, scribe->sources.items[row])));
	fill_column(json, "id", end, "null");
	json_close(json, '}');
}

static void write_stacks(struct scribe *scribe)
{
	const struct flame_node *rows = scribe->stacks.nodes.items;
	size_t end = scribe->stacks.nodes.count;
	AUTO_FREE uint32_t *frame_of_node = NEW_ARRAY(uint32_t, end);
	struct json *json = &scribe->json;

	for (size_t id = 1; id < end; id++) {
		const struct flame_site *site = flame_site_of(&scribe->stacks, id);
		struct call_frame frame = { rows[id].site, site->function, 0 };

		if (site->is_inlined && rows[id].parent) {
			frame = scribe->frames.items[frame_of_node[rows[id].parent]];
			frame.site = rows[id].site;
			frame.inline_depth++;
		}
		frame_of_node[id] = table_intern(&scribe->frames, frame);
	}
	json_open(json, "stackTable", '{');
	json_uint(json, "length", end - 1);
	COLUMN(json, "frame", 1, end, json_uint(json, NULL, frame_of_node[row]));
	COLUMN(json, "prefix", 1, end, add_optional(json, rows[row].parent, rows[row].parent - 1));
	json_close(json, '}');
}

static const struct flame_site *site_of(const struct scribe *scribe, size_t frame)
{
	return &scribe->stacks.sites.items[scribe->frames.items[frame].site];
}

/* A frame has no file but its function's, so a line of another file cannot be told. */
static void add_line(struct scribe *scribe, const struct flame_site *site)
{
	uint32_t file = scribe->stacks.functions.items[site->function].file;

	add_optional(&scribe->json, site->line && site->file == file, site->line);
}

static void write_frames(struct scribe *scribe)
{
	const struct flame_function *functions = scribe->stacks.functions.items;
	const struct call_frame *rows = scribe->frames.items;
	size_t end = scribe->frames.count;
	struct json *json = &scribe->json;

	json_open(json, "frameTable", '{');
	json_uint(json, "length", end);
	COLUMN(json, "func", 0, end, json_uint(json, NULL, site_of(scribe, row)->function - 1));
	COLUMN(json, "category", 0, end,
	       json_uint(json, NULL, functions[site_of(scribe, row)->function].origin));
	COLUMN(json, "line", 0, end, add_line(scribe, site_of(scribe, row)));
	COLUMN(json, "inlineDepth", 0, end, json_uint(json, NULL, rows[row].inline_depth));
	COLUMN(json, "nativeSymbol", 0, end, json_uint(json, NULL, rows[row].symbol - 1));
	fill_column(json, "subcategory", end, "0");
	fill_column(json, "innerWindowID", end, "0");
	fill_column(json, "address", end, "-1");
	fill_column(json, "column", end, "null");
	json_close(json, '}');
}

/* They only name what a call is inlined into: with no addresses, there is no assembly view. */
static void write_symbols(struct scribe *scribe)
{
	const struct flame_function *rows = scribe->stacks.functions.items;
	size_t end = scribe->stacks.functions.count;
	struct json *json = &scribe->json;

	json_open(json, "nativeSymbols", '{');
	json_uint(json, "length", end - 1);
	COLUMN(json, "name", 1, end, add_string(scribe, rows[row].name));
	COLUMN(json, "libIndex", 1, end, json_uint(json, NULL, rows[row].module));
	fill_column(json, "address", end - 1, "0");
	fill_column(json, "functionSize", end - 1, "null");
	json_close(json, '}');
}

/* In microseconds, or in thousands of cycles, which the viewer only compares with each other. */
static bool shows_cpu_use(const struct scribe *scribe)
{
	return view_metric(scribe->view)->traits & METRIC_CPU_TIME &&
	       scribe->weighing != WEIGH_SAMPLES;
}

static void write_samples(struct scribe *scribe, const struct track *track)
{
	enum metric_unit unit = track_unit(scribe->profile, track, scribe->weighing);
	void (*add_weight)(struct json *, const char *, uint64_t) =
		unit == UNIT_NANOSECONDS ? json_millionths : json_uint;
	const uint32_t *nodes = scribe->stacks.node_of_sample.items;
	const struct moment *rows = track->moments.items;
	size_t end = track->moments.count;
	struct json *json = &scribe->json;

	json_open(json, "samples", '{');
	json_uint(json, "length", end);
	json_string(json, "weightType",
		    unit == UNIT_NANOSECONDS ? "tracing-ms"
		    : unit == UNIT_BYTES     ? "bytes"
					     : "samples");
	COLUMN(json, "weight", 0, end, add_weight(json, NULL, rows[row].weight));
	COLUMN(json, "stack", 0, end,
	       add_optional(json, nodes[rows[row].sample], nodes[rows[row].sample] - 1));
	if (track->metric == scribe->view->metric && shows_cpu_use(scribe))
		COLUMN(json, "threadCPUDelta", 0, end,
		       json_uint(json, NULL, (rows[row].weight + 500) / 1000));
	COLUMN(json, "timeDeltas", 0, end,
	       json_millionths(json, NULL,
			       coarse(rows[row].time) - (row ? coarse(rows[row - 1].time) : 0)));
	json_close(json, '}');
}

/* A marker reaches from the first sample in its region until after the last one. */
static void find_markers(const struct scribe *scribe, const struct track *track,
			 marker_vec *markers)
{
	const struct profile *profile = scribe->profile;
	AUTO(map_free) struct map latest = { 0 }; /* by region: its marker's index plus one */

	vec_each(moment, &track->moments) {
		uint64_t start = coarse(moment->time), end = start + scribe->interval;

		if (moment != vec_last(&track->moments))
			end = MIN(end, coarse(moment[1].time));
		for (uint32_t region = moment->region; region;
		     region = profile->regions.items[region].parent) {
			size_t number = map_get(&latest, region);

			if (!number || markers->items[number - 1].last + 1 != moment) {
				vec_push(markers, { .start = start, .region = region });
				map_set(&latest, region, number = markers->count);
			}
			markers->items[number - 1].end = end;
			markers->items[number - 1].last = moment;
		}
	}
}

static void write_markers(struct scribe *scribe, const struct track *track)
{
	const struct region *regions = scribe->profile->regions.items;
	struct json *json = &scribe->json;
	AUTO_VEC marker_vec markers = { 0 };

	find_markers(scribe, track, &markers);
	json_open(json, "markers", '{');
	json_uint(json, "length", markers.count);
	COLUMN(json, "name", 0, markers.count,
	       add_string(scribe,
			  profile_text(scribe->profile, regions[markers.items[row].region].name)));
	COLUMN(json, "startTime", 0, markers.count,
	       json_millionths(json, NULL, markers.items[row].start));
	COLUMN(json, "endTime", 0, markers.count,
	       json_millionths(json, NULL, markers.items[row].end));
	COLUMN(json, "phase", 0, markers.count, json_uint(json, NULL, INTERVAL_MARKER));
	COLUMN(json, "category", 0, markers.count, json_uint(json, NULL, ORIGIN_PROGRAM));
	fill_column(json, "data", markers.count, "null");
	json_close(json, '}');
}

/* Ids must be unique, and a thread has a track for each metric and each program that it ran. */
static void write_identity(struct scribe *scribe, const struct track *track, size_t repeats)
{
	const struct profile *profile = scribe->profile;
	const struct thread *thread = &profile->threads.items[track->thread];
	uint32_t pid = profile->processes.items[thread->process].pid;
	const char *metric = profile_text(profile, profile->metrics.items[track->metric].name);
	bool is_plain = profile->metrics.count <= 2;
	AUTO_FREE char *name = string_format(is_plain ? "%s" : "%s: %s",
					     track_thread_name(profile, track), metric);
	AUTO_FREE char *pid_text = string_format("%u", pid);
	AUTO_FREE char *tid_text = string_format(repeats ? "%u.%zu" : "%u", thread->tid, repeats);
	struct json *json = &scribe->json;

	json_string(json, "name", name);
	json_string(json, "processName",
		    thread->process ? group_name(profile, BY_PROCESS, thread->process) : name);
	json_string(json, "pid", pid_text);
	json_string(json, "tid", tid_text);
	json_bool(json, "isMainThread", thread->tid == pid && !repeats);
}

static void write_threads(struct scribe *scribe, track_vec *tracks)
{
	AUTO(map_free) struct map repeats = { 0 }; /* by tid */
	struct json *json = &scribe->json;

	json_open(json, "threads", '[');
	vec_each(track, tracks) {
		uint32_t tid = scribe->profile->threads.items[track->thread].tid;

		/* Or they would all lie on one spot, which cannot be drawn. */
		if (profile_run(scribe->profile)->traits & RUN_UNTIMED)
			vec_each(moment, &track->moments)
				moment->time = (moment - track->moments.items) * scribe->interval;
		json_open(json, NULL, '{');
		write_identity(scribe, track, map_get(&repeats, tid));
		map_add(&repeats, tid, 1);
		json_string(json, "processType", "default");
		json_uint(json, "processStartupTime", 0);
		json_null(json, "processShutdownTime");
		json_uint(json, "registerTime", 0);
		json_null(json, "unregisterTime");
		fill_column(json, "pausedRanges", 0, NULL);
		write_samples(scribe, track);
		write_markers(scribe, track);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void firefox_write(const struct view *view, const struct export_options *options, buffer *out)
{
	const struct profile *profile = view->profile;
	uint32_t frequency = profile->metrics.items[view->metric].frequency;
	struct scribe scribe = { { .out = out, .compact = true },
				 view,
				 profile,
				 options->weight,
				 .interval =
					 MAX(frequency ? SECOND / frequency : MILLISECOND, 1000) };
	struct json *json = &scribe.json;
	AUTO(tracks_free) track_vec tracks = { 0 };

	flame_stacks_build(&scribe.stacks, view, options);
	tracks_find(view, options->weight, true, &tracks);
	json_open(json, NULL, '{');
	write_meta(&scribe);
	COLUMN(json, "libs", 0, profile->modules.count, write_library(&scribe, row));
	write_threads(&scribe, &tracks);
	json_open(json, "shared", '{');
	write_resources(&scribe);
	write_functions(&scribe);
	write_symbols(&scribe);
	write_stacks(&scribe);
	write_frames(&scribe);
	COLUMN(json, "stringArray", 0, scribe.strings.spans.count,
	       json_string(json, NULL, strings_get(&scribe.strings, row)));
	json_close(json, '}');
	json_close(json, '}');

	flame_stacks_free(&scribe.stacks);
	strings_free(&scribe.strings);
	table_free(&scribe.sources);
	table_free(&scribe.frames);
}
