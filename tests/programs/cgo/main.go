// Time in C code, which runs on another stack than the goroutine that calls it.
package main

/*
__attribute__((noinline)) void in_c(long steps)
{
	for (long i = 0; i < steps; i++)
		__asm__ volatile("" : "+r"(i));
}
*/
import "C"
import "time"

//go:noinline
func outer() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		C.in_c(3000000)
	}
}

func main() {
	outer()
}
