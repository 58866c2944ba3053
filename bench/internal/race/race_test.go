//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/bench/internal/paired"
)

func TestAPeerRaisesTheCeiling(t *testing.T) {
	r := score(row{Name: "w"}, []string{"slow", "quick"}, []paired.Times{{40}, {2, 2}, {4, 4}, {3, 3}, {8, 8}})
	if r.BestPeer != "quick" || r.Lead != 0.5 || r.Share != 0.5 || r.AVX2Share != 0.25 {
		t.Errorf("got %+v", r)
	}
	table := (&report{Peers: []*peer{{Name: "quick"}, {Name: "absent"}}, Large: []row{r}}).markdown()
	if want := "| w | 4000 | 50% | 25% | 0.50x | 2000 |  |\n"; !strings.Contains(table, want) {
		t.Errorf("no %q in\n%s", want, table)
	}
}

func TestSpliceKeepsTheProse(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(page, []byte("before\n"+startMarker+"old\n"+endMarker+"after\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := splice(page, "new\n")
	if got, _ := os.ReadFile(page); err != nil || string(got) != "before\n"+startMarker+"\nnew\n\n"+endMarker+"after\n" {
		t.Errorf("got %q and %v", got, err)
	}
}
