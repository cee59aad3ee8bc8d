// Goroutines whose calls overlap. Each prints its argument, its number and how long slow took.
package main

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"
)

//go:noinline
func inner(n int) int {
	time.Sleep(5 * time.Millisecond)
	return n + 1
}

//go:noinline
func slow(n int) int { return inner(n) + inner(2*n) }

func main() {
	var all sync.WaitGroup
	for n := 0; n < 40; n++ {
		all.Add(1)
		go func(n int) {
			defer all.Done()
			start := time.Now()
			slow(n)
			took := time.Since(start)
			text := make([]byte, 64)
			runtime.Stack(text, false)
			fmt.Println(n, strings.Fields(string(text))[1], took.Nanoseconds())
		}(n)
		time.Sleep(3 * time.Millisecond)
	}
	all.Wait()
}
