// Keeps 48 MiB more for each line of input, and answers it with a line.
package main

import (
	"bufio"
	"fmt"
	"os"
)

var cache [][]byte

//go:noinline
func remember() {
	entry := make([]byte, 64<<10)
	for i := 0; i < len(entry); i += 4096 {
		entry[i] = 1
	}
	cache = append(cache, entry)
}

func main() {
	fmt.Println(0)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println(0) {
		for i := 0; i < 48*16; i++ {
			remember()
		}
	}
}
