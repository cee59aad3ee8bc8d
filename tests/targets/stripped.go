// Calls weigh through an inlined function, on stacks that have to grow. Before each call it prints
// the argument and its own stack, as Go's run time sees it.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
)

var total int64

// It keeps a body for the sake of this variable, and is inlined as well.
var doubler = double

func double(n int) int {
	return n * int(total&1+2)
}

func tell(grams int) {
	addresses := make([]uintptr, 64)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])

	fmt.Print(grams)
	for more := true; more; {
		var frame runtime.Frame

		frame, more = frames.Next()
		fmt.Print(" ", frame.Function, ":", frame.Line)
	}
	fmt.Println()
}

//go:noinline
func weigh(grams int) int { // line: opening
	var ballast [4000]int

	tell(grams)
	ballast[grams] = grams
	atomic.AddInt64(&total, int64(ballast[grams])) // line: add
	return 2 * grams
}

func wrap(grams int) int {
	return weigh(grams) + 1 // line: inlined
}

//go:noinline
func pack(grams int, done chan int) {
	done <- wrap(grams)
}

func main() {
	done := make(chan int)

	for grams := 100; grams <= 500; grams += 100 {
		go pack(grams, done)
		<-done
	}
	if doubler(os.Getpid()) != double(os.Getpid()) {
		os.Exit(1)
	}
}
