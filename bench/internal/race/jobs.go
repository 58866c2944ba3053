//go:build linux

package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tadpole/tadpole/bench/internal/paired"
)

// A job is a whole task, from file to file: Tadpole's commands against the usual script.
type job struct {
	Name             string
	Commands         []string
	Script           string // its name in peers/jobs.py
	Against          string // the script's library, and its version
	InputBytes       int
	Seconds          float64
	ScriptSeconds    float64
	Lead             float64
	Peak, ScriptPeak int64 // resident bytes
}

func runJobs(py python, program string, mib int) ([]job, error) {
	program, err := filepath.Abs(program)
	if err != nil {
		return nil, err
	}
	jobs := []job{
		{Name: "Quantize at 0", Script: "quantize", Commands: []string{"bitpack x.npy -o ours.npy"}},
		{Name: "Quantize at the means", Script: "center", Commands: []string{"bitpack x.npy --center -o ours.npy"}},
		{Name: "Fit and standardize", Script: "standardize", Commands: []string{
			"stats x.npy --axes 0 --skip-nan -o fit.npz", "standardize x.npy --stats fit.npz -o ours.npy",
		}},
	}
	if err := py.script("make", strconv.Itoa(mib)).Run(); err != nil {
		return nil, fmt.Errorf("making the jobs' input: %w", err)
	}
	defer os.Remove(filepath.Join(py.folder, "x.npy"))
	for i := range jobs {
		j := &jobs[i]
		j.InputBytes = mib << 20
		if err := j.run(py, program); err != nil {
			return nil, fmt.Errorf("%s: %w", j.Name, err)
		}
		log.Printf("%-28s %5.2fx %s", j.Name, j.Lead, j.Against)
	}
	return jobs, nil
}

func (p python) script(args ...string) *exec.Cmd {
	cmd := p.command(append([]string{"-m", "peers.jobs"}, args...)...)
	cmd.Dir = p.folder
	return cmd
}

func (j *job) run(py python, program string) error {
	ours, theirs := filepath.Join(py.folder, "ours.npy"), filepath.Join(py.folder, "theirs.npy")
	defer os.Remove(ours)
	defer os.Remove(theirs)
	times, err := paired.Plan{Rounds: 3, Patience: 5 * time.Second}.Run(
		processes(ours, &j.Peak, func() (cmds []*exec.Cmd) {
			for _, line := range j.Commands {
				cmd := exec.Command(program, append(strings.Fields(line), "--device", "cpu")...)
				cmd.Dir, cmd.Stderr = py.folder, os.Stderr
				cmds = append(cmds, cmd)
			}
			return cmds
		}),
		processes(theirs, &j.ScriptPeak, func() []*exec.Cmd { return []*exec.Cmd{py.script(j.Script)} }),
	)
	if err != nil {
		return err
	}
	j.Seconds, j.ScriptSeconds, j.Lead = times[0].Best(), times[1].Best(), times[1].Over(times[0])
	against, err := py.script("check", j.Script).Output()
	j.Against = strings.TrimSpace(string(against))
	return err
}

// processes times commands that end by writing a file, and raises peak to their memory. Neither side
// is charged for an old output, or for what the other left to write back.
func processes(output string, peak *int64, commands func() []*exec.Cmd) paired.Contender {
	return func(int) (time.Duration, error) {
		err := os.RemoveAll(output)
		syscall.Sync()
		start := time.Now()
		for _, cmd := range commands() {
			if err = cmp.Or(err, cmd.Run()); err != nil {
				return 0, fmt.Errorf("%v: %w", cmd, err)
			}
			*peak = max(*peak, 1024*int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)) //nolint:unconvert // int32 on 32-bit systems
		}
		return time.Since(start), nil
	}
}
