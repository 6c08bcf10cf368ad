// Time in a goroutine's own code.
package main

import "time"

var sink uint64

func scramble(x uint64) uint64 {
	return (x ^ x>>29) * 0x9e3779b97f4a7c15
}

//go:noinline
func inner() {
	for i := uint64(0); i < 200000; i++ {
		sink = scramble(sink + i)
	}
}

//go:noinline
func outer() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		inner()
	}
}

func main() {
	outer()
}
