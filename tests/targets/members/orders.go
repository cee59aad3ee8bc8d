// The types of Go. Each line of output is as expect.h describes.
package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"runtime"
	"strings"
)

type Audit struct{ Who string }
type Stamp struct{ When, Count int }
type Line struct {
	Item  string
	Count int16
}
type Order struct {
	*Audit
	Stamp
	Count int
	URL   *url.URL
	Lines []Line
	Body  []byte
	Codes [3]uint8
}

var total = 12
var limits = Stamp{3, 4}

func expect(probe, field string, value any) {
	text, _ := json.Marshal(value)
	fmt.Printf("%s\t%s\t%s\n", probe, field, text)
}

func goroutine() json.Number {
	text := make([]byte, 64)
	return json.Number(strings.Fields(string(text[:runtime.Stack(text, false)]))[1])
}

//go:noinline
func serve(o *Order, i int, line Line, body []byte, codes *[3]uint8) {
	for _, each := range []struct {
		field string
		value any
	}{
		{"o.URL.Path", o.URL.Path},
		{"o.Who", o.Who},
		{"o.When", o.When},
		{"o.Count", o.Count},
		{"o.Stamp.Count", o.Stamp.Count},
		{"o.Stamp", o.Stamp},
		{"o.Lines[i].Item", o.Lines[i].Item},
		{"o.Lines[0]", o.Lines[0]},
		{"o.Lines.len", len(o.Lines)},
		{"o.Codes", o.Codes},
		{"str(o.Body)", string(o.Body)},
		{"codes[2]", codes[2]},
		{"line", line},
		{"line.Item[i]", line.Item[i]},
		{"str(body)", string(body)},
		{"buf(body)", fmt.Sprintf("%x", body)},
		{"main.total + total", 2 * total},
		{"main.limits.Count", limits.Count},
		{"$goid", goroutine()},
		{"o.Lines[i + 1].Item", map[string]string{"unavailable": "out of range"}},
	} {
		expect("uprobe:main.serve", each.field, each.value)
	}
}

//go:noinline
func deepen(n int) int {
	var room [1024]int
	if room[n] = n; n == 0 {
		return 0
	}
	return deepen(n-1) + room[n]
}

// Its arguments lie on the stack, which moves before they are written to.
//
//go:noinline
func fill(stamp *Stamp, into []byte) (int, string) {
	stamp.When = deepen(200)
	return copy(into, "moved"), "second"
}

func main() {
	address, _ := url.Parse("http://localhost/orders/7")
	order := Order{&Audit{"ada"}, Stamp{5, 6}, 7, address, []Line{{"tea", 1}, {"rye", -2}},
		[]byte("a body"), [3]uint8{1, 2, 3}}
	done := make(chan bool)
	go func() {
		serve(&order, 1, Line{"oats", 9}, order.Body[2:5], &order.Codes)

		var into [8]byte
		stamp := Stamp{1, 2}
		count, text := fill(&stamp, into[:])
		expect("uretprobe:main.fill", "retval", count)
		expect("uretprobe:main.fill", "retval1", text)
		expect("uretprobe:main.fill", "entry(stamp.When)", 1)
		expect("uretprobe:main.fill", "entry(stamp).When", stamp.When)
		expect("uretprobe:main.fill", "str(entry(into), retval)", string(into[:count]))
		total, limits.Count = 0, 0
		done <- true
	}()
	<-done
}
