// SPDX-License-Identifier: GPL-2.0-or-later

// go_work ROUNDS: goroutines that allocate, grow their stacks, read the clock, make system calls
// and are preempted, so that the collector and the scheduler run too.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

type tree struct {
	Name        string
	Left, Right *tree
}

//go:noinline
func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{strconv.Itoa(depth), grow(depth - 1), grow(depth - 1)}
}

//go:noinline
func work(rounds int, done chan<- int) {
	total := 0
	for i := 0; i < rounds; i++ {
		text, _ := json.Marshal(grow(9))
		total += len(text) + time.Now().Second() + syscall.Getppid()
	}
	done <- total
}

func main() {
	const workers = 4
	rounds, _ := strconv.Atoi(os.Args[1])
	done := make(chan int)
	for i := 0; i < workers; i++ {
		go work(rounds, done)
	}
	for i := 0; i < workers; i++ {
		fmt.Println(<-done)
	}
}
