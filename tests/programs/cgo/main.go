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

//go:noinline
func outer() {
	for round := 0; round < 200; round++ {
		C.in_c(3000000)
	}
}

func main() {
	outer()
}
