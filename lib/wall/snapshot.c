#include "wall/snapshot.h"

enum { WORD = 8, LARGEST_FRAME_SEARCHED = 256 * KIB };

/* How well a return address fits the function whose frame record is sought. */
enum fit { FIT_NONE, FIT_OTHER_CALLEE, FIT_POSSIBLE, FIT_CALLEE };

struct code {
	struct object *object;
	uint64_t address;
};

static struct code code_of(const struct walk *walk, uint32_t id)
{
	struct binaries *binaries = walk->sites->binaries;
	struct frame frame = binaries->profile->frames.items[id];
	struct code code = { .object = binaries_object(binaries, frame.module) };

	if (code.object && !object_address(code.object, frame.offset, &code.address))
		code.object = NULL;
	return code;
}

/* Where the call leads whose last byte this is; 0 unless it is a direct one. */
static uint64_t call_target(const struct arch *arch, struct code call)
{
	uint64_t next = call.address + 1;
	struct cursor bytes = object_bytes(call.object, next - (arch->link_register ? 4 : 5));

	if (!arch->link_register)
		return cursor_u8(&bytes) == 0xe8 ? next + (int32_t)cursor_u32(&bytes) : 0;

	uint32_t instruction = cursor_u32(&bytes);

	return instruction >> 26 == 0x25 ? next - 4 + ((int32_t)(instruction << 6) >> 4) : 0;
}

static enum fit fit_of(struct walk *walk, struct code callee, uint64_t return_address)
{
	struct site caller = site_at(walk->sites, walk->process, return_address - 1, true);

	if (!caller.frame || !site_may_be_call(walk->sites, caller))
		return FIT_NONE;

	struct code call = code_of(walk, caller.frame);

	if (!call.object || call.object != callee.object)
		return FIT_POSSIBLE;

	uint64_t target = call_target(walk->sites->book.arch, call);
	const struct code_range *function = object_frame_range(callee.object, callee.address);

	if (!target || !function)
		return FIT_POSSIBLE;
	return target == function->start ? FIT_CALLEE : FIT_OTHER_CALLEE; /* or a tail call */
}

static enum unwind_stop walk_from_record(struct walk walk, uint64_t record)
{
	uint8_t frame_pointer = walk.sites->book.arch->frame_pointer;

	walk.regs.value[frame_pointer] = record;
	walk.regs.known |= BIT(frame_pointer);
	return walk_up(&walk);
}

/*
 * The frame record is somewhere above the stack pointer, but old ones may lie in variables that
 * were never set. The lowest that a call of this very function made is taken for certain.
 */
static enum unwind_stop walk_without_frame_pointer(struct walk *walk, bool *is_guess)
{
	uint64_t sp = walk->regs.value[walk->sites->book.arch->stack_pointer], best = 0;
	struct code callee = code_of(walk, walk->site.frame);
	size_t known = walk->frames->count;
	enum unwind_stop failure = UNWIND_LOST;
	enum fit best_fit = FIT_NONE;

	for (uint64_t record = sp, return_address;
	     record < sp + LARGEST_FRAME_SEARCHED && best_fit != FIT_CALLEE; record += WORD) {
		if (!unwind_read(&walk->memory, record + WORD, &return_address)) {
			failure = UNWIND_SHORT_STACK;
			break;
		}

		enum fit fit = fit_of(walk, callee, return_address);

		if (fit > best_fit && walk_from_record(*walk, record) == UNWIND_ROOT) {
			best = record;
			best_fit = fit;
		}
		walk->frames->count = known;
	}
	*is_guess = best && best_fit != FIT_CALLEE;
	return best ? walk_from_record(*walk, best) : failure;
}

static bool lacks_frame_pointer(const struct walk *walk)
{
	const struct unwind_rule *rule = walk->site.rule;
	uint8_t frame_pointer = walk->sites->book.arch->frame_pointer;

	return !(walk->regs.known & BIT(frame_pointer)) && rule->kind != RULE_NONE &&
	       (rule->cfa.kind != RECIPE_SUM || rule->cfa.base == frame_pointer);
}

static void note_guess(struct profile *profile, uint32_t stack, size_t known_stacks)
{
	if (stack >= known_stacks)
		vec_push(&profile->guesses, { stack, profile->stacks.items[stack].parent });
}

struct unwound snapshot_unwind(const struct snapshot *snapshot, struct sites *sites,
			       const struct live_process *process)
{
	struct profile *profile = sites->binaries->profile;
	AUTO_VEC walked_vec frames = { 0 };
	AUTO_VEC id_vec path = { 0 };
	struct walk walk = {
		.sites = sites,
		.process = process,
		.memory = { .base = snapshot->base,
			    .copy = cursor_over(snapshot->bytes.items, snapshot->bytes.count) },
		.regs = snapshot->regs,
		.site = site_at(sites, process, snapshot->regs.pc, false),
		.frames = &frames,
	};
	enum unwind_stop stop = UNWIND_LOST;
	bool is_guess = false;

	if (!walk.site.frame)
		return (struct unwound){ 0 };
	vec_push(&frames, { .frame = walk.site.frame });
	if (profile_run(profile)->call_graph != CALL_GRAPH_NONE &&
	    (stop = walk_up(&walk)) == UNWIND_LOST && lacks_frame_pointer(&walk))
		stop = walk_without_frame_pointer(&walk, &is_guess);
	if (stop != UNWIND_ROOT)
		vec_push(&frames,
			 { .frame = table_intern(&profile->frames, { .mark = MARK_CUT }) });

	size_t known_stacks = profile->stacks.count;
	uint32_t stack = walk_intern(profile, &frames, &path);

	if (is_guess)
		note_guess(profile, stack, known_stacks);
	return (struct unwound){ stack, stop == UNWIND_SHORT_STACK };
}
