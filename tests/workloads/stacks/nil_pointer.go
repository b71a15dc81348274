// SPDX-License-Identifier: GPL-2.0-or-later

// Reads a field through a nil pointer, which the runtime turns into a panic and status 2.
package main

type order struct{ id, price, amount int }

var latest *order

//go:noinline
func amountOf(o *order) int {
	return o.amount
}

func main() {
	println(amountOf(latest))
}
