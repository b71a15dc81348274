// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof doctor: checks what recording needs, and gives the command that mends each fault. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "base/privileges.h"
#include "cli/commands.h"
#include "source/perf/perf.h"

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
/* The inode number that the kernel reserves for the initial user namespace. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
#define LOAD_COMMANDS "sudo modprobe jfrprof, or in the source tree: make && sudo insmod jfrprof.ko"

static const char usage[] =
	"Usage: jfrprof doctor\n"
	"Say which sources work here: the module, and perf events. Check the kernel, its headers,\n"
	"Secure Boot, lockdown, the device and your rights, and print the command that fixes each\n"
	"fault. Changes nothing. The status is 0 if you can record with either source.\n"
	"\n  -h, --help  print this text\n";

/* A problem stands in the way of a source. While the other works, it is shown as a note. */
enum verdict {
	FINE,
	NOTE,
	PROBLEM,
};

struct examination {
	struct utsname kernel;
	bool module_loaded;
	const char *subject;
	int problems; /* of the source that is being checked */
	bool other_source_works;
};

static __attribute__((format(printf, 3, 4))) void say(struct examination *exam,
						      enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = {
		[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM"
	};
	va_list arguments;

	printf("%-9s%-14s", words[exam->other_source_works ? MIN(verdict, NOTE) : verdict],
	       exam->subject);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	exam->problems += verdict == PROBLEM;
}

#define advise(format, ...) printf("%23sfix: " format "\n", "", ##__VA_ARGS__)

struct text {
	char bytes[128];
};

/* The start of a file, without a final newline; empty if it cannot be read. */
static struct text read_text(const char *path)
{
	struct text text = { "" };
	FILE *file = fopen(path, "re");
	size_t length;

	if (!file)
		return text;
	length = fread(text.bytes, 1, sizeof(text.bytes) - 1, file);
	if (length && text.bytes[length - 1] == '\n')
		text.bytes[length - 1] = '\0';
	fclose(file);
	return text;
}

static bool file_contains(const char *path, const char *word)
{
	struct text text = read_text(path);

	return strstr(text.bytes, word);
}

/* What would keep the module from being built or loaded no longer matters once it is. */
static enum verdict obstacle_to_loading(const struct examination *exam)
{
	return exam->module_loaded ? NOTE : PROBLEM;
}

/*
 * The module refuses kernels without the fix for CVE-2023-3269, which brought this function. Vendors
 * backport it, and Debian's release names leave the patch level out.
 */
static bool lacks_stack_growth_fix(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool lacks = symbols;
	char line[1024];

	while (lacks && fgets(line, sizeof(line), symbols))
		lacks = !strstr(line, " lock_mm_and_find_vma");
	if (symbols)
		fclose(symbols);
	return lacks;
}

static void check_kernel(struct examination *exam)
{
	const struct utsname *kernel = &exam->kernel;
	const char *fault = NULL;

	if (strcmp(kernel->machine, "x86_64"))
		fault = "only x86-64 is supported";
	else if (strverscmp(kernel->release, "6.1") < 0)
		fault = "the module needs 6.1.37 or later";
	else if (!exam->module_loaded && lacks_stack_growth_fix())
		fault = "the module needs the fix for CVE-2023-3269, as in 6.1.37, 6.3.11 and 6.4.1";
	else if (strstr(kernel->version, "PREEMPT_RT"))
		fault = "PREEMPT_RT is not supported";
	if (!fault) {
		say(exam, FINE, "Linux %s on %s", kernel->release, kernel->machine);
		return;
	}
	say(exam, PROBLEM, "Linux %s on %s: %s", kernel->release, kernel->machine, fault);
	advise("boot a standard kernel (Debian 12 or later: sudo apt install linux-image-amd64)");
}

static void check_headers(struct examination *exam)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/lib/modules/%s/build", exam->kernel.release);
	if (!access(path, F_OK)) {
		say(exam, FINE, "%s", path);
		return;
	}
	say(exam, obstacle_to_loading(exam), "there is no %s, which building the module needs",
	    path);
	advise("sudo apt install linux-headers-%s (Fedora: sudo dnf install kernel-devel)",
	       exam->kernel.release);
}

static void check_module(struct examination *exam)
{
	struct text version = read_text("/sys/module/jfrprof/version");

	if (!exam->module_loaded && file_contains("/proc/sys/kernel/modules_disabled", "1")) {
		say(exam, PROBLEM, "not loaded, and kernel.modules_disabled forbids loading it");
		advise("echo jfrprof | sudo tee /etc/modules-load.d/jfrprof.conf, and reboot");
	} else if (!exam->module_loaded) {
		say(exam, PROBLEM, "not loaded");
		advise(LOAD_COMMANDS);
	} else if (strcmp(version.bytes, JFRPROF_VERSION)) {
		say(exam, NOTE, "version %s is loaded, but this tool is " JFRPROF_VERSION,
		    version.bytes);
		advise("sudo rmmod jfrprof && " LOAD_COMMANDS);
	} else {
		say(exam, FINE, "version %s is loaded", version.bytes);
	}
}

static void check_secure_boot(struct examination *exam)
{
	/* An EFI variable's value follows four bytes of attributes. */
	bool on = read_text(SECURE_BOOT).bytes[4] == 1;
	bool enforced = file_contains("/sys/module/module/parameters/sig_enforce", "Y");

	if (!on && !enforced) {
		say(exam, FINE, "off");
		return;
	}
	say(exam, exam->module_loaded ? FINE : NOTE, "%s: the module must be signed",
	    on ? "on" : "off, but signatures are enforced");
	if (!exam->module_loaded)
		advise("install it through DKMS, which signs it; then sudo mokutil --import "
		       "/var/lib/dkms/mok.pub, and reboot");
}

static void check_lockdown(struct examination *exam)
{
	static const char path[] = "/sys/kernel/security/lockdown";

	if (file_contains(path, "[confidentiality]")) {
		say(exam, NOTE,
		    "confidentiality: only signed modules load, and stacks have no "
		    "kernel frames");
		advise("boot with lockdown=integrity");
	} else if (file_contains(path, "[integrity]")) {
		say(exam, exam->module_loaded ? FINE : NOTE, "integrity: only signed modules load");
		if (!exam->module_loaded)
			advise("sign the module through DKMS, or boot without Secure Boot and lockdown=");
	} else {
		say(exam, FINE, "%s", file_contains(path, "[none]") ? "none" : "none reported");
	}
}

static void check_device(struct examination *exam)
{
	int fd = open(JFRPROF_DEVICE, O_RDWR | O_CLOEXEC), cause = errno;
	struct stat status;
	bool exists = !stat(JFRPROF_DEVICE, &status);
	bool for_all = exists && (status.st_mode & 0666) == 0666;

	if (fd < 0)
		say(exam, PROBLEM, "cannot open " JFRPROF_DEVICE ": %s", strerror(cause));
	else if (!for_all)
		say(exam, NOTE, "other users' programs cannot send allocations or scopes");
	else
		say(exam, FINE, JFRPROF_DEVICE " is open to all");

	if (exists && !for_all)
		advise("sudo chmod 666 " JFRPROF_DEVICE);
	else if (fd < 0 && !exam->module_loaded)
		advise("load the module");
	else if (fd < 0)
		advise("in a container, add --device " JFRPROF_DEVICE
		       "; otherwise sudo mknod -m 666 " JFRPROF_DEVICE
		       " c $(tr : ' ' </sys/class/misc/jfrprof/dev)");
	if (fd >= 0)
		close(fd);
}

static void check_capabilities(struct examination *exam)
{
	bool perfmon = privileges_include(CAP_PERFMON), ptrace = privileges_include(CAP_SYS_PTRACE);
	struct stat user_namespace;

	if (!stat("/proc/self/ns/user", &user_namespace) &&
	    user_namespace.st_ino != INITIAL_USER_NAMESPACE) {
		say(exam, PROBLEM, "this is a user namespace, whose capabilities do not count");
		advise("record from the host: sudo jfrprof record -p PID");
	} else if (!perfmon || !ptrace) {
		say(exam, PROBLEM, "missing%s%s", perfmon ? "" : " CAP_PERFMON",
		    ptrace ? "" : " CAP_SYS_PTRACE");
		advise("run it as sudo jfrprof; in a container, add --cap-add PERFMON --cap-add "
		       "SYS_PTRACE");
	} else {
		say(exam, FINE, "CAP_PERFMON and CAP_SYS_PTRACE");
	}
}

/* @source is NULL if it could not be opened, for the reason in @refusal. */
static void check_perf_events(struct examination *exam, const struct source *source,
			      const struct error *refusal)
{
	const char *fix = strstr(refusal->text, "; ");

	exam->subject = "perf events";
	if (!source) {
		say(exam, PROBLEM, "%.*s", fix ? (int)(fix - refusal->text) : INT_MAX,
		    refusal->text);
		advise("%s", fix ? fix + strlen("; ") : "use the module");
	} else if (!source_can(source, SOURCE_KERNEL_TIME)) {
		say(exam, NOTE, "your own programs, without their time in the kernel");
		advise("run it as sudo jfrprof, or sudo sysctl kernel.perf_event_paranoid=1");
	} else if (!source_can(source, SOURCE_WHOLE_CPUS)) {
		say(exam, NOTE, "your own programs, but no cgroup and not the whole machine");
		advise("run it as sudo jfrprof");
	} else {
		say(exam, FINE, "every target, with time in the kernel");
	}
}

static const char *conclusion(bool module_works, bool perf_works)
{
	if (module_works)
		return perf_works ? "Ready to record, with the module or with perf events." :
				    "Ready to record with the module.";
	return perf_works ?
		       "Ready to record with perf events. The notes say how to get the module." :
		       "You cannot record yet. Either source will do.";
}

static const struct {
	const char *subject;
	void (*run)(struct examination *exam);
} checks[] = {
	{ "kernel", check_kernel },
	{ "headers", check_headers },
	{ "module", check_module },
	{ "Secure Boot", check_secure_boot },
	{ "lockdown", check_lockdown },
	{ "device", check_device },
	{ "capabilities", check_capabilities },
};

int doctor_main(int argc, char **argv)
{
	struct examination exam = { .module_loaded = !access("/sys/module/jfrprof", F_OK) };
	struct error refusal = { "" };
	struct source *perf = NULL;
	bool perf_works;

	if (argc > 1 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (argc > 1) {
		message("doctor takes no arguments, but got '%s'", argv[1]);
		return EXIT_USAGE;
	}
	uname(&exam.kernel);
	exam.other_source_works = perf_works = !perf_source.open(&perf, NULL, &refusal);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		exam.subject = checks[i].subject;
		checks[i].run(&exam);
	}
	exam.other_source_works = !exam.problems;
	check_perf_events(&exam, perf, &refusal);
	if (perf)
		source_call(perf, close);
	printf("\n%s\n", conclusion(exam.other_source_works, perf_works));
	return exam.other_source_works || perf_works ? EXIT_SUCCESS : EXIT_FAILURE;
}
