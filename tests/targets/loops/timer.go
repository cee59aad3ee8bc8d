// Waits two seconds in the network poller, once it has read a line.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	// Go has a handler for every signal that it is not told to ignore.
	signal.Ignore(syscall.SIGWINCH)
	quiet, _, _ := os.Pipe()
	fmt.Println("ready")
	fmt.Scanln()
	fmt.Println("waiting")
	start := time.Now()
	quiet.SetReadDeadline(start.Add(2 * time.Second))
	quiet.Read(make([]byte, 1))
	fmt.Println("took", time.Since(start).Milliseconds())
	fmt.Scanln()
}
