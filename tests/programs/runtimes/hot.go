// Spends its time in a function without a frame, and allocates in C.
package main

/*
#include <stdlib.h>
void *volatile kept;
static void take(void) { kept = malloc(4321); }
*/
import "C"

//go:noinline
func leaf(sum, i int) int { return (sum*31 + i) % 1000003 }

//go:noinline
func hotLoop(count int) int {
	sum := 0
	for i := 0; i < count; i++ {
		sum = leaf(sum, i)
	}
	C.take()
	return sum
}

func main() {
	for round := 0; round < 200; round++ {
		hotLoop(300000)
	}
}
