package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// childVariable holds a job, which this program then does instead of its own.
// Memory and start-up can only be measured in a process that does nothing else.
const childVariable = "STEERWAY_BENCH_CHILD"

type job struct {
	Kind     string
	Database database

	Sessions int
	Parked   bool
	Settle   time.Duration

	Token, CPUProfile string

	Provider, URL string
	Tokens        int
}

func runChild(ctx context.Context, encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	switch j.Kind {
	case "rest":
		return rest(ctx, j)
	case "sleep":
		return sleep(ctx, j)
	case "start":
		return startUp(ctx, j)
	case "host":
		return hostModels()
	case "hold":
		return holdSessions(ctx, j)
	case "serve":
		return serve(ctx, j)
	}
	return fmt.Errorf("%s names no job; unset it", childVariable)
}

func (j job) command(ctx context.Context) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(j)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), os.Stderr
	return cmd, err
}

// run has a child do the job, and decodes what it prints.
func (j job) run(ctx context.Context, result any) error {
	cmd, err := j.command(ctx)
	if err != nil {
		return err
	}
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("the %s process: %w", j.Kind, err)
	}
	return json.Unmarshal(out, result)
}

// resident returns the bytes of a process that are in memory.
func resident(pid int) (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, fmt.Errorf("reading resident memory needs Linux: %w", err)
	}
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return float64(pages * os.Getpagesize()), err
}
