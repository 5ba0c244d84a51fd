package demo_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/tool/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheScriptGoesOnThoughEveryStepIsCompacted(t *testing.T) {
	dir, ctx := filepath.Join(t.TempDir(), "work"), t.Context()
	if err := os.CopyFS(dir, project); err != nil {
		t.Fatal(err)
	}
	var session *steerway.Session
	var summaries, said []string
	model := steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		reply, err := demo.New(demo.Options{Pace: -1}).Generate(ctx, req, emit)
		if req.Compaction {
			summaries = append(summaries, reply.Text)
		} else if said = append(said, reply.Text); len(reply.Calls) > 0 {
			must(session.Compact(ctx))
		}
		return reply, err
	})
	rt := must(steerway.New(steerway.Config{
		Store:  must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "db"))),
		Agents: []steerway.Agent{{Model: model, Tools: must(workspace.Tools(workspace.Options{Dir: dir}))}},
	}))
	defer rt.Close()
	session = rt.Session("s")
	for _, task := range []struct{ text, first, last string }{
		{"Look around this project", "list_files", "search_files"},
		{"Read go.mod", "read_file", "read_file"},
	} {
		done := must(session.Wait(ctx, must(session.Followup(ctx, task.text)).ID, event.UntilDone))
		var tools []string
		for _, call := range must(session.Turn(ctx, done.Turn)).Calls {
			tools = append(tools, call.Tool)
		}
		repeats := len(slices.Compact(slices.Sorted(slices.Values(tools)))) < len(tools)
		if done.Outcome != event.Completed || repeats || tools[0] != task.first || tools[len(tools)-1] != task.last {
			t.Errorf("%s: %s after %v", task.text, done.Outcome, tools)
		}
	}
	all := strings.Join(said, "\n")
	for words, times := range map[string]int{"scripted demo": 1, "You asked": 1, "New task": 1, "has no tool": 0} {
		if strings.Count(all, words) != times {
			t.Errorf("%q is not said %d times in:\n%s", words, times, all)
		}
	}
	if len(summaries) < 3 || !strings.Contains(summaries[0], "cannot summarise") {
		t.Errorf("summaries: %q", summaries)
	}
}
