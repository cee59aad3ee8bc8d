// Each goroutine's stack grows, and so moves, while fill has a pointer into it.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

//go:noinline
func grow(depth int) int {
	var room [256]int
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	room[depth] = depth
	return grow(depth-1) + room[depth/2]
}

//go:noinline
func fill(out []byte, tag int) int {
	grow(tag % 40)
	return copy(out, fmt.Sprintf("text-%d-%d", tag, tag*7))
}

func main() {
	var all sync.WaitGroup
	for tag := 0; tag < 200; tag++ {
		all.Add(1)
		go func(tag int) {
			var text [32]byte
			size := fill(text[:], tag)
			fmt.Println(tag, string(text[:size]))
			all.Done()
		}(tag)
	}
	all.Wait()
}
