package workspace

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/internal/process"
)

const (
	// firstOutputWait is how long a background command's call waits for any output.
	firstOutputWait = time.Second
	// moreOutputWait lets the rest of a banner, or an early failure, follow the first output.
	moreOutputWait = 200 * time.Millisecond
)

func runInBackground(ctx context.Context, call *steerway.Call, program process.Program) (string, error) {
	began, ended := make(chan struct{}), make(chan struct{})
	var failure error
	var first firstOutput
	first.begin = sync.OnceFunc(func() { close(began) })
	err := call.Background(func(ctx context.Context, output io.Writer) error {
		defer close(ended)
		defer first.begin()
		output = io.MultiWriter(output, &first)
		ending, err := program.Run(ctx, output)
		if err != nil {
			failure = fmt.Errorf("run the command: %w", err)
			return failure
		}
		if ending.Leftovers {
			fmt.Fprint(output, "\n[The command's shell exited, so the processes that it left were ended. Run a server in the foreground of its shell: without &, nohup or an option that detaches it.]\n")
		}
		failure = errorOf(ending, ctx.Err())
		return failure
	})
	if err != nil {
		return "", err
	}
	waitFor(ctx, began, firstOutputWait)
	hasEnded := waitFor(ctx, ended, moreOutputWait)
	out := outputResult(first.String())
	if hasEnded {
		out.remark("The background command %s has already ended.", call.ID)
		return out.String(), failure
	}
	out.remark("The command runs in the background with the id %s. Read its output with command_output, and end it with cancel_call. You will be told when it ends.", call.ID)
	return out.String(), nil
}

// waitFor reports whether done was closed within limit.
func waitFor(ctx context.Context, done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

// firstOutput keeps a background command's output for the result of its call.
type firstOutput struct {
	begin func()
	mu    sync.Mutex
	kept  headAndTail
}

func (f *firstOutput) Write(p []byte) (int, error) {
	defer f.begin()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kept.Write(p)
}

func (f *firstOutput) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kept.String()
}

type outputInput struct {
	ID string `json:"id" jsonschema:"The id that run_command gave."`
}

func commandOutputTool() steerway.Tool {
	const description = "Get the last 16 KiB of a background command's output so far, and whether it still runs."
	return steerway.NewTool("command_output", description, event.Read, func(_ context.Context, call *steerway.Call, in outputInput) (string, error) {
		output, status, err := call.BackgroundOutput(strings.TrimSpace(in.ID))
		if err != nil {
			return "", err
		}
		out := outputResult(strings.ReplaceAll(output, "\x00", "?"))
		out.remark("The command's status is %s.", status)
		return out.String(), nil
	})
}
