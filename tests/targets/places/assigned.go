// Each line of output is a probe, and the values that its fields have, as JSON.
package main

import (
	"encoding/json"
	"fmt"
	"runtime"
)

type mixed struct {
	Small int8
	Ratio float32
	Wide  int64
	Name  string
}

type ten struct{ A, B, C, D, E string }

type many struct{ First, Second ten }

func tell(probe string, values ...interface{}) {
	line, _ := json.Marshal(append([]interface{}{probe}, values...))
	fmt.Println(string(line))
}

//go:noinline
func inRegisters(m mixed, data []byte, any interface{}, f float64) (mixed, float32, string) {
	tell("uprobe:inRegisters(m, str(data), data.cap, i64(*any.data), f)", m, string(data),
		cap(data), any, f)
	m.Wide++
	tell("uretprobe:inRegisters(retval, retval1, retval2)", m, 0.75, "done")
	return m, 0.75, "done"
}

// An array of several elements always goes on the stack, and later values still get registers.
//
//go:noinline
func withArray(a int, pair [2]int16, b int32) (int, [3]int8, bool) {
	tell("uprobe:withArray(a, pair, b, arg0, arg1, i16(arg2), i16(arg3))", a, pair, b, a, b,
		pair[0], pair[1])
	tell("uretprobe:withArray(retval, retval1, retval2)", a, [3]int8{1, -2, 3}, 1)
	return a, [3]int8{1, -2, 3}, true
}

//go:noinline
func tooLarge(m many, n int) (many, int) {
	tell("uprobe:tooLarge(m.First.A, m.Second.E, n, arg0, str(arg1, arg2))", m.First.A, m.Second.E,
		n, n, m.First.A)
	m.Second.E = "changed"
	tell("uretprobe:tooLarge(retval.Second.E, retval1)", m.Second.E, -n)
	return m, -n
}

// On x86-64 one register is left for the last string, which needs two.
//
//go:noinline
func fiveStrings(a, b, c, d, e string) {
	tell("uprobe:fiveStrings(e, str(arg6, arg7), str(arg8, arg9), arg10)", e, d, e, nil)
	runtime.KeepAlive(a + b + c)
}

// DWARF does not list the blank parameter, and it takes no more stack than the padding would.
//
//go:noinline
func hidden(_ int8, small int8, wide int64) {
	tell("uprobe:hidden(small, wide)", small, wide)
}

//go:noinline
func blank(_ [2]int, n int) (int, [2]int) {
	tell("uretprobe:blank(retval, retval1)", n, nil)
	return n, [2]int{n, n}
}

// DWARF lists each of these results twice.
//
//go:noinline
func deferring() (int, string, int) {
	defer tell("uretprobe:deferring(retval, retval1, retval2, retval3)", 1, "two", 3, nil)
	return 1, "two", 3
}

func main() {
	deferring()
	inRegisters(mixed{-1, 0.5, 1 << 40, "name"}, append(make([]byte, 0, 9), "data"...), 1234, 2.25)
	withArray(5, [2]int16{-6, 7}, -8)
	tooLarge(many{ten{A: "first"}, ten{E: "last"}}, 9)
	fiveStrings("a", "bb", "ccc", "dddd", "eeeee")
	hidden(10, 11, 12)
	blank([2]int{}, 13)
}
