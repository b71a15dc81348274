// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compares the compiled table with libdw's reading of .eh_frame, at both ends of every row. The
 * two are compared by effect: each unwinds the same made-up registers over the same made-up memory.
 */
/* Build with: -lelf */
#include "files.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/hash.h"

#define RETURN_COLUMN 16

struct tally {
	size_t agree, set_aside, losing_registers;
};

/* Above every register, so that a CFA loaded from it counts as progress. */
static int read_made_up(void *context, __u64 address, __u64 *value)
{
	*value = hash_u64(address) >> 20 | 1ULL << 46;
	return 0;
}

static uint64_t load(uint64_t address)
{
	__u64 value;

	read_made_up(NULL, address, &value);
	return value;
}

static struct jfrprof_registers made_up_registers(uint64_t ip)
{
	struct jfrprof_registers regs = { .ip = ip,
					  .known = 0xffff,
					  .flags = JFRPROF_REGS_EXACT_IP };

	for (int i = 0; i < JFRPROF_NR_REGS; i++)
		regs.gpr[i] = i == JFRPROF_REG_SP ? 1 << 20 : (i + 2) << 24;
	return regs;
}

static uint64_t binary_operation(uint8_t atom, uint64_t left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right;
	default:
		assert_int_equal(atom, DW_OP_ge);
		return left >= right;
	}
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, const struct jfrprof_registers *regs,
			 uint64_t cfa)
{
	uint64_t stack[8] = { 0 }, *top = stack;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_breg0 + RETURN_COLUMN) {
			*++top = regs->ip + op->number;
		} else if (op->atom >= DW_OP_breg0 && op->atom < DW_OP_breg0 + RETURN_COLUMN) {
			*++top = regs->gpr[op->atom - DW_OP_breg0] + op->number;
		} else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
			*++top =
				regs->gpr[op->number] + (op->atom == DW_OP_bregx ? op->number2 : 0);
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			*top = load(*top);
		} else if (op->atom != DW_OP_stack_value) {
			top--;
			*top = binary_operation(op->atom, top[0], top[1]);
		}
	}
	return *top;
}

/* Returns false where the frame says nothing about the register, or calls it undefined. */
static bool caller_register(Dwarf_Frame *frame, int reg, const struct jfrprof_registers *regs,
			    uint64_t cfa, uint64_t *value)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, reg, memory, &ops, &count), 0);
	if (!count)
		return false;
	*value = evaluate(ops, count, regs, cfa);
	if (ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx)
		*value = load(*value);
	return true;
}

static void compare_registers(Dwarf_Frame *frame, const struct jfrprof_registers *before,
			      const struct jfrprof_registers *after)
{
	uint64_t cfa, expected = 0;
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	cfa = evaluate(ops, count, before, 0);
	assert_true(caller_register(frame, RETURN_COLUMN, before, cfa, &expected));
	assert_int_equal(after->ip, expected);
	assert_int_equal(after->gpr[JFRPROF_REG_SP], cfa);
	for (int reg = 0; reg < JFRPROF_NR_REGS; reg++) {
		expected = before->gpr[reg];
		caller_register(frame, reg, before, cfa, &expected);
		if (after->known & JFRPROF_REG_KNOWN(reg))
			assert_int_equal(after->gpr[reg], expected);
	}
}

/* Where CFI is silent about a frame that the code plainly makes, the code is believed. */
static bool is_overruled(Dwarf_Frame *frame, const struct jfrprof_unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	return count == 1 && ops->number == JFRPROF_REG_SP && ops->number2 == 8 &&
	       rule->kind == JFRPROF_RULE_SP && rule->offset > 8;
}

static void compare_at(Dwarf_Frame *frame, const struct unwind_table *table, uint64_t address,
		       struct tally *tally)
{
	const uint32_t restored =
		JFRPROF_REG_KNOWN(JFRPROF_REG_BP) | JFRPROF_REG_KNOWN(JFRPROF_REG_BX);
	struct jfrprof_registers before = made_up_registers(address), after = before;
	enum jfrprof_stack_end end =
		jfrprof_unwind_step(unwind_table_rule(table, address), &after, read_made_up, NULL);
	uint64_t unused;

	if (end == JFRPROF_STACK_NO_RULE ||
	    is_overruled(frame, unwind_table_rule(table, address))) {
		tally->set_aside++;
		return;
	}
	if (end == JFRPROF_STACK_COMPLETE) {
		/* Entry code, and the base of a makecontext() stack, end against the CFI's word. */
		tally->set_aside += caller_register(frame, RETURN_COLUMN, &before, 0, &unused);
		return;
	}
	assert_int_equal(end, JFRPROF_STACK_CONTINUES);
	jfrprof_unwind_settle(&after, read_made_up, NULL);
	compare_registers(frame, &before, &after);
	tally->agree++;
	tally->losing_registers += (after.known & restored) != restored;
}

/* In these libraries the code's addresses are also its file offsets. */
static void compare_file(const char *path, size_t least_rows)
{
	struct image image = image_read(path);
	struct unwind_table *table = image_table(image);
	const Elf64_Shdr *last = image_section(image, ".text");
	Elf *elf = elf_memory((char *)image.data, image.size);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct tally tally = { 0 };

	assert_int_equal(last->sh_addr, last->sh_offset);
	for (Dwarf_Addr address = 0, end; address < last->sh_addr + last->sh_size; address = end) {
		Dwarf_Frame *frame;

		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);
		compare_at(frame, table, address, &tally);
		compare_at(frame, table, end - 1, &tally);
		free(frame);
	}
	print_message("%s: %zu rows agree, %zu are set aside\n", path, tally.agree / 2,
		      tally.set_aside / 2);
	assert_true(tally.agree / 2 >= least_rows);
	/* longjmp(), setcontext() and their like, and assembly whose CFI is wrong. */
	assert_in_range(tally.set_aside / 2, 0, 20);
	assert_in_range(tally.losing_registers / 2, 0, 10);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	unwind_table_free(table);
	free(image.data);
}

static void libc_agrees_with_libdw(void **state)
{
	compare_file(LIBRARY("libc.so.6"), 20000);
}

static void the_loader_agrees_with_libdw(void **state)
{
	compare_file(LIBRARY("ld-linux-x86-64.so.2"), 1500);
}

static void libstdcxx_agrees_with_libdw(void **state)
{
	compare_file(LIBRARY("libstdc++.so.6"), 20000);
}

static void libcrypto_agrees_with_libdw(void **state)
{
	compare_file(LIBRARY("libcrypto.so.3"), 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees_with_libdw),
		cmocka_unit_test(the_loader_agrees_with_libdw),
		cmocka_unit_test(libstdcxx_agrees_with_libdw),
		cmocka_unit_test(libcrypto_agrees_with_libdw),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
