// An HTTP server on loopback and its clients, a panic and a signal, and then the state of its signals.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + depth
}

func dereference(pointer *int) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	return fmt.Sprint(*pointer)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, descend(300), dereference(nil))
	}))
	var clients sync.WaitGroup
	var total int64
	for i := 0; i < 4; i++ {
		clients.Add(1)
		go func(i int) {
			defer clients.Done()
			for j := 0; j < 3; j++ {
				answer, err := http.Get(fmt.Sprintf("http://%s/%d/%d", listener.Addr(), i, j))
				check(err)
				body, err := io.ReadAll(answer.Body)
				check(err)
				atomic.AddInt64(&total, int64(len(body)))
			}
		}(i)
	}
	clients.Wait()
	runtime.GC()
	output, err := exec.Command("echo", "child").Output()
	check(err)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	check(syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	fmt.Println(total, string(output), <-signals)
	status, err := os.ReadFile("/proc/thread-self/status")
	check(err)
	fmt.Printf("%s\n", regexp.MustCompile(`(?m)^Sig[BIC].*`).FindAll(status, -1))
	os.Exit(3)
}
