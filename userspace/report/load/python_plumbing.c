// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/python_plumbing.h"

#include <string.h>

#include "base/macros.h"

/* Each may also have an underscore before it. */
static const char *const prefixes[] = {
	"PyEval_Eval",
	"PyEval_Vector",
	"PyFunction_Vectorcall",
	"PyObject_Call",
	"PyObject_FastCall",
	"PyObject_MakeTpCall",
	"PyObject_Vectorcall",
	"PyVectorcall_",
	"PyCFunction_Call",
	"Py_VectorCall",
	"Py_BuiltinCall",
	"PyCallMethodDescriptor",
	"Py_CallBuiltin",
	"PyIter_Send",
	"PyIter_Next",
	"PyGen_",
	"PyRun_",
	"Py_BytesMain",
	"Py_RunMain",
	"cfunction_",
	"do_call_core",
	"gen_iternext",
	"gen_send",
	"method_vectorcall",
	"object_vacall",
	"py_trampoline_evaluator",
	"pymain_",
	"pyrun_",
	"run_eval_code_obj",
	"run_mod",
	"slot_",
	"type_call",
	"vectorcall_",
	"TAIL_CALL_",
};

static bool is_interpreter(const char *module)
{
	return !strncmp(module, "python", strlen("python")) ||
	       !strncmp(module, "libpython", strlen("libpython"));
}

/* Other libraries have functions called slot_ or run_mod too. */
static bool is_plumbing(const struct catalog *catalog, uint32_t function)
{
	const char *name = catalog_function_name(catalog, function);
	const char *module = catalog_function_module(catalog, function);

	if (catalog_function(catalog, function)->origin == ORIGIN_PYTHON)
		return false;
	/* Even a stripped interpreter has names for its built-in functions. */
	if (is_interpreter(module) && strstr(name, "+0x"))
		return true;
	name += *name == '_';
	if (strncmp(name, "Py", 2) && !is_interpreter(module))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (*name == *prefixes[i] && !strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

void hide_python_plumbing(const struct catalog *catalog, struct catalog_stack *stack)
{
	uint32_t frame = 0, kept = 1;

	while (frame < stack->depth &&
	       catalog_function(catalog, stack->functions[frame])->origin != ORIGIN_PYTHON)
		frame++;
	if (frame == stack->depth)
		return;
	for (frame = 1; frame < stack->depth; frame++) {
		if (!is_plumbing(catalog, stack->functions[frame]))
			stack->functions[kept++] = stack->functions[frame];
	}
	stack->depth = kept;
}
