package demo_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

// run calls a tool. An edit stores the file's earlier content, so it gets a real session.
func (c *chat) run(tool steerway.Tool, input []byte) (out string, err error) {
	if tool.Name != "edit_scratch" {
		return tool.Run(c.t.Context(), &steerway.Call{Input: input})
	}
	edit := steerway.Tool{Name: "edit", Effect: event.Write, Run: func(ctx context.Context, call *steerway.Call) (string, error) {
		call.Session, call.Input = "", input
		out, err = tool.Run(ctx, call)
		return out, err
	}}
	check := func(_ any, err error) {
		if err != nil {
			c.t.Fatal(err)
		}
	}
	db, failed := sqlite.Open(c.t.Context(), filepath.Join(c.t.TempDir(), "db"))
	check(db, failed)
	model := steerwaytest.NewModel(steerwaytest.Say("", steerwaytest.Call("edit", struct{}{})), steerwaytest.Say("Done."))
	rt, failed := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{Model: model, Tools: []steerway.Tool{edit}}}})
	check(rt, failed)
	defer rt.Close()
	check(rt.Session("s").Send(c.t.Context(), event.Message{ID: "m", Text: "Edit."}))
	check(rt.Session("s").Wait(c.t.Context(), "m", event.UntilDone))
	transcript, failed := rt.Session("s").Transcript(c.t.Context(), event.TranscriptQuery{})
	check(transcript, failed)
	for _, entry := range transcript.Entries {
		c.changes = append(c.changes, entry.Files...)
	}
	return out, err
}

// editing returns a chat that has edited two files, and their folder.
func editing(t *testing.T) (*chat, string) {
	c, dir := newChat(t, project), t.TempDir()
	c.tools = append(c.tools, demo.Tools(dir)...)
	c.send(event.Followup, "Edit ten files, please.")
	for range 3 {
		c.next()
	}
	folders, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil || len(folders) != 1 {
		t.Fatalf("got the folders %q, %v", folders, err)
	}
	return c, folders[0]
}

func TestEachEditHasADiff(t *testing.T) {
	c, _ := editing(t)
	if len(c.changes) != 2 || !strings.HasPrefix(c.changes[1].Diff, "--- a/page-02.txt\n+++ b/page-02.txt\n@@ -1 +1 @@\n-Draft.\n+This page") {
		t.Errorf("got %+v", c.changes)
	}
}

func TestTheReportOfEditsComesFromTheDisk(t *testing.T) {
	c, folder := editing(t)
	if err := os.WriteFile(filepath.Join(folder, "page-09.txt"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.send(event.Steer, "Wait, that is wrong")
	c.finish([]string{"check_scratch {}"}, "**3 of 10 files changed**: `page-01.txt`, `page-02.txt`, `page-09.txt`.", folder)
	c.send(event.Followup, "Now find apples")
	c.finish([]string{search("apples")})
}

func TestEditsGoOnAfterAnInjectOrASteerToContinue(t *testing.T) {
	for mode, text := range map[event.Mode]string{event.Inject: "stop", event.Steer: "Go on."} {
		c, _ := editing(t)
		c.status = event.CallSkipped
		c.next()
		c.status = ""
		c.send(mode, text)
		for n := 3; n <= 10; n++ {
			if _, call := c.next(); !strings.HasPrefix(call, fmt.Sprintf(`edit_scratch {"path":"page-%02d.txt"`, n)) {
				t.Fatalf("after the %s, called %s for file %d", mode, call, n)
			}
		}
		c.finish([]string{"check_scratch {}"}, "**10 of 10 files changed**.")
	}
}

func TestAFailedEditEndsTheShow(t *testing.T) {
	c, folder := editing(t)
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	c.next()
	c.finish([]string{"check_scratch {}"}, "My `edit_scratch` call ended as `failed`")
}

func TestScratchToolsKeepToTheirFilesAndToTwentyFolders(t *testing.T) {
	dir := t.TempDir()
	tools, mine := demo.Tools(dir), filepath.Join(dir, "scratch-notes")
	if err := errors.Join(os.Mkdir(mine, 0o700), os.Chtimes(mine, time.Unix(1, 0), time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	for n := range 22 {
		if _, err := tools[0].Run(t.Context(), &steerway.Call{Session: fmt.Sprint(n), Input: []byte("{}")}); err != nil {
			t.Fatal(err)
		}
	}
	_, err := tools[1].Run(t.Context(), &steerway.Call{Session: "21", Input: []byte(`{"path":"../page-01.txt","content":"x"}`)})
	if entries, _ := os.ReadDir(dir); len(entries) != 21 || err == nil || !strings.Contains(err.Error(), "no scratch file") {
		t.Errorf("got %d entries and %v", len(entries), err)
	}
	if _, err := os.Stat(mine); err != nil {
		t.Errorf("a person's own folder was removed: %v", err)
	}
}
