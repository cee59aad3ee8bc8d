// Functions that Go inlines, each of which tallies its calls. It prints "NAME CALLS SUM" for each.
package main

import "fmt"

type tally struct{ calls, sum int }

var adds, wraps, spins, bumps, picks tally
var sink int

type counter struct{ total int }

//go:noinline
func opaque(x int) int {
	sink = x
	return x
}

func add(x int, text string) int {
	adds.calls++
	adds.sum += x
	if x%3 == 0 {
		return len(text)
	}
	return x * 7
}

func wrap(x int) int {
	wraps.calls++
	wraps.sum += x
	return add(x, "abc") + 1
}

func spin(x int) {
	spins.calls++
	spins.sum += x
	for sink > x {
		sink--
	}
}

func (c *counter) bump(x int) {
	bumps.calls++
	bumps.sum += x
	c.total += opaque(x)
}

func pick[T int | int8](x int, other T) T {
	picks.calls++
	picks.sum += x
	return other
}

// A call through this passes the instance's wrapper, into which the shared code is inlined.
var pickPointer = pick[int8]

//go:noinline
func host(count int, c *counter) {
	for i := 0; i < count; i++ {
		opaque(add(i, "hello"))
		sink = wrap(i)
		spin(i)
		opaque(pick(i, i))
		pickPointer(i, 1)
		if i&1 == 0 {
			c.bump(i)
		}
	}
}

func main() {
	host(100, &counter{})
	fmt.Println("main.add", adds.calls, adds.sum)
	fmt.Println("main.wrap", wraps.calls, wraps.sum)
	fmt.Println("main.pick", picks.calls, picks.sum)
	fmt.Println("main.spin", spins.calls, spins.sum)
	fmt.Println("main.(*counter).bump", bumps.calls, bumps.sum)
}
