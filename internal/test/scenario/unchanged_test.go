package scenario

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/tool/workspace"
)

func TestAWriteThatChangedNothingDoesNotStand(t *testing.T) {
	run(t, func(h *harness) {
		dir := h.TempDir()
		tools, err := workspace.Tools(workspace.Options{Dir: dir})
		h.ok(err)
		h.agent.Tools = tools
		write := steerwaytest.Call("write_file", map[string]string{"path": "a.txt", "content": "new\n"})
		h.start(say("", write), say("", write))
		h.ask("task")
		report := h.rewind(event.Rewind{Before: "task", Files: true})
		_, err = os.Stat(filepath.Join(dir, "a.txt"))
		h.refused(err, os.ErrNotExist)
		equal(h, "restored", report.Restored, []string{"a.txt"})
		h.ask("anew")
		equal(h, "calls that stand", statuses(report.Stands), nil)
		h.saw("anew")
	})
}
