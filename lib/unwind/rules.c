#include "unwind/rules.h"

#include "base/text.h"

#include <dwarf.h>

/* A rule with room for every register. */
union draft {
	struct unwind_rule rule;
	char room[sizeof(struct unwind_rule) + MAX_REGISTERS * sizeof(struct recipe)];
};

void rule_book_free(struct rule_book *book)
{
	strings_free(&book->rules);
}

static bool is_slot(const struct recipe *recipe, int32_t offset)
{
	return recipe->kind == RECIPE_AT_CFA && recipe->offset == offset;
}

static bool keeps_frame_pointer(const struct arch *arch, const struct unwind_rule *rule)
{
	if (rule->cfa.kind != RECIPE_SUM || rule->cfa.base != arch->frame_pointer ||
	    !is_slot(&rule->return_address, 8 - rule->cfa.offset))
		return false;
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].target == arch->frame_pointer)
			return is_slot(&rule->saved[i], -rule->cfa.offset);
	return false;
}

static const struct unwind_rule *keep(struct rule_book *book, struct unwind_rule *rule,
				      uint32_t lost)
{
	rule->preserved = book->arch->callee_saved & ~lost;
	rule->keeps_frame_pointer |= keeps_frame_pointer(book->arch, rule);

	uint32_t id = strings_intern(&book->rules, rule,
				     sizeof(*rule) + rule->saved_count * sizeof(*rule->saved));

	return (const struct unwind_rule *)strings_get(&book->rules, id);
}

/* A frame of the plainest kind: the return address, and `size` bytes led by the old frame pointer.
 */
static union draft plain_draft(const struct arch *arch, enum rule_kind kind, uint8_t base,
			       int32_t size)
{
	union draft draft = { .room = { 0 } };
	struct unwind_rule *rule = &draft.rule;

	rule->kind = kind;
	rule->cfa = (struct recipe){ RECIPE_SUM, .base = base, .offset = size + 8 };
	rule->return_address = (struct recipe){ RECIPE_AT_CFA, .offset = -8 };
	if (size)
		rule->saved[rule->saved_count++] =
			(struct recipe){ RECIPE_AT_CFA, arch->frame_pointer, .offset = -16 };
	return draft;
}

static const struct unwind_rule *plain_rule(struct rule_book *book, enum rule_kind kind,
					    uint8_t base, int32_t size)
{
	union draft draft = plain_draft(book->arch, kind, base, size);

	return keep(book, &draft.rule, 0);
}

const struct unwind_rule *rule_none(struct rule_book *book)
{
	return plain_rule(book, RULE_NONE, 0, 0);
}

static const struct unwind_rule *rule_root(struct rule_book *book)
{
	return plain_rule(book, RULE_ROOT, 0, 0);
}

const struct unwind_rule *rule_frame_pointer(struct rule_book *book)
{
	return plain_rule(book, RULE_FRAME_POINTER, book->arch->frame_pointer, 8);
}

static const struct unwind_rule *rule_trampoline(struct rule_book *book)
{
	union draft draft = plain_draft(book->arch, RULE_ROOT, 0, 0);

	draft.rule.is_trampoline = true;
	return keep(book, &draft.rule, 0);
}

static bool fits_offset(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool translate_cfa(Dwarf_Frame *frame, struct recipe *recipe)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count || count > UINT8_MAX)
		return false;
	if (count > 1 || ops->atom != DW_OP_bregx) {
		*recipe = (struct recipe){ RECIPE_EXPRESSION, .op_count = count, .ops = ops };
		return true;
	}
	*recipe =
		(struct recipe){ RECIPE_SUM, .base = ops->number, .offset = (int32_t)ops->number2 };
	return ops->number < MAX_REGISTERS && fits_offset(ops->number2);
}

enum register_rule { REGISTER_BROKEN, REGISTER_UNDEFINED, REGISTER_SAME, REGISTER_RECIPE };

/* libdw spells simple rules as expressions in `scratch`. Real expressions live with the tables. */
static enum register_rule translate_register(Dwarf_Frame *frame, int number, struct recipe *recipe)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, scratch, &ops, &count) || count > UINT8_MAX)
		return REGISTER_BROKEN;
	if (!count)
		return ops ? REGISTER_UNDEFINED : REGISTER_SAME;

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;

	count -= is_value;
	*recipe = (struct recipe){ .target = number };
	if (ops != scratch) {
		recipe->kind = is_value ? RECIPE_EXPRESSION : RECIPE_AT_EXPRESSION;
		recipe->op_count = count;
		recipe->ops = ops;
	} else if (ops->atom == DW_OP_regx) {
		if (ops->number >= MAX_REGISTERS)
			return REGISTER_BROKEN;
		recipe->kind = RECIPE_SUM;
		recipe->base = ops->number;
	} else {
		if (count > 1 && !fits_offset(ops[1].number))
			return REGISTER_BROKEN;
		recipe->kind = is_value ? RECIPE_CFA_PLUS : RECIPE_AT_CFA;
		recipe->offset = count > 1 ? (int32_t)ops[1].number : 0;
	}
	return REGISTER_RECIPE;
}

static const struct unwind_rule *translate(struct rule_book *book, Dwarf_Frame *frame)
{
	union draft draft = { .room = { 0 } };
	struct unwind_rule *rule = &draft.rule;
	int column = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	enum register_rule returns = translate_register(frame, column, &rule->return_address);

	if (returns == REGISTER_UNDEFINED)
		return rule_root(book);
	if (returns != REGISTER_RECIPE || !translate_cfa(frame, &rule->cfa))
		return rule_none(book);

	/* libdw's defaults mistake which registers survive a call, so only recipes are taken. */
	for (int number = 0; number < book->arch->register_count; number++) {
		struct recipe recipe;

		if (translate_register(frame, number, &recipe) == REGISTER_RECIPE &&
		    !(number == book->arch->stack_pointer && recipe.kind == RECIPE_CFA_PLUS &&
		      !recipe.offset))
			rule->saved[rule->saved_count++] = recipe;
	}
	rule->kind = RULE_TABLE;
	rule->is_trampoline = rule->is_signal_frame;
	return keep(book, rule, 0);
}

static const struct unwind_rule *go_rule(struct rule_book *book, const struct go_frame *frame)
{
	/* These leave a goroutine for good, and run the scheduler. */
	static const char *const departures[] = { "runtime.mcall", "runtime.morestack", NULL };
	const struct arch *arch = book->arch;
	bool switches = frame->switches_stack;

	if (frame->is_top || equals_any(frame->name, departures))
		return rule_root(book);

	union draft draft =
		switches ? plain_draft(arch, RULE_TABLE, arch->frame_pointer, 8)
			 : plain_draft(arch, RULE_TABLE, arch->stack_pointer, frame->size);

	draft.rule.switches_stack = switches;
	draft.rule.keeps_frame_pointer = frame->size > 0;
	return keep(book, &draft.rule, 0);
}

/* To be freed; NULL where no table covers the address. */
static Dwarf_Frame *table_row(struct object *object, uint64_t address)
{
	Dwarf_Frame *frame;

	if (!dwarf_cfi_addrframe(object_eh_frame(object), address, &frame) ||
	    !dwarf_cfi_addrframe(object_debug_frame(object), address, &frame))
		return frame;
	return NULL;
}

static const struct unwind_rule *rule_from_code(struct rule_book *book, struct object *object,
						uint64_t address, bool after_call)
{
	const struct arch *arch = book->arch;
	struct traced_frame frame;

	if (arch->begins_thread(object, address, after_call))
		return rule_root(book);
	if (!arch->trace_frame(object, address, after_call, &frame))
		return rule_none(book);

	union draft draft = plain_draft(arch, RULE_TRACED, frame.base, 0);

	draft.rule.cfa.offset = frame.size;
	for (int number = 0; number < arch->register_count; number++)
		if (frame.saved_at[number])
			draft.rule.saved[draft.rule.saved_count++] =
				(struct recipe){ RECIPE_AT_CFA, number,
						 .offset = frame.saved_at[number] };
	return keep(book, &draft.rule, frame.lost);
}

const struct unwind_rule *rule_for_address(struct rule_book *book, struct object *object,
					   uint64_t address, bool is_call)
{
	struct go_frame go_frame;

	if (object->header.e_machine != book->arch->machine)
		return rule_none(book);
	if (object_go_frame(object, address, &go_frame))
		return go_rule(book, &go_frame);

	AUTO_FREE Dwarf_Frame *frame = table_row(object, address);

	if (frame)
		return translate(book, frame);

	/* A fiber's first function "returns" to the very start of a routine that nothing called. */
	if (is_call && !book->arch->follows_call(object, address + 1)) {
		const struct code_range *next = object_frame_range(object, address + 1);

		return next && next->start == address + 1 ? rule_trampoline(book) : rule_none(book);
	}
	return rule_from_code(book, object, address + is_call, is_call);
}

bool function_never_returns(const struct rule_book *book, struct object *object, uint64_t address)
{
	const struct code_range *range = object_frame_range(object, address);
	struct recipe at_entry = { 0 }, cfa;
	bool has_frame = false;

	if (!range)
		return false;

	/* An epilogue shows as a row in which the stack is back where it was at the entry. */
	for (uint64_t at = range->start, next = 0; at < range->end; at = next) {
		AUTO_FREE Dwarf_Frame *frame = table_row(object, at);

		if (!frame || dwarf_frame_info(frame, NULL, &next, NULL) < 0 || next <= at ||
		    !translate_cfa(frame, &cfa))
			return false;
		if (at == range->start)
			at_entry = cfa;
		else if (cfa.base != book->arch->stack_pointer || cfa.offset != at_entry.offset)
			has_frame = true;
		else if (has_frame)
			return false;
	}
	return has_frame;
}
