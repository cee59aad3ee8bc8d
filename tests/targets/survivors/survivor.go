// A Go program that is to outlive its tracer, with the commands of survivor.c. Its goroutines
// allocate and check maps and channels, while the collector preempts them.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

//go:noinline
func mix(value uint64) uint64 {
	return (value + 0x31) * 5
}

func compute() uint64 {
	results := make(chan uint64, 4)
	seen := map[uint64][]byte{}
	value := uint64(1)
	for i := 0; i < cap(results); i++ {
		value = mix(value)
		seen[value] = make([]byte, value%4096)
		results <- value
	}
	for _, wanted := range []uint64{250, 1495, 7720, 38845} {
		if got := <-results; got != wanted || len(seen[got]) != int(wanted%4096) {
			panic(fmt.Sprint("got ", got, ", wanted ", wanted))
		}
	}
	return value
}

func spawn() {
	if err := exec.Command("/bin/true").Run(); err != nil {
		panic(err)
	}
	time.Sleep(10 * time.Millisecond)
}

func main() {
	jobs := []func(){func() { compute() }, func() { compute() }, runtime.GC, spawn}
	steps := make([]int64, len(jobs))
	for i := range jobs {
		go func(i int) {
			for ; ; atomic.AddInt64(&steps[i], 1) {
				jobs[i]()
				time.Sleep(time.Millisecond)
			}
		}(i)
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		for i := range steps {
			for goal := atomic.LoadInt64(&steps[i]) + 2; atomic.LoadInt64(&steps[i]) < goal; {
				time.Sleep(time.Millisecond)
			}
		}
	}
	fmt.Println("checksum", compute())
}
