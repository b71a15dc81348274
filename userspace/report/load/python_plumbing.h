/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native frames by which CPython gets from one call to the next. */
#ifndef JFRPROF_REPORT_LOAD_PYTHON_PLUMBING_H
#define JFRPROF_REPORT_LOAD_PYTHON_PLUMBING_H

#include "report/model/catalog.h"

/* Takes them out of a stack that has Python frames. The leaf stays, since the time is its own. */
void hide_python_plumbing(const struct catalog *catalog, struct catalog_stack *stack);

#endif
