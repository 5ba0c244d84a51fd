package scenario

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// serveInBackground runs a turn that leaves work in the background. That work prints a
// line, and then does what ending does.
func (h *harness) serveInBackground(ending func(context.Context) error, later ...steerwaytest.ModelFunc) {
	h.Helper()
	h.agent.Tools = append(h.agent.Tools, steerway.Tool{Name: "serve", Run: func(_ context.Context, call *steerway.Call) (string, error) {
		return "started", call.Background(func(ctx context.Context, output io.Writer) error {
			_, _ = io.WriteString(output, "listening")
			return ending(ctx)
		})
	}}, steerway.Tool{Name: "peek", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) {
		output, status, err := call.BackgroundOutput("serve")
		return output + ", " + string(status), err
	}})
	h.start(append([]steerwaytest.ModelFunc{say("", named("serve")), say("It runs.")}, later...)...)
	h.ask("task")
	settle()
	info := h.info()
	equal(h, "the session", []any{info.Status, len(info.Background)}, []any{event.Idle, 1})
}

func TestBackgroundWorkGoesOnAcrossTurns(t *testing.T) {
	run(t, func(h *harness) {
		serving := newHold()
		h.serveInBackground(serving.Wait, say("", call("peek")))
		h.ask("look")
		equal(h, "its output so far", h.told("listening, running"), 1)
		serving.Release()
		settle()
		equal(h, "the session", []any{h.info().Turn, len(h.info().Background)}, []any{2, 0})
		h.ask("later")
		equal(h, "notices of its end", h.told("has ended. Its result follows"), 1)
	})
}

func TestBackgroundWorkEnds(t *testing.T) {
	stopped := func(h *harness, line event.CallReport) {
		h.Helper()
		line.ID, line.Tool, line.Check, line.Background = "serve", "serve", true, true
		equal(h, "the report", h.stop(event.Stop{}).Calls, []event.CallReport{line})
	}
	runCase(t, "with a stop, which names a survivor", func(h *harness) {
		h.serveInBackground(func(ctx context.Context) error {
			<-ctx.Done()
			return errors.Join(ctx.Err(), &steerway.SurvivorError{Processes: []string{"pid 7 (rsync)"}})
		})
		stopped(h, event.CallReport{Status: event.CallInterrupted, Survivors: []string{"pid 7 (rsync)"}})
	})
	runCase(t, "with a stop that it ignores", func(h *harness) {
		deaf := newHold()
		defer deaf.Release()
		h.serveInBackground(h.deaf(deaf))
		stopped(h, event.CallReport{Status: event.CallUnknown})
	})
	runCase(t, "with a stop at another node", func(h *harness) {
		h.serveInBackground(newHold().Wait)
		h.s = h.runtime(&busStore{Store: h.store}).Session("s")
		stopped(h, event.CallReport{Status: event.CallInterrupted})
	})
	runCase(t, "with a delete", func(h *harness) {
		ended := make(chan struct{})
		h.serveInBackground(func(ctx context.Context) error {
			defer close(ended)
			return newHold().Wait(ctx)
		})
		h.ok(h.s.Delete(h.ctx))
		select {
		case <-ended:
		default:
			h.Fatal("the work outlived its session")
		}
	})
	runCase(t, "with a shutdown", func(h *harness) {
		h.serveInBackground(newHold().Wait)
		h.restart()
		h.ask("later")
		equal(h, "notices", h.told("The server was shut down. It may have had effects: check before you repeat it or build on it.\nlistening"), 1)
	})
	t.Run("with a crash, which an idle session finds by itself", func(t *testing.T) {
		runOn(t, newSQLite(t), func(h *harness) {
			h.serveInBackground(newHold().Wait)
			h.crash()
			time.Sleep(15 * time.Second)
			equal(h, "background work", len(h.info().Background), 0)
			h.ask("later")
			equal(h, "notices", h.told("The process that ran it went away. It may have had effects: check before you repeat it or build on it.\nlistening"), 1)
		})
	})
}

func TestCancellingFailedBackgroundWorkDoesNotCallItCompleted(t *testing.T) {
	run(t, func(h *harness) {
		failing := newHold()
		h.serveInBackground(func(ctx context.Context) error {
			return errors.Join(failing.Wait(ctx), errors.New("exit status 4"))
		})
		failing.Release()
		settle()
		err := h.s.CancelCall(h.ctx, "serve")
		if err == nil || !strings.Contains(err.Error(), string(event.CallFailed)) {
			h.Fatalf("a cancel of work that failed says: %v", err)
		}
	})
}
