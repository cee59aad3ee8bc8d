// Goroutines that sleep in two nested functions, and print each one's calls and nanoseconds.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const workers = 20

var innerTime, outerTime, failTime, whole atomic.Int64

func nap(total *atomic.Int64, length time.Duration) {
	start := time.Now()
	time.Sleep(length)
	total.Add(int64(time.Since(start)))
}

//go:noinline
func pInner() {
	nap(&innerTime, 4*time.Millisecond)
}

//go:noinline
func pFail() {
	nap(&failTime, 3*time.Millisecond)
	panic("up")
}

//go:noinline
func pOuter() {
	defer func() {
		recover()
	}()
	nap(&outerTime, 2*time.Millisecond)
	pInner()
	pInner()
	pFail()
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < workers; i++ {
		group.Add(1)
		go func() {
			start := time.Now()
			pOuter()
			whole.Add(int64(time.Since(start)))
			group.Done()
		}()
	}
	group.Wait()
	fmt.Println("main.pInner", 2*workers, innerTime.Load())
	fmt.Println("main.pFail", workers, failTime.Load())
	fmt.Println("main.pOuter", workers, outerTime.Load())
	fmt.Println("whole", 1, whole.Load())
}
