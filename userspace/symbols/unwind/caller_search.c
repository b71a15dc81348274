// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A frame can hold the return addresses of calls that ended long ago, and every frame above it
 * holds a live one. So the words are tried from sp up, and the first that cannot be refuted
 * decides: it is the caller if the evidence is strong, and otherwise the stack is cut. To pass
 * over a word that is merely in doubt would skip callers.
 */
#include "symbols/unwind/caller_search.h"

#include <string.h>

#include "symbols/names/symbol_list.h"
#include "symbols/x86_64/frame_extent.h"
#include "uapi/x86_64/code_steps.h"

#define MAX_FRAME_BYTES 65536
#define EFFORT_PER_FRAME 16
#define SP(regs) ((regs)->gpr[JFRPROF_REG_SP])

enum verdict {
	REFUTED,
	IN_DOUBT,
	NEEDS_BP,
	NEEDS_TABLE,
	PROVEN,
};

/* What the call before a return address says about the function that returns there. */
enum link {
	LINK_NO_CALL,
	LINK_TO_ANOTHER, /* a stale frame, or a tail call */
	LINK_UNKNOWN,	 /* an indirect call can lead anywhere */
	LINK_TO_IT,
};

static bool name_function(const struct stepper *stepper, uint64_t frame, struct symbol *symbol)
{
	const struct stack_walk *walk = stepper->walk;
	const struct symbol_table *symbols =
		walk->find_symbols ? walk->find_symbols(walk->context, JFRPROF_FRAME_FILE(frame)) :
				     NULL;

	if (symbols)
		symbol_table_name(symbols, JFRPROF_FRAME_OFFSET(frame), "", symbol);
	return symbols;
}

/* NAME@plt leads to NAME, and so does NAME to NAME.cold and NAME.part.0. */
static bool have_one_stem(const struct symbol *a, const struct symbol *b)
{
	size_t length = strcspn(a->name, ".@");

	return a->named && b->named && length == strcspn(b->name, ".@") &&
	       !strncmp(a->name, b->name, length);
}

static enum link link_between(const struct stepper *stepper, uint64_t target, uint64_t callee)
{
	struct symbol called, running;

	if ((target | callee) & JFRPROF_FRAME_ANONYMOUS)
		return target & callee & JFRPROF_FRAME_ANONYMOUS ? LINK_UNKNOWN : LINK_TO_ANOTHER;
	if (!name_function(stepper, target, &called) || !name_function(stepper, callee, &running))
		return LINK_TO_ANOTHER;
	if (have_one_stem(&called, &running) ||
	    (JFRPROF_FRAME_FILE(target) == JFRPROF_FRAME_FILE(callee) &&
	     called.start == running.start))
		return LINK_TO_IT;
	return strstr(called.name, SYMBOL_PLT_SUFFIX) ? LINK_UNKNOWN : LINK_TO_ANOTHER;
}

/* @caller has just been reached from the frame @callee, and has @rule. */
static enum link link_to(struct stepper *stepper, const struct jfrprof_registers *caller,
			 const struct jfrprof_unwind_rule *rule, uint64_t callee)
{
	__u64 target = 0;

	/* These are reached without a call. */
	if ((caller->flags & JFRPROF_REGS_EXACT_IP) || rule->kind == JFRPROF_RULE_SIGNAL ||
	    rule->kind == JFRPROF_RULE_END)
		return LINK_UNKNOWN;
	switch (jfrprof_call_before(&stepper->code, caller->ip, &target)) {
	case JFRPROF_CALL_NONE:
		return rule->kind == JFRPROF_RULE_GENERATED ? LINK_UNKNOWN : LINK_NO_CALL;
	case JFRPROF_CALL_DIRECT:
		return link_between(stepper, stepper_frame_at(stepper, target), callee);
	default:
		return LINK_UNKNOWN;
	}
}

static enum verdict verdict_of_end(enum jfrprof_stack_end end, bool calls_agree)
{
	switch (end) {
	case JFRPROF_STACK_COMPLETE:
		return calls_agree ? PROVEN : IN_DOUBT;
	case JFRPROF_STACK_BAD_ADDRESS:
		return REFUTED;
	case JFRPROF_STACK_UNKNOWN_REGISTER:
		return NEEDS_BP;
	default:
		return IN_DOUBT;
	}
}

/*
 * Walks from a supposed caller to the thread's start. Every direct call must lead to the function
 * below it. The first call must be such a one: a stale frame that ends where a live one does has
 * an indirect call above it. So must the call at @bp_return_slot, which the generated code would
 * return to if bp were its own.
 */
static enum verdict try_chain(struct stepper *stepper, struct jfrprof_registers regs,
			      uint64_t bp_return_slot)
{
	enum jfrprof_stack_end end = JFRPROF_STACK_CONTINUES;
	bool calls_agree = true;
	uint64_t callee = 0;
	size_t depth;

	for (depth = 0; !end && (stepper->code.effort_left -= EFFORT_PER_FRAME) > 0; depth++) {
		uint64_t frame = stepper_frame_of(stepper, &regs);
		const struct jfrprof_unwind_rule *rule =
			frame ? stepper_rule(stepper, frame) : NULL;

		if (!rule)
			return frame ? NEEDS_TABLE : REFUTED;
		if (callee) {
			enum link link = link_to(stepper, &regs, rule, callee);
			bool must_be_direct = depth == 1 || SP(&regs) - 8 == bp_return_slot;

			if (link == LINK_NO_CALL)
				return REFUTED;
			calls_agree &=
				link == LINK_TO_IT || (link == LINK_UNKNOWN && !must_be_direct);
		}
		callee = frame;
		end = stepper_step(stepper, rule, &regs);
	}
	return verdict_of_end(end, calls_agree && depth > 1);
}

/* Generated code that uses bp saves the caller's first, somewhere in its frame. */
static enum verdict try_each_bp(struct stepper *stepper, const struct jfrprof_registers *regs,
				struct jfrprof_registers *caller, uint64_t bp_return_slot)
{
	enum verdict verdict = IN_DOUBT;

	caller->known |= regs->known & JFRPROF_REG_KNOWN(JFRPROF_REG_BP);
	if (bp_return_slot)
		verdict = try_chain(stepper, *caller, bp_return_slot);
	for (uint64_t slot = SP(caller) - 16; slot >= SP(regs) && verdict < NEEDS_TABLE;
	     slot -= 8) {
		__u64 bp;

		if (--stepper->code.effort_left <= 0 ||
		    stepper->code.read_stack(stepper, slot, &bp))
			break;
		if (bp - SP(caller) > MAX_FRAME_BYTES)
			continue;
		jfrprof_unwind_defer(caller, JFRPROF_REG_BP, slot);
		verdict = try_chain(stepper, *caller, bp + 8);
	}
	return verdict < NEEDS_TABLE ? IN_DOUBT : verdict;
}

/*
 * An interpreter such as LuaJIT's makes one frame, which the rule at its entry already shows, and
 * jumps to generated code with it. Returns that rule if @target is such an entry, or NULL.
 */
static const struct jfrprof_unwind_rule *interpreter_rule(struct stepper *stepper, uint64_t target)
{
	const struct jfrprof_unwind_rule *rule =
		stepper_rule(stepper, stepper_frame_at(stepper, target));

	return rule && rule->kind == JFRPROF_RULE_SP && rule->offset > 8 ? rule : NULL;
}

/* Judges @ip, found at @slot, as the return address of the frame @regs, and sets @caller. */
static enum verdict try_word(struct stepper *stepper, const struct jfrprof_registers *regs,
			     uint64_t slot, uint64_t ip, uint64_t bp_return_slot,
			     struct jfrprof_registers *caller)
{
	struct jfrprof_code_reader *code = &stepper->code;
	const struct jfrprof_unwind_rule *interpreter = NULL;
	enum jfrprof_call_kind call;
	enum verdict verdict;
	__u64 target = 0;
	bool enters_code;

	call = jfrprof_call_before(code, ip, &target);
	enters_code = call == JFRPROF_CALL_INDIRECT;
	if (call == JFRPROF_CALL_DIRECT) {
		interpreter = interpreter_rule(stepper, target);
		enters_code = interpreter ?
				      slot + 8 - SP(regs) >= (uint64_t)interpreter->offset :
				      code->kind_at(stepper, target) == JFRPROF_CODE_GENERATED;
	}
	*caller = *regs;
	jfrprof_return_to(caller, ip, slot,
			  interpreter && interpreter->bp_slot ? slot + interpreter->bp_slot : 0);
	if (!interpreter)
		caller->known &= ~JFRPROF_REG_KNOWN(JFRPROF_REG_BP);
	verdict = try_chain(stepper, *caller, interpreter ? 0 : bp_return_slot);
	if (verdict == NEEDS_BP)
		verdict = try_each_bp(stepper, regs, caller, bp_return_slot);
	if (verdict == PROVEN && (!enters_code || slot - SP(regs) < frame_extent(code, regs->ip)))
		return IN_DOUBT;
	return verdict;
}

enum jfrprof_stack_end caller_search(struct stepper *stepper, struct jfrprof_registers *regs)
{
	struct jfrprof_code_reader *code = &stepper->code;
	__u64 bp = 0, ip = 0;
	uint64_t bp_return_slot = jfrprof_find_frame(code, regs, &bp, &ip) ? bp + 8 : 0;

	for (uint64_t slot = SP(regs); slot - SP(regs) < MAX_FRAME_BYTES; slot += 8) {
		struct jfrprof_registers caller;
		enum verdict verdict;

		if (code->read_stack(stepper, slot, &ip))
			return slot == SP(regs) ? JFRPROF_STACK_UNREADABLE : JFRPROF_STACK_NO_RULE;
		/* Every word below bp has been refuted, so bp is the code's own. */
		if (slot == bp_return_slot) {
			jfrprof_return_to(regs, ip, slot, bp);
			return JFRPROF_STACK_CONTINUES;
		}
		if (--code->effort_left <= 0)
			break;
		if (!jfrprof_may_be_return_address(code, ip))
			continue;
		verdict = try_word(stepper, regs, slot, ip, bp_return_slot, &caller);
		if (verdict == PROVEN) {
			*regs = caller;
			return JFRPROF_STACK_CONTINUES;
		}
		if (verdict != REFUTED)
			return verdict == NEEDS_TABLE ? JFRPROF_STACK_NEEDS_TABLE :
							JFRPROF_STACK_NO_RULE;
	}
	return JFRPROF_STACK_NO_RULE;
}
