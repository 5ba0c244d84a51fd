package demo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
)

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
	tools := demo.Tools(dir)
	for n := range 22 {
		if _, err := tools[0].Run(t.Context(), &steerway.Call{Session: fmt.Sprint(n), Input: []byte("{}")}); err != nil {
			t.Fatal(err)
		}
	}
	_, err := tools[1].Run(t.Context(), &steerway.Call{Session: "21", Input: []byte(`{"path":"../page-01.txt","content":"x"}`)})
	if entries, _ := os.ReadDir(dir); len(entries) != 20 || err == nil || !strings.Contains(err.Error(), "no scratch file") {
		t.Errorf("got %d entries and %v", len(entries), err)
	}
}
