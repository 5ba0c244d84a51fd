package demo_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

func TestARewindPutsBackTheScratchFilesThatNobodyElseChanged(t *testing.T) {
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, dir := t.Context(), t.TempDir()
	db, err := sqlite.Open(ctx, filepath.Join(dir, "db"))
	check(db, err)
	model := steerwaytest.NewModel(steerwaytest.Say("",
		event.Call{Tool: "reset_scratch"},
		event.Call{Tool: "edit_scratch", Input: []byte(`{"path":"page-01.txt","content":"new"}`)},
		event.Call{Tool: "edit_scratch", Input: []byte(`{"path":"page-02.txt","content":"new"}`)},
	), steerwaytest.Say("Done."))
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{Model: model, Tools: demo.Tools(dir)}}})
	check(rt, err)
	defer rt.Close()
	s := rt.Session("s")
	check(s.Send(ctx, event.Message{ID: "m", Text: "Edit."}))
	check(s.Wait(ctx, "m", event.UntilDone))
	pages, err := filepath.Glob(filepath.Join(dir, "scratch-*", "page-*"))
	check(pages, err)
	check(nil, os.WriteFile(pages[1], []byte("mine"), 0o600))

	report, err := s.Rewind(ctx, event.Rewind{Before: "m", Files: true})
	check(report, err)
	first, _ := os.ReadFile(pages[0])
	second, _ := os.ReadFile(pages[1])
	got := slices.Concat(report.Restored, report.Conflicts, []string{string(first), string(second)})
	if want := []string{"page-01.txt", "page-02.txt", "Draft.\n", "mine"}; !slices.Equal(got, want) {
		t.Errorf("restored, conflicts and contents are %q, want %q", got, want)
	}
}
