// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * unwind_steps [--from-entry] MAX_STEPS CMD...
 *
 * Single-steps CMD's first thread from its first instruction, or from the program's own entry
 * point. At each one the product's stack is compared with libdw's, and with the calls that were
 * seen to be made and have not returned: the second judge also knows code for which libdw has no
 * information. Prints a count of each verdict.
 */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "symbols/x86_64/instruction.h"
#include "tests/tools/traced_process.h"

#define MAX_INSTRUCTION_LENGTH 15
#define MAX_REPORTS 200

/* Addresses leaf first, each pointing into the instruction that its frame is at. */
struct addresses {
	size_t count;
	uint64_t items[MAX_FRAMES];
};

struct seen_call {
	uint64_t slot; /* where its return address is; sp passes it on return */
	uint64_t address;
	bool is_signal; /* ends with sigreturn instead */
};

struct tracer {
	struct traced_process process;
	Dwfl *dwfl;
	struct seen_call calls[MAX_FRAMES];
	size_t nr_calls;
	unsigned long steps, like_libdw, like_calls_only, truncated, wrong;
};

static void report_modules(struct tracer *tracer)
{
	traced_read_mappings(&tracer->process);
	dwfl_report_begin(tracer->dwfl);
	if (dwfl_linux_proc_report(tracer->dwfl, tracer->process.pid) ||
	    dwfl_report_end(tracer->dwfl, NULL, NULL))
		errx(1, "libdw: %s", dwfl_errmsg(-1));
}

static int take_libdw_frame(Dwfl_Frame *frame, void *context)
{
	struct addresses *addresses = context;
	bool is_exact;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_exact) || addresses->count == MAX_FRAMES)
		return DWARF_CB_ABORT;
	addresses->items[addresses->count++] = pc - !is_exact;
	return DWARF_CB_OK;
}

static bool same_addresses(const struct tracer *tracer, const struct traced_stack *stack,
			   const struct addresses *expected)
{
	if (stack->nr_frames > expected->count ||
	    (stack->end == JFRPROF_STACK_COMPLETE && stack->nr_frames != expected->count))
		return false;
	for (size_t i = 0; i < stack->nr_frames; i++) {
		uint64_t address = traced_address(&tracer->process, stack->frames[i]);

		/* libdw counts the return into a signal trampoline as an exact address. */
		if (address != expected->items[i] &&
		    (traced_rule(stack->frames[i])->kind != JFRPROF_RULE_SIGNAL ||
		     address + 1 != expected->items[i]))
			return false;
	}
	return true;
}

/* libdw follows bp there, whoever's it is. */
static bool has_generated_code(const struct traced_stack *stack)
{
	for (size_t i = 0; i < stack->nr_frames; i++) {
		if (stack->frames[i] & JFRPROF_FRAME_ANONYMOUS)
			return true;
	}
	return false;
}

static void judge(struct tracer *tracer, const struct user_regs_struct *regs)
{
	static struct addresses from_libdw, from_calls;
	static struct traced_stack stack;
	bool like_libdw, like_calls;

	traced_walk(&tracer->process, regs, &stack);
	from_libdw.count = 0;
	dwfl_getthread_frames(tracer->dwfl, tracer->process.pid, take_libdw_frame, &from_libdw);
	from_calls.items[0] = regs->rip;
	for (from_calls.count = 1; from_calls.count <= tracer->nr_calls; from_calls.count++)
		from_calls.items[from_calls.count] =
			tracer->calls[tracer->nr_calls - from_calls.count].address;
	like_libdw = !has_generated_code(&stack) && same_addresses(tracer, &stack, &from_libdw);
	like_calls = same_addresses(tracer, &stack, &from_calls);
	tracer->steps++;
	if (!like_libdw && !like_calls) {
		if (tracer->wrong++ < MAX_REPORTS)
			traced_print("wrong", &stack);
	} else if (stack.end != JFRPROF_STACK_COMPLETE) {
		if (tracer->truncated++ < MAX_REPORTS)
			traced_print("truncated", &stack);
	} else if (like_libdw) {
		tracer->like_libdw++;
	} else {
		tracer->like_calls_only++;
	}
}

static void push_call(struct tracer *tracer, struct seen_call call)
{
	if (tracer->nr_calls == MAX_FRAMES - 1)
		errx(1, "the stack is too deep");
	tracer->calls[tracer->nr_calls++] = call;
}

static enum instruction_kind kind_at(pid_t pid, uint64_t address)
{
	uint8_t code[MAX_INSTRUCTION_LENGTH];
	struct instruction instruction;

	if (!traced_copy(pid, address, code, sizeof(code)) ||
	    !instruction_decode(code, sizeof(code), &instruction))
		return INSTRUCTION_PLAIN;
	return instruction.kind;
}

static void follow_calls(struct tracer *tracer, const struct user_regs_struct *before,
			 const struct user_regs_struct *now, bool entered_handler)
{
	enum instruction_kind kind = kind_at(tracer->process.pid, before->rip);
	uint64_t top = 0;

	traced_copy(tracer->process.pid, now->rsp, &top, sizeof(top));
	if (entered_handler) {
		push_call(tracer, (struct seen_call){ .address = before->rip, .is_signal = true });
		push_call(tracer, (struct seen_call){ now->rsp, top - 1, false });
		return;
	}
	if (kind == INSTRUCTION_CALL && now->rsp != before->rsp)
		push_call(tracer, (struct seen_call){ now->rsp, top - 1, false });
	/* vfork() pops its return address for a while, but has not left until it jumps. */
	if (kind != INSTRUCTION_RETURN && kind != INSTRUCTION_JUMP && kind != INSTRUCTION_SYSCALL)
		return;
	if (kind == INSTRUCTION_SYSCALL && before->rax != SYS_rt_sigreturn)
		return;
	for (; tracer->nr_calls; tracer->nr_calls--) {
		const struct seen_call *call = &tracer->calls[tracer->nr_calls - 1];

		if (call->is_signal ? now->rip != call->address : now->rsp <= call->slot)
			break;
	}
}

static pid_t start(char **command)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status) ||
	    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL))
		errx(1, "cannot trace %s", command[0]);
	return pid;
}

static uint64_t entry_point(pid_t pid)
{
	Elf64_auxv_t entry = { 0 };
	char path[32];
	FILE *vector;

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
	vector = fopen(path, "r");
	while (entry.a_type != AT_ENTRY) {
		if (!vector || fread(&entry, sizeof(entry), 1, vector) != 1)
			errx(1, "cannot read %s", path);
	}
	fclose(vector);
	return entry.a_un.a_val;
}

static void run_to_entry(pid_t pid)
{
	const long breakpoint = 0xcc;
	uint64_t entry = entry_point(pid);
	long code = ptrace(PTRACE_PEEKTEXT, pid, entry, NULL);

	if (ptrace(PTRACE_POKETEXT, pid, entry, breakpoint) ||
	    ptrace(PTRACE_CONT, pid, NULL, NULL) || waitpid(pid, NULL, 0) != pid ||
	    ptrace(PTRACE_POKETEXT, pid, entry, code) ||
	    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rip), entry))
		err(1, "cannot run to the entry point");
}

static void run(struct tracer *tracer, unsigned long max_steps)
{
	struct user_regs_struct before, now;
	pid_t pid = tracer->process.pid;
	long pending = 0;
	int status;

	ptrace(PTRACE_GETREGS, pid, NULL, &now);
	while (tracer->steps < max_steps) {
		judge(tracer, &now);
		before = now;
		if (ptrace(PTRACE_SINGLESTEP, pid, NULL, pending) || waitpid(pid, &status, 0) < 0)
			err(1, "cannot step");
		if (!WIFSTOPPED(status))
			return;
		ptrace(PTRACE_GETREGS, pid, NULL, &now);
		if (now.orig_rax == SYS_mmap || now.orig_rax == SYS_munmap)
			report_modules(tracer);
		/* The kernel passes a handler the signal's number; one that is ignored has none. */
		follow_calls(tracer, &before, &now,
			     pending && (long)now.rdi == pending && now.rdx == now.rsp + 8);
		pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	}
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word crc, char **path)
{
	(void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc;
	*path = NULL;
	return -1;
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_linux_proc_find_elf,
		.find_debuginfo = find_no_debug_file,
	};
	static struct tracer tracer;
	int first = 1 + (argc > 1 && !strcmp(argv[1], "--from-entry"));

	if (argc < first + 2)
		errx(2, "usage: unwind_steps [--from-entry] MAX_STEPS CMD...");
	tracer.process.pid = start(argv + first + 1);
	if (first == 2)
		run_to_entry(tracer.process.pid);
	tracer.dwfl = dwfl_begin(&callbacks);
	report_modules(&tracer);
	if (dwfl_linux_proc_attach(tracer.dwfl, tracer.process.pid, true))
		errx(1, "libdw: %s", dwfl_errmsg(-1));
	run(&tracer, strtoul(argv[first], NULL, 10));
	printf("steps %lu\nlike_libdw %lu\nlike_calls_only %lu\ntruncated %lu\nwrong %lu\n",
	       tracer.steps, tracer.like_libdw, tracer.like_calls_only, tracer.truncated,
	       tracer.wrong);
	return 0;
}
