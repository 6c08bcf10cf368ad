#include "ingest/walker.h"

/* One sample's walk through user code. */
struct walk {
	struct walker *walker;
	struct live_process *process;
	const struct record_sample *sample;
	struct unwind_memory memory;
	struct unwind_regs regs;
	struct site site; /* of the frame that `regs` describe */
	uint64_t sampled_frame_pointer;
};

void walker_init(struct walker *walker, struct binaries *binaries, const struct arch *arch)
{
	*walker = (struct walker){ .profile = binaries->profile, .arch = arch };
	sites_init(&walker->sites, binaries, arch);
}

void walker_free(struct walker *walker)
{
	sites_free(&walker->sites);
	vec_free(&walker->frames);
}

static void add_frame(struct walker *walker, struct frame frame)
{
	vec_push(&walker->frames, table_intern(&walker->profile->frames, frame));
}

static void add_kernel_frames(struct walker *walker, const struct record_sample *sample)
{
	struct cursor chain = sample->kernel_chain;

	if (!walker->kernel)
		walker->kernel = binaries_kernel(walker->sites.binaries);

	/* The chain's first address is the sampled one, or with skid, close to it. */
	add_frame(walker, (struct frame){ .offset = sample->ip, .module = walker->kernel });
	for (cursor_u64(&chain); chain.left;)
		add_frame(walker, (struct frame){ .offset = cursor_u64(&chain) - 1,
						  .module = walker->kernel });
}

/* A return address belongs to whatever follows the call; the byte before it is the call's. */
static struct site site_of_caller(struct walk *walk, uint64_t return_address)
{
	struct sites *sites = &walk->walker->sites;

	if (walk->site.rule->is_signal_frame)
		return site_at(sites, walk->process, return_address);

	struct site site = site_at(sites, walk->process, return_address - 1);

	/* Nothing called the trampoline that a signal handler returns to. */
	if (site.frame && site.rule->is_signal_frame)
		site.frame = site_at(sites, walk->process, return_address).frame;
	return site;
}

/* The entries of the kernel's frame-pointer chain that lie beyond the current frame. */
static struct cursor rest_of_chain(const struct walk *walk)
{
	uint8_t frame_pointer = walk->walker->arch->frame_pointer;
	struct cursor chain = walk->sample->user_chain;
	uint64_t link = walk->sampled_frame_pointer;

	if (!(walk->regs.known & BIT(frame_pointer)))
		return cursor_over(NULL, 0);

	/* Retrace the kernel's steps through the copy, to see whether it came by this frame. */
	for (cursor_u64(&chain); chain.left && link != walk->regs.value[frame_pointer];
	     cursor_u64(&chain))
		if (!unwind_read(&walk->memory, link, &link))
			return cursor_over(NULL, 0);
	return chain;
}

/* Past the copy, the kernel's chain is right for as long as every frame keeps the pointer. */
static bool splice_chain(struct walk *walk)
{
	struct walker *walker = walk->walker;
	struct cursor chain = rest_of_chain(walk);

	while (chain.left && walk->site.rule->keeps_frame_pointer) {
		walk->site = site_of_caller(walk, cursor_u64(&chain));
		if (!walk->site.frame)
			return false;
		vec_push(&walker->frames, walk->site.frame);
	}
	return walk->site.rule->kind == RULE_ROOT || site_starts_thread(&walker->sites, walk->site);
}

static enum unwind_stop step(struct walk *walk)
{
	struct walker *walker = walk->walker;
	const struct unwind_rule *rule = walk->site.rule;

	if (walker->frames.count >= MAX_STACK_DEPTH ||
	    (rule->kind == RULE_FRAME_POINTER &&
	     profile_run(walker->profile)->call_graph == CALL_GRAPH_DWARF))
		return UNWIND_LOST;

	enum unwind_stop stop =
		unwind_step(rule, walker->arch->stack_pointer, &walk->memory, &walk->regs);

	if (stop != UNWIND_MORE)
		return stop;

	struct site caller = site_of_caller(walk, walk->regs.pc);

	if (!caller.frame ||
	    (rule->kind == RULE_MAYBE_LEAF && !site_calls(&walker->sites, caller, walk->site)))
		return UNWIND_LOST;
	walk->site = caller;
	vec_push(&walker->frames, caller.frame);
	return UNWIND_MORE;
}

/* Returns whether the root was reached. */
static bool add_user_frames(struct walker *walker, struct live_process *process,
			    const struct record_sample *sample)
{
	struct walk walk = { .walker = walker, .process = process, .sample = sample };
	bool has_stacks = profile_run(walker->profile)->call_graph != CALL_GRAPH_NONE;

	/* A kernel thread, or a process that has let go of its memory, has no user frames. */
	if (sample->in_kernel && !sample->register_abi)
		return has_stacks;
	walker->arch->read_registers(sample->registers, &walk.regs);
	walk.site = site_at(&walker->sites, process, sample->in_kernel ? walk.regs.pc : sample->ip);
	if (!walk.site.frame) {
		/* Until an exec is through, the registers are those of a program that is gone. */
		if (sample->in_kernel && process->is_entering)
			return true;
		walker->met_unmapped_code = true;
		add_frame(walker, (struct frame){ .offset = 1 });
		return false;
	}
	process->is_entering = false;
	vec_push(&walker->frames, walk.site.frame);
	if (sample->register_abi != PERF_SAMPLE_REGS_ABI_64)
		return false;

	/* With precise sampling the registers are those of a moment after the sampled address. */
	if (!sample->in_kernel && walk.regs.pc != sample->ip)
		walk.site = site_at(&walker->sites, process, walk.regs.pc);
	if (!walk.site.frame)
		return false;

	enum unwind_stop stop;

	walk.memory = (struct unwind_memory){ walk.regs.value[walker->arch->stack_pointer],
					      sample->stack };
	walk.sampled_frame_pointer = walk.regs.value[walker->arch->frame_pointer];
	while ((stop = step(&walk)) == UNWIND_MORE)
		;
	return stop == UNWIND_ROOT || (stop == UNWIND_SHORT_STACK && splice_chain(&walk));
}

/* Successive stacks of a thread share their outer part, which needs no second lookup. */
static uint32_t intern_stack(struct walker *walker, id_vec *last)
{
	struct profile *profile = walker->profile;
	size_t depth = walker->frames.count, shared = 0;
	const uint32_t *outermost = vec_last(&walker->frames);

	while (shared < MIN(depth, last->count) &&
	       profile->stacks.items[last->items[shared]].frame == *(outermost - shared))
		shared++;
	for (last->count = shared; last->count < depth;)
		vec_push(last, table_intern(&profile->stacks,
					    { .frame = *(outermost - last->count),
					      .parent = last->count ? *vec_last(last) : 0 }));
	return *vec_last(last);
}

uint32_t walker_stack(struct walker *walker, struct live_thread *thread,
		      const struct record_sample *sample)
{
	walker->frames.count = 0;
	walker->met_unmapped_code = false;
	if (sample->in_kernel)
		add_kernel_frames(walker, sample);
	if (!add_user_frames(walker, thread->process, sample))
		add_frame(walker, (struct frame){ .mark = MARK_CUT });
	return intern_stack(walker, &thread->last_stack);
}
