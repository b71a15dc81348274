// SPDX-License-Identifier: GPL-2.0-or-later

// go_and_c ROUNDS: Go calls C, which calls back into Go. Time is spent on both sides.
package main

/*
extern void callback(void);

static volatile long sink;

static __attribute__((noinline)) void work_in_c(void)
{
	for (long i = 0; i < 200000; i++)
		sink++;
	callback();
	sink++;
}
*/
import "C"

import (
	"os"
	"strconv"
)

var sink int

//export callback
func callback() {
	for i := 0; i < 200000; i++ {
		sink += i
	}
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < rounds; i++ {
		C.work_in_c()
	}
}
