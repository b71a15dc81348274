// SPDX-License-Identifier: GPL-2.0-or-later
// SPDX-License-Identifier: GPL-2.0-or-later
/* embedder ARGUMENT...: loads Debian's libpython once it is running, and passes it the arguments. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *python = dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_GLOBAL);
	int (*run)(int, char **) = python ? dlsym(python, "Py_BytesMain") : NULL;

	if (!run)
		errx(1, "%s", dlerror());
	return run(argc, argv) != 0;
}
