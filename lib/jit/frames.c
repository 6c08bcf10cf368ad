#include "jit/jit.h"

#include "base/text.h"
#include "jit/frameless.h"
#include "sys/sys.h"

static bool makes_frameless_trampolines(struct jit *jit, uint32_t module)
{
	const char *name = profile_module_name(jit->binaries->profile, module);

	if (!starts_with(name, "libpython3") && runtime_named(name) != RUNTIME_PYTHON)
		return false;
	if (map_get(&jit->pythons, module))
		return map_get(&jit->pythons, module) == TRAMPOLINES_FRAMELESS;

	const struct object *object = binaries_object(jit->binaries, module);
	bool found = object && has_frameless_trampolines(object_section_bytes(object, ".text"));

	map_set(&jit->pythons, module, found ? TRAMPOLINES_FRAMELESS : TRAMPOLINES_NONE);
	return found;
}

static bool has_trampolines(struct jit *jit, struct jit_process *process)
{
	const struct live_process *live = map_get_pointer(&jit->tasks->processes, process->pid);

	if (live && process->trampolines == TRAMPOLINES_UNKNOWN) {
		process->trampolines = TRAMPOLINES_NONE;
		vec_each(mapping, &live->space.mappings)
			if (makes_frameless_trampolines(jit, mapping->module))
				process->trampolines = TRAMPOLINES_FRAMELESS;
	}
	return process->trampolines == TRAMPOLINES_FRAMELESS;
}

unsigned jit_frameless_size(struct jit *jit, struct frame frame, bool is_call)
{
	struct jit_process *process = map_get_pointer(&jit->by_module, frame.module);
	uint8_t code[FRAMELESS_LOOKAHEAD];

	if (!process || (is_call && !has_trampolines(jit, process)))
		return 0;

	ssize_t size = jit->binaries->is_live
			       ? sys->read_task_memory((pid_t)process->pid, frame.offset + is_call,
						       code, sizeof(code))
			       : 0;

	if (size > 0)
		return frameless_size(cursor_over(code, size));
	return is_call ? TRAMPOLINE_FRAME_BYTES : 0;
}
