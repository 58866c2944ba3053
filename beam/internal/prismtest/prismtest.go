// Package prismtest keeps tests from starting Prism where another machine could reach it. It imports
// only the standard library.
package prismtest

import (
	"net"
	"testing"
)

// RequireIsolation fails the test unless loopback is the only network interface that is up.
func RequireIsolation(t testing.TB) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("Prism would listen on %s: run the tests with make test-beam", i.Name)
		}
	}
}
