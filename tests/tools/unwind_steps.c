// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * unwind_steps [--no-libdw] MAX_STEPS CMD...
 *
 * Single-steps CMD's first thread from its first instruction. At each one the product's stack is
 * compared with libdw's, and with the calls that were seen to be made and have not returned: the
 * second judge also knows code for which libdw has no information. Prints a count of each verdict.
 */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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
	if (!tracer->dwfl)
		return;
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

static void judge(struct tracer *tracer, const struct user_regs_struct *regs)
{
	static struct addresses from_libdw, from_calls;
	static struct traced_stack stack;
	bool like_libdw, like_calls;

	traced_walk(&tracer->process, regs, &stack);
	from_libdw.count = 0;
	if (tracer->dwfl)
		dwfl_getthread_frames(tracer->dwfl, tracer->process.pid, take_libdw_frame,
				      &from_libdw);
	from_calls.items[0] = regs->rip;
	for (from_calls.count = 1; from_calls.count <= tracer->nr_calls; from_calls.count++)
		from_calls.items[from_calls.count] =
			tracer->calls[tracer->nr_calls - from_calls.count].address;
	like_libdw = same_addresses(tracer, &stack, &from_libdw);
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

static void follow_calls(struct tracer *tracer, const struct user_regs_struct *before,
			 const struct user_regs_struct *now, bool entered_handler)
{
	uint64_t top = 0;

	traced_copy(tracer->process.pid, now->rsp, &top, sizeof(top));
	if (entered_handler) {
		push_call(tracer, (struct seen_call){ .address = before->rip, .is_signal = true });
		push_call(tracer, (struct seen_call){ now->rsp, top - 1, false });
		return;
	}
	if (now->rsp == before->rsp - 8 && top - before->rip - 1 < MAX_INSTRUCTION_LENGTH) {
		push_call(tracer, (struct seen_call){ now->rsp, top - 1, false });
		return;
	}
	/* vfork() keeps its return address in a register for a while, but has not jumped. */
	if (now->rip - before->rip <= MAX_INSTRUCTION_LENGTH && tracer->nr_calls &&
	    now->rip != tracer->calls[tracer->nr_calls - 1].address + 1 &&
	    !tracer->calls[tracer->nr_calls - 1].is_signal && now->rsp - before->rsp <= 8)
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
	int first = 1 + (argc > 1 && !strcmp(argv[1], "--no-libdw"));

	if (argc < first + 2)
		errx(2, "usage: unwind_steps [--no-libdw] MAX_STEPS CMD...");
	tracer.process.pid = start(argv + first + 1);
	tracer.dwfl = first == 1 ? dwfl_begin(&callbacks) : NULL;
	report_modules(&tracer);
	if (tracer.dwfl && dwfl_linux_proc_attach(tracer.dwfl, tracer.process.pid, true))
		errx(1, "libdw: %s", dwfl_errmsg(-1));
	run(&tracer, strtoul(argv[first], NULL, 10));
	printf("steps %lu\nlike_libdw %lu\nlike_calls_only %lu\ntruncated %lu\nwrong %lu\n",
	       tracer.steps, tracer.like_libdw, tracer.like_calls_only, tracer.truncated,
	       tracer.wrong);
	return 0;
}
