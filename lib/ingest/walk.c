#include "ingest/walk.h"

/* A return address belongs to whatever follows the call; the byte before it is the call's. */
static struct site site_of_caller(struct walk *walk, uint64_t return_address)
{
	bool is_call = !walk->site.rule->is_signal_frame;

	return site_at(walk->sites, walk->process, return_address - is_call, is_call);
}

/*
 * The bits of a return address that are not its signature. How many there are depends on how the
 * kernel was built, but none can lie above those of the process's highest code.
 */
static uint64_t address_bits(const struct walk *walk)
{
	const struct address_space *space = &walk->process->space;

	if (!walk->sites->book.arch->signs_pointers || !space->mappings.count)
		return UINT64_MAX;
	return UINT64_MAX >> __builtin_clzll((vec_last(&space->mappings)->end - 1) | 1);
}

static enum unwind_stop step(struct walk *walk, uint64_t address_mask)
{
	const struct unwind_rule *rule = walk->site.rule;
	uint8_t stack_pointer = walk->sites->book.arch->stack_pointer;

	if (walk->frames->count >= MAX_STACK_DEPTH)
		return UNWIND_LOST;

	enum unwind_stop stop = unwind_step(rule, stack_pointer, &walk->memory, &walk->regs);

	if (stop != UNWIND_MORE)
		return stop;
	walk->regs.pc &= address_mask;

	struct site caller = site_of_caller(walk, walk->regs.pc);

	if (!caller.frame || (rule->kind != RULE_TABLE && !site_may_be_call(walk->sites, caller)))
		return UNWIND_LOST;

	/* It is named by its own first byte, not by whatever lies before it. */
	if (caller.rule->is_trampoline)
		caller.frame = site_at(walk->sites, walk->process, walk->regs.pc, false).frame
				       ?: caller.frame;
	walk->site = caller;
	vec_push(walk->frames, { walk->regs.value[stack_pointer], walk->regs.pc, caller.frame });
	return UNWIND_MORE;
}

enum unwind_stop walk_up(struct walk *walk)
{
	uint64_t address_mask = address_bits(walk);
	enum unwind_stop stop;

	while ((stop = step(walk, address_mask)) == UNWIND_MORE)
		;
	return stop;
}

/* Retrace the kernel's steps through the copy, to see whether it came by the current frame. */
static bool catch_up(const struct walk *walk, struct cursor *chain, uint64_t link)
{
	uint8_t frame_pointer = walk->sites->book.arch->frame_pointer;

	if (!(walk->regs.known & BIT(frame_pointer)))
		return false;
	for (cursor_u64(chain); chain->left && link != walk->regs.value[frame_pointer];
	     cursor_u64(chain))
		if (!unwind_read(&walk->memory, link, &link))
			return false;
	return true;
}

bool walk_along_chain(struct walk *walk, struct cursor chain, uint64_t sampled_frame_pointer)
{
	if (!catch_up(walk, &chain, sampled_frame_pointer))
		chain.left = 0;
	while (chain.left && walk->site.rule->keeps_frame_pointer) {
		walk->site = site_of_caller(walk, cursor_u64(&chain) & address_bits(walk));
		if (!walk->site.frame)
			return false;
		vec_push(walk->frames, { .frame = walk->site.frame });
	}
	return walk->site.rule->kind == RULE_ROOT || site_starts_thread(walk->sites, walk->site);
}

void walk_note_huge_frames(const struct walk *walk, struct stack_copier *copier)
{
	for (const struct walked_frame *frame = walk->frames->items; frame < vec_last(walk->frames);
	     frame++) {
		uint64_t low = frame->sp, high = frame[1].sp;

		if (!low || high <= low + HUGE_FRAME_BYTES)
			continue;

		const struct unwind_rule *rule = walk->sites->rule_of_frame.items[frame->frame];

		if (rule->return_address.kind == RECIPE_AT_CFA && !rule->is_signal_frame)
			stack_copier_skip_frame(copier, low, high,
						high + rule->return_address.offset, frame[1].pc);
	}
}

uint32_t walk_intern(struct profile *profile, const walked_vec *frames, id_vec *path)
{
	const struct walked_frame *outermost = vec_last(frames);
	size_t shared = 0;

	while (shared < MIN(frames->count, path->count) &&
	       profile->stacks.items[path->items[shared]].frame == (outermost - shared)->frame)
		shared++;
	for (path->count = shared; path->count < frames->count;)
		vec_push(path, table_intern(&profile->stacks,
					    { .frame = (outermost - path->count)->frame,
					      .parent = path->count ? *vec_last(path) : 0 }));
	return *vec_last(path);
}
