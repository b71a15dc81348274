// SPDX-License-Identifier: GPL-2.0-or-later

// hot_call ROUNDS: scramble is too large to be inlined, unless a profile shows that its call is hot.
package main

import (
	"fmt"
	"os"
	"strconv"
)

func turn(x uint64, by uint) uint64 { return x<<by | x>>(64-by) }

func scramble(x uint64) uint64 {
	for i := uint64(0); i < 40; i++ {
		x = turn(x, 7) ^ i*0x9e3779b97f4a7c15
		x = turn(x, 13) + x/(i+3)
		x = turn(x, 17) ^ x%(i+11)
		x = turn(x, 29) - x>>5
	}
	return x
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	sum := uint64(1)
	for i := 0; i < rounds*1000; i++ {
		sum += scramble(sum)
	}
	fmt.Println(sum)
}
