// Recursion that makes each goroutine's stack grow several times.
package main

//go:noinline
func descend(depth int) int {
	var frame [32]int
	frame[depth%32] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + frame[depth%32]
}

func main() {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { sums <- descend(999) }()
	}
	println(<-sums + <-sums + <-sums + <-sums)
}
