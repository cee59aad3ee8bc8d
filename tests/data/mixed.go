// Go, assembly and C in one program.
package main

// int from_c(int x) { return x + 1; }
import "C"

type T struct{ n int }
type BigT struct{ n int }

//go:noinline
func (t *T) Get() int { return t.n }

//go:noinline
func (t *BigT) Get() int { return t.n + 1 }

//go:noinline
func cold(x int) int { return int(C.from_c(C.int(x))) }

func main() { println(cold(new(T).Get() + new(BigT).Get())) }
