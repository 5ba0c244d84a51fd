package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/tool/workspace"
)

// A restoring is a session whose agent and subagent have changed three files with the real
// tools, and whose turn is still open.
type restoring struct {
	*harness
	dir string
	// around stands between the runtime and each restore of a file.
	around func(restore func() error) error
}

var (
	originalFiles = map[string]string{"a": "old\n", "b": "old\n"}
	changedFiles  = map[string]string{"a": "new\n", "b": "new\n", "c": "new\n"}
	betterTask    = event.Rewind{ID: "w", Before: "task", Files: true, Message: &event.Message{ID: "better", Text: "better"}}
)

func newRestoring(h *harness) *restoring {
	r := &restoring{harness: h, dir: h.TempDir(), around: func(restore func() error) error { return restore() }}
	for name, content := range originalFiles {
		h.ok(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
	}
	tools, err := workspace.Tools(workspace.Options{Dir: r.dir})
	h.ok(err)
	for _, tool := range tools {
		if restore := tool.Restore; restore != nil {
			tool.Restore = func(ctx context.Context, file steerway.FileRestore) error {
				return r.around(func() error { return restore(ctx, file) })
			}
			h.agent.Tools = append(h.agent.Tools, tool)
		}
	}
	edit := func(path string) event.Call {
		return withID(path, steerwaytest.Call("edit_file", map[string]string{"path": path, "old": "old", "new": "new"}))
	}
	create := withID("c", steerwaytest.Call("write_file", map[string]string{"path": "c", "content": "new\n"}))
	h.rewritesHistory = true
	h.openTeam(scripts{"task": {say("", edit("a"), create), say("", delegate("help")), say("", askHuman("More?"))}, "help": {say("", edit("b"))}})
	h.send(event.Followup, "task")
	settle()
	r.hasFiles(changedFiles)
	return r
}

func (r *restoring) hasFiles(want map[string]string) {
	r.Helper()
	entries, err := os.ReadDir(r.dir)
	r.ok(err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(r.dir, entry.Name()))
		r.ok(err)
		files[entry.Name()] = string(content)
	}
	equal(r.harness, "the files", files, want)
}

// rewindAndCrash begins the rewind, and restarts the runtime once it can get no further.
func (r *restoring) rewindAndCrash() {
	ctx, cancel := context.WithCancel(r.ctx)
	session := r.s
	reply := background(r.harness, func() (event.RewindReport, error) { return session.Rewind(ctx, betterTask) })
	settle()
	cancel()
	_, _ = reply() // the client is cut off with the server
	r.crash()
	settle()
}

// isRewoundOnce checks the end first, since no repeat of the request must be needed to get there.
func (r *restoring) isRewoundOnce() {
	r.Helper()
	r.hasFiles(originalFiles)
	r.wait("better", event.MessageCompleted)
	equal(r.harness, "the messages that the model saw", lines(withRole(r.lastRequest(), event.UserRole)), []string{"better"})
	report, err := r.s.Rewind(r.ctx, betterTask)
	r.ok(err)
	equal(r.harness, "restored and left alone", [][]string{report.Restored, report.Conflicts}, [][]string{{"a", "c", "b"}, {}})
	equal(r.harness, "what stands", report.Stands, []event.CallReport{})
	rewinds := slices.DeleteFunc(types(r.log()), func(eventType string) bool { return eventType != "history.rewound" })
	equal(r.harness, "rewinds", len(rewinds), 1)
}

func TestARestoreSurvivesACrashAtEveryCommit(t *testing.T) {
	const beyondTheLast = 8
	for n := int64(0); n <= beyondTheLast; n++ {
		for _, acknowledged := range []bool{true, false} {
			runCase(t, fmt.Sprintf("%d,acknowledged=%t", n, acknowledged), func(h *harness) {
				r := newRestoring(h)
				dead := h.dieAt(n, acknowledged)
				dead.Store(n == 0)
				if r.rewindAndCrash(); dead.Load() && n == beyondTheLast {
					h.Fatal("the rewind has more commits than were tried")
				}
				if !slices.Contains(types(h.log()), "rewind.requested") {
					r.hasFiles(changedFiles)
					equal(h, "open questions", len(h.info().Questions), 1)
					h.must(h.s.Rewind(h.ctx, betterTask))
				}
				r.isRewoundOnce()
			})
		}
	}
}

func TestARestoreSurvivesACrashAtEveryFile(t *testing.T) {
	for n := range int64(len(changedFiles)) + 1 {
		runCase(t, fmt.Sprint(n, " restored"), func(h *harness) {
			r := newRestoring(h)
			var begun atomic.Int64
			dying := h.store
			r.around = func(restore func() error) error {
				call := begun.Add(1)
				if call <= int64(len(changedFiles)) { // the first runtime's
					dying.disturb(failing)
					if call > n {
						return errors.New("the process is dead")
					}
				}
				return restore()
			}
			r.rewindAndCrash()
			equal(h, "restores tried by the two runtimes", begun.Load(), 2*int64(len(changedFiles)))
			r.isRewoundOnce()
		})
	}
}
