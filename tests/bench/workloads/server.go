// An HTTP server on the loopback interface, and its clients. It answers each line of input, a number
// of milliseconds, with the requests that it serves in that time. With an argument it ends at once.
package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	clients    = 2
	setPtracer = 0x59616d61
)

var served int64

//go:noinline
func digest(path string) [sha256.Size]byte {
	text, _ := json.Marshal(map[string]string{"path": path})
	return sha256.Sum256(text)
}

func serve(w http.ResponseWriter, request *http.Request) {
	fmt.Fprintf(w, "%x", digest(request.URL.Path))
}

func ask(url string) {
	wanted := fmt.Sprintf("%x", digest("/item"))
	for {
		response, err := http.Get(url)
		if err != nil {
			panic(err)
		}
		if body, _ := io.ReadAll(response.Body); string(body) != wanted {
			panic("a wrong answer")
		}
		response.Body.Close()
		atomic.AddInt64(&served, 1)
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, ^uintptr(0), 0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(serve))
	for i := 0; i < clients; i++ {
		go ask("http://" + listener.Addr().String() + "/item")
	}
	if len(os.Args) > 1 {
		return
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		ms, _ := strconv.Atoi(input.Text())
		before, start := atomic.LoadInt64(&served), time.Now()
		time.Sleep(time.Duration(ms) * time.Millisecond)
		fmt.Printf("requests=%d ns=%d\n", atomic.LoadInt64(&served)-before, time.Since(start))
	}
}
