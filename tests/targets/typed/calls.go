// Functions whose parameters take every way that Go's register convention has.
package main

import (
	"fmt"
	"os"
)

type point struct{ x, y int }

var total = 1000

func say(kind, function, format string, values ...any) {
	fmt.Printf("['"+kind+":main."+function+"', {"+format+"}]\n", values...)
}

//go:noinline
func tScalars(a int8, b uint32, f float64, ok bool, name string, p *point) int16 {
	say("uprobe", "tScalars", "'a': %d, 'b': %d, 'f': %v, 'ok': 1, 'name': %q, 'p': '%p'",
		a, b, f, name, p)
	say("uretprobe", "tScalars", "'retval': %d", int16(a)*100)
	return int16(a) * 100
}

// DWARF does not mention the blank ones, which take registers all the same.
//
//go:noinline
func tBlank(_ int, n int, _ string, p point, m int) (float32, error) {
	say("uprobe", "tBlank", "'n': %d, 'p': {'x': %d, 'y': %d}, 'm': %d", n, p.x, p.y, m)
	say("uretprobe", "tBlank", "'retval': %v", float32(n)/4)
	return float32(n) / 4, nil
}

//go:noinline
func tMany(a, b, c, d, e, f, g, h, i, j, k int) string {
	say("uprobe", "tMany", "'a': %d, 'b': %d, 'c': %d, 'd': %d, 'e': %d, 'f': %d, 'g': %d, "+
		"'h': %d, 'i': %d, 'j': %d, 'k': %d", a, b, c, d, e, f, g, h, i, j, k)
	say("uretprobe", "tMany", "'retval': 'part'")
	return "part of it"[:d]
}

//go:noinline
func tBlankResult(n int) (_ int, ok bool) {
	say("uprobe", "tBlankResult", "'n': %d", n)
	say("uretprobe", "tBlankResult", "'retval': %d", n+512)
	return n + 512, true
}

//go:noinline
func step(word string, i int) {
	total += i + len(word) // line: step
}

func main() {
	n := len(os.Args)
	tScalars(int8(-n), 4000000000, 0.125, true, "name and more"[:4], &point{1, 2})
	tBlank(7, n, "blank", point{8, 9}, -n)
	tMany(n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	tBlankResult(n)
	for i := 0; i < 3; i++ {
		step("walk"[i:], i)
	}
}
