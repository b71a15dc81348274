// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/kallsyms.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "core/argument.h"
#include "stack/kernel_symbol.h"

/* @text is "name", "name [module]", or the address itself, which must not pass for a name. */
static int split_symbol(char *text, struct jfrprof_kernel_symbol *symbol)
{
	char *module = strstr(text, " [");

	if (str_has_prefix(text, "0x"))
		return -ENOENT;
	if (module) {
		*module = 0;
		module += 2;
		*strchrnul(module, ']') = 0;
	}
	strscpy_pad(symbol->out_name, text, sizeof(symbol->out_name));
	strscpy_pad(symbol->out_module, module ?: "", sizeof(symbol->out_module));
	return 0;
}

int jfrprof_kernel_symbol(void __user *argument)
{
	struct jfrprof_kernel_symbol symbol;
	int err = jfrprof_argument_read(&symbol, 0, argument);
	char *text;

	if (err)
		return err;
	if (security_locked_down(LOCKDOWN_PERF))
		return -EACCES;
	/* Per-CPU variables have symbols at small addresses. */
	if (symbol.address < TASK_SIZE_MAX)
		return -ENOENT;
	text = kmalloc(KSYM_SYMBOL_LEN, GFP_KERNEL | __GFP_NOWARN);
	if (!text)
		return -ENOMEM;
	sprint_symbol_no_offset(text, symbol.address);
	err = split_symbol(text, &symbol) ?: jfrprof_argument_write(&symbol, argument);
	kfree(text);
	return err;
}
