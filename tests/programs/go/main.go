// Time in a goroutine's own code: a fifth of a second or so, or less with any argument.
package main

import "os"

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
func outer(rounds int) {
	for ; rounds > 0; rounds-- {
		inner()
	}
}

func main() {
	if len(os.Args) > 1 {
		outer(10)
	} else {
		outer(500)
	}
}
