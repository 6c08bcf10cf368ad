/*
 * Code is cut into runs that control can enter only at the top, and each begins by adding its cost
 * to a local. The sum is copied to a global wherever the function might be left without its own
 * doing, so no trap or exception loses it. It reaches the tree of stacks at calls and returns.
 */
#include "wasm/fuel.h"

#include "wasm/fuel_abi.h"
#include "wasm/fuel_rules.h"

#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define COUNTED_SECTION "bprof.fuel"

/* Where the fuel that was spent before a run is. */
enum basis { IN_LOCAL, IN_GLOBAL, NOWHERE };

struct block {
	bool is_loop;
	bool is_landing; /* an exception can branch to it */
};

struct meter {
	struct wasm_module *module;
	const struct fuel_hooks *hooks;
	uint64_t key;
	id_vec bodies; /* by function: the one that has its code */

	/* The function in hand. */
	uint64_t function;
	uint32_t spent, caller, length; /* locals */
	VEC(struct block) blocks;	/* in the order in which they open */
	id_vec open;			/* of those */
	uint32_t opened;
	bool has_landings;
	buffer code;

	/* The run in hand. */
	buffer run;
	uint64_t cost;
	enum basis basis;
	bool must_share;
};

static uint64_t key_of(const struct wasm_module *module)
{
	return XXH3_64bits(module->file.at, module->file.left) << FUEL_INDEX_BITS;
}

struct error *fuel_check(const struct wasm_module *module)
{
	if (wasm_find_custom(module, COUNTED_SECTION))
		return error_with_fix(EEXIST, "give the module as it was built",
				      "the module counts its fuel already");
	if (module->functions.count > BIT(FUEL_INDEX_BITS))
		return error_new(EINVAL, "the module has over a million functions");
	vec_each(memory, &module->memories)
		if (memory->is_64_bit)
			return error_with_fix(ENOTSUP, "build it for wasm32",
					      "the module uses 64-bit memory, with which bprof "
					      "cannot count fuel");
	return NULL;
}

static void add_name(buffer *out, const char *name)
{
	buffer_add(out, name, strlen(name) + 1);
}

void fuel_legend(const struct wasm_module *module, const char *name, buffer *out)
{
	AUTO_BUFFER buffer body = { 0 };

	buffer_uint(&body, key_of(module), sizeof(uint64_t));
	add_name(&body, module->name ?: name);
	vec_each(function, &module->functions)
		add_name(&body, function->name ?: "");
	buffer_uint(out, FUEL_LEGEND, sizeof(uint32_t));
	buffer_uint(out, body.count, sizeof(uint32_t));
	buffer_add(out, body.items, body.count);
}

static struct block *block_at(const struct meter *meter, uint32_t label)
{
	return &meter->blocks.items[meter->open.items[meter->open.count - 1 - label]];
}

/* Ahead of the rewrite, because a loop is entered before the handlers inside it are seen. */
static void survey_blocks(struct meter *meter, struct cursor code)
{
	AUTO_VEC id_vec labels = { 0 };
	struct wasm_instruction op;

	meter->blocks.count = 0;
	meter->has_landings = false;
	vec_push(&meter->open, 0);
	vec_push(&meter->blocks, { 0 });
	while (wasm_next(&code, &op)) {
		if (op.opcode == OP_TRY_TABLE)
			wasm_labels(&op, &labels);
		while (labels.count)
			meter->has_landings = block_at(meter, vec_pop(&labels))->is_landing = true;
		if (wasm_opens_block(op.opcode)) {
			vec_push(&meter->open, meter->blocks.count);
			vec_push(&meter->blocks, { .is_loop = op.opcode == OP_LOOP });
		} else if (wasm_closes_block(op.opcode)) {
			meter->open.count--;
		}
	}
}

/* Takes the sum from the operand stack. */
static void put_sum(const struct meter *meter, buffer *out, bool share)
{
	wasm_op_index(out, share ? OP_LOCAL_TEE : OP_LOCAL_SET, meter->spent);
	if (share)
		wasm_op_index(out, OP_GLOBAL_SET, meter->hooks->spent);
}

static void end_run(struct meter *meter, enum basis next)
{
	buffer *code = &meter->code;

	if (meter->cost || meter->basis != IN_LOCAL || meter->must_share) {
		wasm_i64(code, (int64_t)meter->cost);
		if (meter->basis == IN_LOCAL)
			wasm_op_index(code, OP_LOCAL_GET, meter->spent);
		else if (meter->basis == IN_GLOBAL)
			wasm_op_index(code, OP_GLOBAL_GET, meter->hooks->spent);
		if (meter->basis != NOWHERE)
			wasm_op(code, OP_I64_ADD);
		put_sum(meter, code, meter->must_share || meter->has_landings);
	}
	buffer_add(code, meter->run.items, meter->run.count);
	meter->run.count = meter->cost = 0;
	meter->must_share = false;
	meter->basis = next;
}

static void put_enter(struct meter *meter)
{
	wasm_i64(&meter->code, (int64_t)meter->function);
	wasm_op_index(&meter->code, OP_CALL, meter->hooks->enter);
	wasm_op_index(&meter->code, OP_LOCAL_SET, meter->caller);
	meter->basis = NOWHERE;
}

static void put_leave(const struct meter *meter, buffer *out, enum basis basis)
{
	wasm_op_index(out, OP_LOCAL_GET, meter->caller);
	if (basis == IN_LOCAL)
		wasm_op_index(out, OP_LOCAL_GET, meter->spent);
	else
		wasm_op_index(out, OP_GLOBAL_GET, meter->hooks->spent);
	wasm_op_index(out, OP_CALL, meter->hooks->leave);
}

/* After an exception the thrower's stack is still current. Harmless if there was none. */
static void resume(struct meter *meter)
{
	end_run(meter, NOWHERE);
	put_leave(meter, &meter->code, IN_GLOBAL);
	put_enter(meter);
}

/* Never 0, and alike in all modules. A call that traps leaves it set, to mislead only its like. */
static int32_t signature_of(const struct wasm_module *module, uint32_t index)
{
	const struct wasm_type *type = &module->types.items[index];

	return (int32_t)XXH3_64bits_withSeed(type->params, strlen(type->params),
					     XXH3_64bits(type->results, strlen(type->results))) |
	       1;
}

static void set_calling(const struct meter *meter, buffer *out, int32_t signature)
{
	if (meter->hooks->calling == WASM_NONE)
		return;
	wasm_i32(out, signature);
	wasm_op_index(out, OP_GLOBAL_SET, meter->hooks->calling);
}

static void put_arrival(const struct meter *meter, buffer *out, uint32_t function)
{
	wasm_op_index(out, OP_GLOBAL_GET, meter->hooks->calling);
	wasm_i32(out, signature_of(meter->module, meter->module->functions.items[function].type));
	wasm_op(out, OP_I32_NE);
	wasm_op_block(out, OP_IF, WASM_VOID);
	wasm_op_index(out, OP_CALL, meter->hooks->arrive);
	wasm_op(out, OP_END);
	set_calling(meter, out, 0);
}

static void meter_call(struct meter *meter, const struct wasm_instruction *op)
{
	const struct wasm_module *module = meter->module;
	bool is_direct = op->opcode == OP_CALL || op->opcode == OP_RETURN_CALL;
	uint32_t type = is_direct ? module->functions.items[op->index].type : op->index;

	if (wasm_is_tail_call(op->opcode))
		put_leave(meter, &meter->run, IN_LOCAL);
	if (is_direct && meter->bodies.items[op->index] != WASM_NONE) {
		wasm_op_index(&meter->run, op->opcode, meter->bodies.items[op->index]);
		end_run(meter, NOWHERE);
		return;
	}
	set_calling(meter, &meter->run, signature_of(module, type));
	wasm_copy(&meter->run, op->bytes);
	set_calling(meter, &meter->run, 0);
	end_run(meter, IN_GLOBAL);
}

static void meter_opening(struct meter *meter, const struct wasm_instruction *op)
{
	vec_push(&meter->open, meter->opened++);
	wasm_copy(&meter->run, op->bytes);
	if (op->opcode == OP_IF || op->opcode == OP_LOOP)
		end_run(meter, IN_LOCAL);
	if (op->opcode == OP_LOOP && block_at(meter, 0)->is_landing)
		resume(meter);
}

static void meter_closing(struct meter *meter, const struct wasm_instruction *op)
{
	struct block block = *block_at(meter, 0);

	meter->open.count--;
	wasm_copy(&meter->run, op->bytes);
	if (block.is_loop) /* no branch comes to its end */
		return;
	if (block.is_landing)
		resume(meter);
	else
		end_run(meter, IN_LOCAL);
}

static void charge_length(struct meter *meter)
{
	wasm_op_index(&meter->run, OP_LOCAL_TEE, meter->length);
	wasm_op_index(&meter->run, OP_LOCAL_GET, meter->length);
	wasm_op(&meter->run, OP_I64_EXTEND_I32_U);
	wasm_op_index(&meter->run, OP_LOCAL_GET, meter->spent);
	wasm_op(&meter->run, OP_I64_ADD);
	put_sum(meter, &meter->run, true);
}

static void meter_plain(struct meter *meter, const struct wasm_instruction *op)
{
	const struct fuel_hooks *hooks = meter->hooks;

	if (fuel_costs_length(op))
		charge_length(meter);
	if (op->opcode == OP_UNREACHABLE && hooks->before_trap != WASM_NONE)
		wasm_op_index(&meter->run, OP_CALL, hooks->before_trap);
	if (op->opcode == OP_MEMORY_SIZE && hooks->memory_size != WASM_NONE)
		wasm_op_index(&meter->run, OP_CALL, hooks->memory_size);
	else if (op->opcode == OP_MEMORY_GROW && hooks->memory_grow != WASM_NONE)
		wasm_op_index(&meter->run, OP_CALL, hooks->memory_grow);
	else if (op->opcode == OP_RETURN)
		wasm_op_index(&meter->run, OP_BR, meter->open.count - 1);
	else
		wasm_copy(&meter->run, op->bytes);

	if (op->opcode == OP_CATCH || op->opcode == OP_CATCH_ALL)
		resume(meter);
	else if (fuel_ends_run(op->opcode))
		end_run(meter, IN_LOCAL);
}

/* The code goes inside a block of its own, so that every way of returning passes its end. */
static void meter_function(struct meter *meter, uint32_t index)
{
	struct wasm_module *module = meter->module;
	uint32_t body = meter->bodies.items[index];
	struct cursor code = module->functions.items[body].code;
	const char *results = wasm_type_of(module, body)->results;
	struct wasm_instruction op;

	meter->function = meter->key + index;
	meter->spent = wasm_add_locals(module, body, WASM_I64 WASM_I32 WASM_I32);
	meter->caller = meter->spent + 1;
	meter->length = meter->spent + 2;
	survey_blocks(meter, code);
	put_enter(meter);
	wasm_op_block(&meter->code, OP_BLOCK,
		      strlen(results) == 1 ? results
		      : *results	   ? ""
					   : WASM_VOID);
	if (strlen(results) > 1)
		wasm_signed(&meter->code, wasm_add_type(module, "", results));
	vec_push(&meter->open, 0);
	meter->opened = 1;
	meter->cost = FUEL_OF_ENTRY;
	while (wasm_next(&code, &op)) {
		meter->cost += fuel_cost(op.opcode);
		meter->must_share |= fuel_may_leave(&op);
		if (op.opcode >= OP_CALL && op.opcode <= OP_RETURN_CALL_INDIRECT)
			meter_call(meter, &op);
		else if (wasm_opens_block(op.opcode))
			meter_opening(meter, &op);
		else if (wasm_closes_block(op.opcode))
			meter_closing(meter, &op);
		else
			meter_plain(meter, &op);
	}
	end_run(meter, IN_LOCAL);
	put_leave(meter, &meter->code, IN_LOCAL);
}

static void finish_code(struct meter *meter, uint32_t function)
{
	wasm_op(&meter->code, OP_END);
	wasm_set_code(meter->module, function, &meter->code);
	meter->code.count = 0;
}

void fuel_instrument(struct wasm_module *module, uint32_t count, const struct fuel_hooks *hooks)
{
	struct meter meter = { .module = module, .hooks = hooks, .key = key_of(module) };
	bool has_host = hooks->calling != WASM_NONE;

	/* Direct calls go past the test for the host, which therefore needs a function of its own.
	 */
	for (uint32_t i = 0; i < count; i++) {
		struct wasm_function function = module->functions.items[i];
		bool moves = has_host && function.exposed && function.called;

		vec_push(&meter.bodies, function.imported ? WASM_NONE
					: moves		  ? wasm_move_function(module, i)
							  : i);
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t body = meter.bodies.items[i];

		if (body == WASM_NONE)
			continue;
		if (has_host && module->functions.items[i].exposed)
			put_arrival(&meter, &meter.code, i);
		if (body != i) {
			wasm_forward(module, &meter.code,
				     module->has_tail_calls ? OP_RETURN_CALL : OP_CALL, body);
			finish_code(&meter, i);
		}
		meter_function(&meter, i);
		finish_code(&meter, body);
	}
	wasm_add_custom(module, COUNTED_SECTION, &(buffer){ 0 });
	vec_free(&meter.bodies);
	vec_free(&meter.blocks);
	vec_free(&meter.open);
	vec_free(&meter.code);
	vec_free(&meter.run);
}
