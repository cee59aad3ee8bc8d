// A net/http server on loopback. It prints its address, and then the path of each request.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

type Server struct{}

var total int

//go:noinline
func (s *Server) Serve(w http.ResponseWriter, req *http.Request) {
	total++
	fmt.Println(req.URL.Path)
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s %p\n", listener.Addr(), http.DefaultClient)
	http.HandleFunc("/", new(Server).Serve)
	go http.Serve(listener, nil)
	io.Copy(io.Discard, os.Stdin)
}
