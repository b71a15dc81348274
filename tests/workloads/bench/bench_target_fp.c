// SPDX-License-Identifier: GPL-2.0-or-later
/* The benchmarks' target as `perf record -g` needs it. */
/* Build with: -fno-omit-frame-pointer */
#include "bench_target.c"
