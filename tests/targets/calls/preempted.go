// Goroutines that compute without a call that could park them, so that signals preempt them at any
// instruction. Each checks its own results, and the collector keeps walking their stacks.
//
// "wait" is answered once every goroutine has got further. "deep" runs a chain of functions that do
// not check for room on the stack, at every distance from its end.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
)

const (
	goroutines = 12
	setPtracer = 0x59616d61
)

// All of this but its return is what a jump at its entry or its end would like to replace.
//
//go:noinline
func mix(a, b uint64) uint64 {
	return a*b + b
}

func compute() uint64 {
	sum := uint64(1)
	for i := uint64(3); i < 200; i += 2 {
		sum = mix(sum, i)
	}
	return sum
}

//go:nosplit
//go:noinline
func bottom(n int) int {
	return n + 1
}

//go:nosplit
//go:noinline
func wide(n int) int {
	var padding [80]int

	padding[n&63] = n
	return bottom(padding[n&31]) + padding[n&15]
}

//go:nosplit
//go:noinline
func middle(n int) int {
	return n - 1
}

//go:nosplit
//go:noinline
func narrow(n int) int {
	var padding [50]int

	padding[n&31] = n
	return middle(padding[n&15]) + padding[n&7]
}

//go:noinline
func descend(n int) int {
	if n == 0 {
		return wide(n) + narrow(n) + 1
	}
	return descend(n-1) + 1
}

func deep() {
	done := make(chan bool)
	for n := 0; n < 100; n++ {
		go func(n int) { done <- descend(n) == n+1 }(n)
		if !<-done {
			panic("a wrong depth")
		}
	}
}

func main() {
	var rounds [goroutines]uint64

	syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, ^uintptr(0), 0)
	if len(os.Args) > 1 {
		deep()
		return
	}
	truth := compute()
	for i := range rounds {
		go func(count *uint64) {
			for compute() == truth {
				atomic.AddUint64(count, 1)
			}
			panic("a wrong result")
		}(&rounds[i])
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		before := rounds
		runtime.GC()
		for i := range rounds {
			for atomic.LoadUint64(&rounds[i]) < before[i]+2 {
				runtime.Gosched()
			}
		}
		fmt.Println("done")
	}
}
