/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How frames and their methods are spelt, for the writer and for "jfrprof symbolize". */
#ifndef JFR_FRAMES_H
#define JFR_FRAMES_H

/* The keys of the pool of frame types. */
enum jfr_frame_type {
	JFR_FRAME_INTERPRETED = 0,
	JFR_FRAME_JIT = 1,
	JFR_FRAME_INLINED = 2,
	JFR_FRAME_NATIVE = 3,
	JFR_FRAME_CPP = 4, /* and Rust */
	JFR_FRAME_KERNEL = 5,
};

#define JFR_MODIFIER_NATIVE 0x100

/* A name's key follows from its owner's: even for a method, odd for a module. */
#define JFR_DESCRIPTOR_SYMBOL 1
#define JFR_LOADER_SYMBOL 3
#define JFR_METHOD_SYMBOL(key) (2 * (key))
#define JFR_MODULE_SYMBOL(key) (2 * (key) + 3)
#define JFR_IS_METHOD_SYMBOL(symbol) (!((symbol) % 2))

#endif
