// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>
#include <linux/prandom.h>

#include <asm/sigcontext.h>
#include <asm/ucontext.h>

#include "uapi/jfrprof_unwind.h"

#define BASE 0x7000ULL
#define WORD(n) (BASE + 8 * (n))

struct machine {
	u64 stack[40];
	struct jfrprof_registers regs;
};

static int read_stack(void *context, __u64 address, __u64 *value)
{
	const struct machine *machine = context;

	if (address - BASE >= sizeof(machine->stack) || address % 8)
		return -EFAULT;
	*value = machine->stack[(address - BASE) / 8];
	return 0;
}

static int make_machine(struct kunit *test)
{
	struct machine *machine = kunit_kzalloc(test, sizeof(*machine), GFP_KERNEL);

	if (!machine)
		return -ENOMEM;
	machine->regs.ip = 0x1000;
	machine->regs.gpr[JFRPROF_REG_SP] = BASE;
	machine->regs.known = 0xffff;
	machine->regs.flags = JFRPROF_REGS_EXACT_IP;
	test->priv = machine;
	return 0;
}

static enum jfrprof_stack_end step_by(struct machine *machine,
				      const struct jfrprof_unwind_rule *rule)
{
	return jfrprof_unwind_step(rule, &machine->regs, read_stack, machine);
}

#define step(machine, ...) step_by(machine, &(struct jfrprof_unwind_rule){ __VA_ARGS__ })

static void a_saved_bp_serves_the_callers_rule(struct kunit *test)
{
	struct machine *m = test->priv;

	m->stack[1] = WORD(10);
	m->stack[2] = 0x2000;
	m->stack[11] = 0x3000;
	KUNIT_ASSERT_EQ(test, step(m, .kind = JFRPROF_RULE_SP, .offset = 24, .bp_slot = -8), 0);
	KUNIT_EXPECT_EQ(test, m->regs.ip, 0x2000);
	KUNIT_EXPECT_EQ(test, m->regs.flags & JFRPROF_REGS_EXACT_IP, 0);
	KUNIT_ASSERT_EQ(
		test, step(m, .kind = JFRPROF_RULE_REGISTER, .base = JFRPROF_REG_BP, .offset = 16),
		0);
	KUNIT_EXPECT_EQ(test, m->regs.ip, 0x3000);
	KUNIT_EXPECT_EQ(test, m->regs.gpr[JFRPROF_REG_SP], WORD(12));
}

static void a_lost_register_truncates_the_stack(struct kunit *test)
{
	struct machine *m = test->priv;

	m->stack[0] = 0x2000;
	m->regs.gpr[11] = WORD(4);
	KUNIT_ASSERT_EQ(test, step(m, .kind = JFRPROF_RULE_SP, .offset = 8, .lost = BIT(11)), 0);
	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_REGISTER, .base = 11),
			JFRPROF_STACK_UNKNOWN_REGISTER);
}

static void a_signal_frame_has_the_kernels_layout(struct kunit *test)
{
	struct machine *m = test->priv;
	struct sigcontext *saved = (void *)m->stack + offsetof(struct ucontext, uc_mcontext);

	saved->ip = 0x4000;
	saved->sp = 0x5000;
	saved->bp = 0x66;
	saved->bx = 0x33;
	saved->r14 = 0xee;
	KUNIT_ASSERT_EQ(test, step(m, .kind = JFRPROF_RULE_SIGNAL), 0);
	jfrprof_unwind_settle(&m->regs, read_stack, m);
	KUNIT_EXPECT_EQ(test, m->regs.ip, 0x4000);
	KUNIT_EXPECT_EQ(test, m->regs.flags, JFRPROF_REGS_EXACT_IP);
	KUNIT_EXPECT_EQ(test, m->regs.gpr[JFRPROF_REG_SP], 0x5000);
	KUNIT_EXPECT_EQ(test, m->regs.gpr[JFRPROF_REG_BP], 0x66);
	KUNIT_EXPECT_EQ(test, m->regs.gpr[JFRPROF_REG_BX], 0x33);
	KUNIT_EXPECT_EQ(test, m->regs.gpr[14], 0xee);
}

static void a_frame_pointer_cycle_is_caught(struct kunit *test)
{
	struct machine *m = test->priv;

	m->regs.gpr[JFRPROF_REG_BP] = m->stack[4] = WORD(4);
	m->stack[5] = 0x2000;
	KUNIT_ASSERT_EQ(test, step(m, .kind = JFRPROF_RULE_FRAME_POINTER), 0);
	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_FRAME_POINTER),
			JFRPROF_STACK_NO_PROGRESS);
}

static void only_the_end_rule_completes_a_stack(struct kunit *test)
{
	struct machine *m = test->priv;

	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_NONE), JFRPROF_STACK_NO_RULE);
	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_SP, .offset = 8),
			JFRPROF_STACK_BAD_ADDRESS);
	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_SP, .offset = 4096),
			JFRPROF_STACK_UNREADABLE);
	KUNIT_EXPECT_EQ(test, step(m, .kind = JFRPROF_RULE_END), JFRPROF_STACK_COMPLETE);
}

/* KASAN and UBSAN judge the steps that succeed. */
static void a_failed_step_leaves_the_registers_alone(struct kunit *test)
{
	unsigned int round, i, failed = 0, succeeded = 0;
	struct machine *m = test->priv;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (i = 0; i < ARRAY_SIZE(m->stack); i++)
		m->stack[i] = WORD(prandom_u32_state(&random) % 48);
	for (round = 0; round < 5000; round++) {
		struct jfrprof_registers before;
		struct jfrprof_unwind_rule rule;

		prandom_bytes_state(&random, &rule, sizeof(rule));
		rule.kind %= 16;
		rule.flags %= 8;
		rule.base %= 17;
		rule.operand %= 17;
		rule.offset = rule.offset % 8 * 8;
		rule.addend = rule.addend % 4 * 8;
		if (!jfrprof_unwind_rule_valid(&rule))
			continue;
		for (i = 0; i < JFRPROF_NR_REGS; i++)
			m->regs.gpr[i] = WORD(prandom_u32_state(&random) % 24);
		m->regs.known = 0xffff;
		before = m->regs;
		if (step_by(m, &rule) == JFRPROF_STACK_CONTINUES) {
			succeeded++;
			continue;
		}
		failed++;
		KUNIT_ASSERT_MEMEQ(test, &m->regs, &before, sizeof(before));
	}
	KUNIT_EXPECT_GT(test, failed, 100);
	KUNIT_EXPECT_GT(test, succeeded, 100);
}

static struct kunit_case step_cases[] = { KUNIT_CASE(a_saved_bp_serves_the_callers_rule),
					  KUNIT_CASE(a_lost_register_truncates_the_stack),
					  KUNIT_CASE(a_signal_frame_has_the_kernels_layout),
					  KUNIT_CASE(a_frame_pointer_cycle_is_caught),
					  KUNIT_CASE(only_the_end_rule_completes_a_stack),
					  KUNIT_CASE(a_failed_step_leaves_the_registers_alone),
					  {} };

static struct kunit_suite step_suite = {
	.name = "jfrprof_frame_step",
	.init = make_machine,
	.test_cases = step_cases,
};
kunit_test_suite(step_suite);
