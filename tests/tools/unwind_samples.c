// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * unwind_samples INTERVAL_US CMD...
 *
 * Samples the running threads of CMD and its children with ptrace, so that the tables can be tried
 * on this machine's own processor, whose extensions select code that the guest never runs. A stack
 * is wrong if one of its return addresses does not follow a call. Prints a count of each verdict.
 */
#include <dirent.h>
#include <sys/wait.h>

#include "symbols/x86_64/instruction.h"
#include "tests/tools/traced_process.h"

#define MAX_CALL_LENGTH 8

static unsigned long complete, truncated, wrong;

static bool follows_call(pid_t pid, uint64_t address)
{
	uint8_t code[MAX_CALL_LENGTH];
	struct instruction instruction;

	/* No more is read than is needed: generated code can have a call in its first bytes. */
	for (size_t length = 2; length <= sizeof(code); length++) {
		if (traced_copy(pid, address - length, code, length) &&
		    instruction_decode(code, length, &instruction) &&
		    instruction.kind == INSTRUCTION_CALL && instruction.length == length)
			return true;
	}
	return false;
}

static bool is_plausible(const struct traced_process *process, const struct traced_stack *stack)
{
	for (size_t i = 1; i < stack->nr_frames; i++) {
		const struct jfrprof_unwind_rule *callee = traced_rule(stack->frames[i - 1]);
		uint8_t kind = traced_rule(stack->frames[i])->kind;

		/* These are reached without a call, and so is the base of a made-up stack. */
		if (callee->kind == JFRPROF_RULE_SIGNAL || kind == JFRPROF_RULE_SIGNAL ||
		    (callee->flags & JFRPROF_RULE_INTERRUPTS) || kind == JFRPROF_RULE_END)
			continue;
		/* In generated code no rule marks that base. */
		if (i == stack->nr_frames - 1 && stack->end == JFRPROF_STACK_COMPLETE &&
		    (stack->frames[i] & JFRPROF_FRAME_ANONYMOUS))
			continue;
		if (!follows_call(process->pid, traced_address(process, stack->frames[i]) + 1))
			return false;
	}
	return true;
}

static void judge(pid_t tid)
{
	static struct traced_process process;
	static struct traced_stack stack;
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &regs))
		return;
	process.pid = tid;
	traced_read_mappings(&process);
	traced_walk(&process, &regs, &stack);
	/* Another thread may have ended the process meanwhile. */
	if (ptrace(PTRACE_GETREGS, tid, NULL, &regs))
		return;
	if (!is_plausible(&process, &stack)) {
		wrong++;
		traced_print("wrong", &stack);
	} else if (stack.end != JFRPROF_STACK_COMPLETE) {
		truncated++;
		traced_print("truncated", &stack);
	} else {
		complete++;
	}
}

static void sample_thread(pid_t tid)
{
	int status;

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	if (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
		return;
	judge(tid);
	/* If it stopped for a signal rather than for us, pass that on. */
	if (ptrace(PTRACE_DETACH, tid, NULL, status >> 16 ? 0L : (long)WSTOPSIG(status)))
		waitpid(tid, &status, __WALL);
}

static char *read_task_file(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
	ssize_t length;
	int fd;

	snprintf(text, size, "/proc/%d/task/%d/%s", pid, tid, name);
	fd = open(text, O_RDONLY);
	length = fd < 0 ? 0 : read(fd, text, size - 1);
	text[length < 0 ? 0 : length] = 0;
	if (fd >= 0)
		close(fd);
	return text;
}

static void sample_process(pid_t pid)
{
	const struct dirent *entry;
	char text[1024], *at;
	pid_t tid, child;
	DIR *tasks;

	snprintf(text, sizeof(text), "/proc/%d/task", pid);
	tasks = opendir(text);
	if (!tasks)
		return;
	/* cppcheck-suppress readdirCalled */
	while ((entry = readdir(tasks))) {
		tid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (strstr(read_task_file(pid, tid, "stat", text, sizeof(text)), ") R "))
			sample_thread(tid);
		at = read_task_file(pid, tid, "children", text, sizeof(text));
		while ((child = (pid_t)strtol(at, &at, 10)))
			sample_process(child);
	}
	closedir(tasks);
}

int main(int argc, char **argv)
{
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: unwind_samples INTERVAL_US CMD...");
	pid = fork();
	if (!pid) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	while (!usleep(strtoul(argv[1], NULL, 10)) && !waitpid(pid, NULL, WNOHANG))
		sample_process(pid);
	printf("complete %lu\ntruncated %lu\nwrong %lu\n", complete, truncated, wrong);
	return 0;
}
