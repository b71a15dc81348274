/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks addresses up in the DWARF of one file, reading each unit that has some of them once. */
#ifndef JFRPROF_SYMBOLS_LINES_UNITS_H
#define JFRPROF_SYMBOLS_LINES_UNITS_H

#include "symbols/lines/answers.h"
#include "symbols/lines/split_unit.h"
#include "symbols/lines/spots.h"

/* Sends the frames of each of @wanted that a unit covers, and any problem. */
void units_answer(Dwarf *dwarf, struct split_search *files, struct spots *wanted,
		  struct answer_sender *sender);

#endif
