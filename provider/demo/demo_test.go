package demo_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/tool/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var project = fstest.MapFS{
	"README.md":    {Data: []byte("# Orchard\n\nCounts apples.\n")},
	"go.mod":       {Data: []byte("module orchard\n")},
	"db/schema.go": {Data: []byte("// TODO: write the migration\n")},
}

// chat plays the runtime's part, with the real workspace tools. Each step gets
// a new model, as after a restart.
type chat struct {
	t          *testing.T
	pace       time.Duration
	session    string
	status     event.CallStatus
	tools      []steerway.Tool
	history    []event.Entry
	changes    []event.FileChange
	turn, step int
}

func newChat(t *testing.T, files fstest.MapFS) *chat {
	dir := filepath.Join(t.TempDir(), "work")
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	tools, err := workspace.Tools(workspace.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return &chat{t: t, pace: -1, tools: tools}
}

func (c *chat) add(entry event.Entry) {
	entry.ID, entry.Turn, entry.Step = fmt.Sprint(len(c.history)), c.turn, c.step
	c.history = append(c.history, entry)
}

func (c *chat) send(mode event.Mode, text string) {
	if mode == event.Followup {
		c.turn, c.step = c.turn+1, 1
	}
	c.add(event.Entry{Role: event.UserRole, Mode: mode, Content: event.Content{Text: text}})
}

// next runs one step, and returns its text and its call, if it made one.
func (c *chat) next() (text, call string) {
	req := steerway.Request{Session: c.session, History: c.history}
	for _, tool := range c.tools {
		req.Tools = append(req.Tools, steerway.ToolSpec{Name: tool.Name})
	}
	reply, err := demo.New(demo.Options{Pace: c.pace}).Generate(c.t.Context(), req, func(chunk steerway.Chunk) { text += chunk.Text })
	if err != nil || text != reply.Text || text == "" {
		c.t.Fatalf("streamed %q, replied %q, %v", text, reply.Text, err)
	}
	c.add(event.Entry{Role: event.AssistantRole, Content: event.Content{Text: text}, Calls: reply.Calls})
	for _, made := range reply.Calls {
		tool := c.tools[slices.IndexFunc(c.tools, func(tool steerway.Tool) bool { return tool.Name == made.Tool })]
		status := cmp.Or(c.status, event.CallCompleted)
		out, err := c.run(tool, made.Input)
		if err != nil {
			status, out = event.CallFailed, err.Error()
		}
		c.add(event.Entry{Role: event.ToolRole, Call: made.ID, Tool: made.Tool, Status: status, Content: event.Content{Text: out}})
		call = made.Tool + " " + string(made.Input)
	}
	c.step++
	return text, call
}

// finish runs the turn to its end, and checks its calls and what was said.
func (c *chat) finish(calls []string, says ...string) {
	c.t.Helper()
	var made, said []string
	for range 10 {
		text, call := c.next()
		said = append(said, text)
		if call == "" {
			break
		}
		made = append(made, call)
	}
	all := strings.Join(said, "\n\n")
	c.t.Log(all)
	if !slices.Equal(made, calls) {
		c.t.Errorf("called %q, want %q", made, calls)
	}
	for _, want := range says {
		if !strings.Contains(all, want) {
			c.t.Errorf("never said %q", want)
		}
	}
}

func list(path string) string { return fmt.Sprintf(`list_files {"path":%q}`, path) }
func read(path string) string { return fmt.Sprintf(`read_file {"path":%q,"limit":40}`, path) }
func search(word string) string {
	return fmt.Sprintf(`search_files {"pattern":%q,"path":"."}`, "(?i)"+word)
}

func TestAFirstTaskLeavesTimeToSteerAndAFollowUpIsShorter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newChat(t, project)
		c.pace = 0
		start := time.Now()
		c.send(event.Followup, "Review this project.")
		c.finish([]string{list("."), read("README.md"), search("TODO")},
			"scripted", "--model openai-compatible/NAME --base-url URL", "3 entries", "`# Orchard`", "db/schema.go:1:", "`tour`")
		if took := time.Since(start); took < 15*time.Second || took > 20*time.Second {
			t.Errorf("took %v on the fake clock", took)
		}
		c.send(event.Followup, "Now find apples")
		c.finish([]string{search("apples")}, "New task", "README.md:3:Counts apples.")
	})
}

func TestASteerChangesCourse(t *testing.T) {
	for steer, calls := range map[string][]string{
		"Focus on the migration.":          {search("migration")},
		"Only TODOs, please":               {search("TODO")},
		`look for "Counts apples"`:         {search("Counts apples")},
		"Stop reading and look at GO.MOD.": {read("go.mod")},
		"Skip the readme, read go.mod":     {read("go.mod")},
		"the readme!":                      {read("README.md")},
		"What is in db?":                   {list("db/")},
		"read db/schema.go":                {read("db/schema.go")},
		"read gone.txt":                    {read("gone.txt"), search(`gone\.txt`)},
		"How does cancel work?":            {search("cancel")},
		"???":                              {list(".")},
		"No, don't!":                       nil,
		"STOP":                             nil,
		"That's enough, wrap up.":          nil,
	} {
		t.Run(steer, func(t *testing.T) {
			c := newChat(t, project)
			c.send(event.Followup, "Look around")
			c.next()
			c.send(event.Steer, steer)
			c.finish(calls, "Changing course", "`"+steer+"`")
		})
	}
}

func TestInjectedContextIsQuotedAsTextAndChangesNothing(t *testing.T) {
	c := newChat(t, project)
	c.send(event.Followup, "Look around")
	c.next()
	c.send(event.Inject, "`go.mod`\n\n# is\x1b fine")
	c.finish([]string{read("README.md"), search("TODO")}, "**Noted as context:** `` `go.mod` # is fine ``")
}

func TestItCarriesOnAfterACutReplyOrAStop(t *testing.T) {
	c := newChat(t, project)
	c.send(event.Followup, "Look around")
	c.next()
	c.add(event.Entry{Role: event.AssistantRole, Cut: event.CutByError})
	c.add(event.Entry{Role: event.NoticeRole})
	if text, call := c.next(); call != read("README.md") || !strings.Contains(text, "cut short") {
		t.Errorf("said %q and called %q", text, call)
	}
	c.history[len(c.history)-1].Status = event.CallInterrupted
	c.send(event.Followup, "Continue.")
	c.finish([]string{read("README.md"), search("TODO")}, "carrying on")
}

func TestItCopesWithLittle(t *testing.T) {
	c := newChat(t, fstest.MapFS{})
	c.send(event.Followup, "Hi")
	c.finish([]string{list("."), search("TODO")}, "The workspace is empty", "found nothing")

	c = newChat(t, fstest.MapFS{"app": {Data: []byte{0}}})
	c.send(event.Followup, "Hi")
	c.finish([]string{list("."), read("app"), search("TODO")}, "`failed`", "binary")

	c.tools = nil
	c.send(event.Followup, "Find apples")
	c.finish(nil, "no tool")
}

// ending gives the agent the tools of the shows, whose calls end with a status.
func (c *chat) ending(status event.CallStatus) {
	c.status = status
	for _, name := range []string{"delegate", "request_user_input", "run_command"} {
		c.tools = append(c.tools, steerway.Tool{Name: name, Run: func(context.Context, *steerway.Call) (string, error) { return "its result", nil }})
	}
}

func TestTheShowsPlayOnlyOnRequest(t *testing.T) {
	for message, want := range map[string]string{
		"Tour, please":             "delegate request_user_input run_command",
		"Use a Subagent":           "delegate",
		"show me a form.":          "request_user_input",
		"run a command":            "run_command",
		"A form, then a command":   "request_user_input run_command",
		"Give me the tour":         "delegate request_user_input run_command",
		"run the tests":            "list_files read_file search_files",
		"Fix the login form":       "list_files read_file search_files",
		"Explain the command line": "list_files read_file search_files",
		"What about the format?":   "list_files read_file search_files",
		"Look, but don't run any":  "list_files read_file search_files",
	} {
		c := newChat(t, project)
		c.ending(event.CallCompleted)
		c.send(event.Followup, message)
		var tools []string
		for _, call := c.next(); call != ""; _, call = c.next() {
			tools = append(tools, strings.Fields(call)[0])
		}
		if got := strings.Join(tools, " "); got != want {
			t.Errorf("%q called %s, want %s", message, got, want)
		}
	}

	c := newChat(t, project)
	c.ending(event.CallCompleted)
	c.session = "s~1"
	c.send(event.Followup, "tour")
	c.finish([]string{list("."), read("README.md"), search("TODO")}, "I am a subagent")

	c = newChat(t, project)
	c.status = event.CallCompleted
	c.tools = append(c.tools, steerway.Tool{Name: "delegate", Run: func(context.Context, *steerway.Call) (string, error) { return "It found nothing.", nil }})
	c.send(event.Followup, "Use a subagent")
	c.next()
	c.finish(nil, "reported `It found nothing`.")
}

func TestItReactsToWhatPeopleDoToItsCalls(t *testing.T) {
	for status, want := range map[event.CallStatus]string{
		event.CallSkipped: "**Skipped.**", event.CallDenied: "**Denied.**",
		event.CallCancelled: "**Dismissed.**", event.CallRunning: "**Still running.**",
	} {
		c := newChat(t, project)
		c.ending(status)
		c.send(event.Followup, "form")
		c.next()
		c.send(event.Steer, "don't")
		c.finish(nil, want)
		if status == event.CallRunning {
			c.add(event.Entry{Role: event.NoticeRole, Call: "c", Content: event.Content{Text: "[It ended.]\nlate words"}})
			c.finish(nil, "has ended**, with `late words`")
		}
	}
}

func TestItEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	chunks := 0
	_, err := demo.New(demo.Options{Pace: time.Nanosecond}).Generate(ctx, steerway.Request{}, func(steerway.Chunk) {
		chunks++
		cancel()
	})
	if chunks != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("got %d chunks and %v", chunks, err)
	}
}
