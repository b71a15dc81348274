// SPDX-License-Identifier: GPL-2.0-or-later
// SPDX-License-Identifier: GPL-2.0-or-later
/* embedder ARGUMENT...: loads Debian's libpython once it is running, and passes it the arguments. */
#include <dlfcn.h>
#include <err.h>

int main(int argc, char **argv)
{
	void *python = dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_GLOBAL);
	int (*run)(int, char **) = dlsym(python, "Py_BytesMain");

	if (!python || !run)
		errx(1, "cannot load libpython3.11");
	if (run(argc, argv))
		errx(1, "Python failed");
	return dlclose(python);
}
