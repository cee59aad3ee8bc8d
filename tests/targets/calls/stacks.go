// For each line of input, goroutines recurse until their stacks have grown and moved several times.
// It prints the argument and the result of every call of descend, and then "done".
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
)

const (
	goroutines = 24
	depth      = 40
	setPtracer = 0x59616d61
)

//go:noinline
func spoil(padding *[64]int, n int) {
	padding[n%len(padding)] = n
}

// The last two digits of n are how far there is to go down.
//
//go:noinline
func descend(n int, results *[depth + 1]int) int {
	var padding [64]int

	spoil(&padding, n)
	value := -padding[n%len(padding)]
	if n%100 > 0 {
		value += 2 * descend(n-1, results) % 1000003
	}
	if n%16 == 0 {
		runtime.Gosched()
	}
	results[n%100] = value
	return value
}

func round(first int) {
	var results [goroutines][depth + 1]int
	var group sync.WaitGroup

	for i := range results {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			descend(100*(first+i)+depth, &results[i])
		}(i)
	}
	runtime.GC() // which interrupts them with signals, and walks and shrinks their stacks
	group.Wait()

	out := bufio.NewWriter(os.Stdout)
	for i := range results {
		for level, value := range results[i] {
			fmt.Fprintln(out, 100*(first+i)+level, value)
		}
	}
	fmt.Fprintln(out, "done")
	out.Flush()
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, ^uintptr(0), 0)
	fmt.Println("ready")
	for first, input := 1, bufio.NewScanner(os.Stdin); input.Scan(); first += goroutines {
		round(first)
	}
}
