/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The hot path of the whole profiler: steps over common frames with all its state in machine
 * registers. It follows only sp and bp, so a walk that turns out to need more is done again.
 */
#ifndef JFRPROF_KMOD_ARCH_X86_64_QUICK_WALK_H
#define JFRPROF_KMOD_ARCH_X86_64_QUICK_WALK_H

#include "arch/x86_64/page_table.h"
#include "arch/x86_64/user_words.h"
#include "core/rule_cache.h"

/* A stride is the frame's size, or the first plus an offset, or the second. Both pass any limit. */
#define JFRPROF_STRIDE_BY_BP BIT_ULL(61)
#define JFRPROF_STRIDE_NONE BIT_ULL(62)

static inline u64 jfrprof_stride_of(const struct jfrprof_unwind_rule *rule)
{
	if (rule->flags || rule->bp_slot > 0 ||
	    (!rule->bp_slot && (rule->lost & JFRPROF_REG_KNOWN(JFRPROF_REG_BP))))
		return JFRPROF_STRIDE_NONE;
	if (rule->kind == JFRPROF_RULE_SP)
		return rule->offset;
	return rule->kind == JFRPROF_RULE_REGISTER && rule->base == JFRPROF_REG_BP &&
			       rule->offset >= 0 ?
		       JFRPROF_STRIDE_BY_BP + rule->offset :
		       JFRPROF_STRIDE_NONE;
}

struct jfrprof_quick_walk {
	struct jfrprof_walk_cache *cache;
	u64 serial, trusted;
	struct jfrprof_page_table table;
	const u64 *last;	   /* no frame is taken from here on */
	long pointers_from_frames; /* in words */

	/* Results, of the first frame that was not taken. */
	const struct jfrprof_cached_rule *entry; /* NULL unless it is cached and trusted */
	u64 ip, sp;
	u64 bp_after; /* bp is saved in the word before this; 0 if it is as it was */
};

/* Whether the word before @end lies in one plain page. */
static __always_inline bool is_plain_word(const struct jfrprof_quick_walk *quick, u64 end)
{
	return offset_in_page(end - 1) >= sizeof(u64) - 1 &&
	       jfrprof_page_table_allows(&quick->table, end - 1);
}

/* The highest that sp can go within its page. It bounds the depth too: each frame has a word. */
static __always_inline u64 limit_from(const struct jfrprof_quick_walk *quick, u64 sp,
				      const u64 *frame)
{
	return min_t(u64, PAGE_ALIGN(sp), sp + (quick->last - frame - 1) * sizeof(u64));
}

/* Where a walk stands. */
struct jfrprof_quick_state {
	unsigned long place; /* of the next frame's rule, in bytes from the start of the cache */
	u64 *frame;
	u64 ip, sp, bp_after;
	/* The page in use: the least that bp_after can be in it, and the most that sp may become. */
	u64 low, limit;
};

/*
 * Takes the frame whose CFA is @cfa, and its callers for as long as each has a common rule in the
 * cache, and stays within the page. In assembly, since the compiler needs a quarter
 * more instructions. A read that faults gives 0, which is no caller and no CFA.
 */
/* clang-format off */
static __always_inline void take_frames_in_page(const struct jfrprof_quick_walk *quick,
						struct jfrprof_quick_state *at, u64 cfa,
						const bool with_pointers)
{
#define RULE(field) "%c[" #field "](%[cache], %[place])"
#define OFFSET(name, field) [name] "i"(offsetof(struct jfrprof_cached_rule, field))
	/* Counted from just past the limit, an addition that passes it carries. */
	const u64 base = at->limit + 1, salt = jfrprof_caller_salt(quick->serial);

	cfa -= base + 8;
	at->bp_after -= base;
	asm volatile(
		/* The step to a CFA, given less 8, that is within the limit. */
		"1:	lea 8(%[cfa]), %[sp]\n"
		"2:	mov -8(%[base], %[sp]), %[ip]\n"
		"3:	mov " RULE(name) ", %[cfa]\n"
		"	mov %[cfa], (%[frame])\n"
		"	add $8, %[frame]\n"
		"	.if %c[with_pointers]\n"
		"	lea (%[base], %[sp]), %[cfa]\n"
		"	mov %[cfa], (%[frame], %[pointers], 8)\n"
		"	.endif\n"
		/* A slot is negative, so adding it carries unless there is none. */
		"	movswq " RULE(bp_slot) ", %[cfa]\n"
		"	add %[sp], %[cfa]\n"
		"	cmovc %[cfa], %[bp_after]\n"
		/* The caller's rule: see jfrprof_caller_place(). */
		"	imul %[factor], %k[ip], %k[place]\n"
		"	and %[mask], %k[place]\n"
		"	xor %[salt], %[ip]\n"
		"	cmp %[ip], " RULE(key) "\n"
		"	jne 7f\n"
		"8:	test %[trusted], " RULE(region_bit) "\n"
		"	jz 6f\n"
		"	add " RULE(stride) ", %[sp]\n"
		"	jnc 2b\n"
		/* Not within the limit, so perhaps a rule by bp. */
		"	sub " RULE(stride) ", %[sp]\n"
		"	cmpb %[by_bp], 7+" RULE(stride) "\n"
		"	jne 6f\n"
		"	cmp %[low], %[bp_after]\n"
		"	jl 6f\n"
		"4:	mov -8(%[base], %[bp_after]), %[cfa]\n"
		"5:	btr $63, %[cfa]\n" /* see jfrprof_user_half() */
		"	jc 6f\n"
		"	add " RULE(stride) ", %[cfa]\n"
		"	sub %[base_by_bp], %[cfa]\n"
		"	jnc 6f\n"
		"	sub $8, %[cfa]\n"
		"	cmp %[sp], %[cfa]\n"
		"	jge 1b\n"
		"	jmp 6f\n"
		/* The key's second place. */
		"7:	xor %[second], %k[place]\n"
		"	cmp %[ip], " RULE(key) "\n"
		"	je 8b\n"
		"6:\n"
		_ASM_EXTABLE_TYPE_REG(2b, 3b, EX_TYPE_ZERO_REG, %[ip])
		_ASM_EXTABLE_TYPE_REG(4b, 5b, EX_TYPE_ZERO_REG, %[cfa])
		: [place] "+&r"(at->place), [frame] "+&r"(at->frame), [ip] "=&r"(at->ip),
		  [sp] "=&r"(at->sp), [bp_after] "+&r"(at->bp_after), [cfa] "+&r"(cfa)
		: [cache] "r"(quick->cache), [salt] "r"(salt), [trusted] "r"(quick->trusted),
		  [low] "rm"(at->low - base), [base] "r"(base),
		  [base_by_bp] "rm"(base + JFRPROF_STRIDE_BY_BP),
		  [pointers] "r"(with_pointers ? (u64)quick->pointers_from_frames : salt),
		  [with_pointers] "i"(with_pointers), [by_bp] "i"(JFRPROF_STRIDE_BY_BP >> 56),
		  [factor] "i"(JFRPROF_CALLER_FACTOR), [mask] "i"(JFRPROF_CALLER_MASK),
		  [second] "i"(sizeof(struct jfrprof_cached_rule)),
		  OFFSET(key, key), OFFSET(name, frame),
		  OFFSET(region_bit, region_bit), OFFSET(stride, stride),
		  OFFSET(bp_slot, rule.bp_slot)
		: "memory", "cc");
	at->ip ^= salt;
	at->sp += base;
	at->bp_after += base;
#undef OFFSET
#undef RULE
}
/* clang-format on */

/* The next frame's CFA by its rule @entry, or 0. */
static __always_inline u64 next_cfa(const struct jfrprof_quick_walk *quick,
				    const struct jfrprof_quick_state *at,
				    const struct jfrprof_cached_rule *entry,
				    const struct jfrprof_registers *registers)
{
	u64 bp;

	if (entry->stride < JFRPROF_STRIDE_BY_BP)
		return at->sp + entry->stride;
	if (entry->stride == JFRPROF_STRIDE_NONE)
		return 0;
	if (!at->bp_after && (registers->known & JFRPROF_REG_KNOWN(JFRPROF_REG_BP)))
		bp = registers->gpr[JFRPROF_REG_BP];
	else if (at->bp_after >= at->low || is_plain_word(quick, at->bp_after))
		bp = jfrprof_user_load(u64, at->bp_after - sizeof(u64));
	else
		return 0;
	bp += entry->rule.offset;
	return (s64)bp >= (s64)(at->sp + sizeof(u64)) ? jfrprof_user_half(bp) : 0;
}

/*
 * Starts with the frame of @registers, whose sp is in the user's half and whose rule is @entry, in the
 * cache. Fills @frame for as long as each rule is common, cached and trusted, and each word is in a
 * page that quick->table allows. Returns the next free frame. A fault gives an ip of 0.
 */
static __always_inline u64 *jfrprof_quick_walk(struct jfrprof_quick_walk *quick,
					       const struct jfrprof_cached_rule *entry,
					       const struct jfrprof_registers *registers,
					       u64 *frame, const bool with_pointers)
{
	struct jfrprof_quick_state at = { .frame = frame,
					  .sp = registers->gpr[JFRPROF_REG_SP],
					  .low = U64_MAX };
	u64 cfa;

	static_assert(offsetof(struct jfrprof_walk_cache, callers) == 0);
	if (unlikely(registers->known & JFRPROF_REG_DEFERRED(JFRPROF_REG_BP))) {
		at.bp_after = registers->gpr[JFRPROF_REG_BP] + sizeof(u64);
		if (!(registers->known & JFRPROF_REG_KNOWN(JFRPROF_REG_BP)) || !at.bp_after ||
		    at.bp_after > at.sp)
			return frame;
	}
	if (with_pointers)
		frame[quick->pointers_from_frames] = at.sp;
	jfrprof_user_access_open();
	while ((cfa = next_cfa(quick, &at, entry, registers))) {
		if (cfa > at.limit) {
			if (at.frame >= quick->last || !is_plain_word(quick, cfa))
				break;
			at.low = ((cfa - 1) & PAGE_MASK) + sizeof(u64);
			at.limit = limit_from(quick, cfa, at.frame);
		}
		at.place = (void *)entry - (void *)quick->cache;
		take_frames_in_page(quick, &at, cfa, with_pointers);
		entry = (void *)quick->cache + at.place;
		if (unlikely(!jfrprof_rule_is_for(entry, at.ip, quick->serial) ||
			     !(entry->region_bit & quick->trusted))) {
			entry = NULL;
			break;
		}
	}
	user_access_end();
	quick->entry = entry;
	quick->ip = at.ip;
	quick->sp = at.sp;
	quick->bp_after = at.bp_after;
	return at.frame;
}

/* Makes @registers those of the frame at which a quick walk that took some has stopped. */
static inline void jfrprof_quick_walk_hand_over(const struct jfrprof_quick_walk *quick,
						struct jfrprof_registers *registers)
{
	registers->ip = quick->ip;
	registers->gpr[JFRPROF_REG_SP] = quick->sp;
	registers->flags &= ~JFRPROF_REGS_EXACT_IP;
	registers->known &= JFRPROF_REG_KNOWN(JFRPROF_REG_SP) | JFRPROF_REG_KNOWN(JFRPROF_REG_BP);
	if (quick->bp_after)
		jfrprof_unwind_defer(registers, JFRPROF_REG_BP, quick->bp_after - sizeof(u64));
}

#endif
