// Functions that Go reaches through wrappers, or compiles several times. It prints each call and
// each result.
package main

import (
	"fmt"
	"math/big"
	"os"
	"runtime"
)

var sink int

func call(name string, n int, function func(int) int) {
	fmt.Println(os.Getpid(), "uprobe", name, n)
	fmt.Println(os.Getpid(), "uretprobe", name, n, function(n))
}

type meters int

//go:noinline
func double[T ~int | ~int32](n T) int {
	sink++
	return int(2 * n)
}

// This one is small enough to be inlined into its wrappers.
func triple[T ~int](n T) int {
	sink++
	return int(3 * n)
}

var triplers = []func(int) int{triple[int]}

type box[T any] struct {
	content T
	weight  int
}

//go:noinline
func (b *box[T]) weigh(n int) int {
	return b.weight + n
}

type scale struct{ factor int }

//go:noinline
func (s scale) weigh(n int) int {
	return s.factor * n
}

type weigher interface{ weigh(int) int }

type embedding struct {
	padding int
	scale
}

// These have the names of a C compiler's suffixes.
//
//go:noinline
func cold(n int) int { return n + 1 }

//go:noinline
func warm(n int) int { return n + 2 }

func init() { runtime.LockOSThread() }

func main() {
	weighers := []weigher{&box[string]{"a", 3}, &box[int]{1, 4}}
	scales := []weigher{scale{5}, &scale{6}, embedding{0, scale{7}}}
	for n := 0; n < 300; n += 100 {
		call("main.double", n, func(n int) int { return double(n) })
		call("main.double", n+1, func(n int) int { return double(int32(n)) })
		call("main.double", n+2, func(n int) int { return double(meters(n)) })
		call("main.double", n+3, double[int])
		call("main.(*box).weigh", n, func(n int) int { return (&box[bool]{true, 2}).weigh(n) })
		for i, one := range weighers {
			call("main.(*box).weigh", n+1+i, one.weigh)
		}
		call("main.scale.weigh", n, scale{8}.weigh)
		for i, one := range scales {
			call("main.scale.weigh", n+1+i, one.weigh)
		}
		call("main.triple", n, triplers[0])
		call("main.cold", n, cold)
		call("main.warm", n, warm)
		// Each sum is one call of a function in assembly.
		wide := new(big.Int).Lsh(big.NewInt(1), 200)
		sink += new(big.Int).Add(wide, wide).BitLen()
	}
}
