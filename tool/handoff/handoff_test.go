package handoff_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/tool/handoff"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run has a lead make one call of tool, and returns once its turn has ended or
// waits for a person. The agents "critic" and "admin" answer with their names.
func run(t *testing.T, tool steerway.Tool, input string) (*steerway.Session, *steerwaytest.Model) {
	t.Helper()
	lead := steerwaytest.NewModel(
		steerwaytest.Say("", steerwaytest.Call(tool.Name, json.RawMessage(input))),
		steerwaytest.Say("lead"), steerwaytest.Say("lead"),
	)
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "steerway.db"))
	check(t, err)
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{
		{Model: lead, Tools: []steerway.Tool{tool}},
		{Name: "critic", Model: steerwaytest.Say("critic")},
		{Name: "admin", Model: steerwaytest.Say("admin")},
	}})
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	s := rt.Session("s")
	r, err := s.Followup(t.Context(), "task")
	check(t, err)
	_, err = s.Wait(t.Context(), r.ID, event.UntilDone)
	check(t, err)
	return s, lead
}

func TestDelegateReachesOnlyTheAgentsItWasGiven(t *testing.T) {
	for input, want := range map[string]struct {
		status event.CallStatus
		text   string
	}{
		`{"task":"review"}`:                   {event.CallCompleted, "lead"},
		`{"task":"review","agent":"critic"}`:  {event.CallCompleted, "critic"},
		`{"task":"review","agent":"admin"}`:   {event.CallFailed, "use one of: critic, missing"},
		`{"task":"review","Agent":"admin"}`:   {event.CallFailed, "use one of: critic, missing"},
		`{"task":"review","agent":"missing"}`: {event.CallFailed, `no agent "missing"`},
		`{"task":" "}`:                        {event.CallFailed, "blank"},
		`{}`:                                  {event.CallFailed, "task"},
	} {
		t.Run(input, func(t *testing.T) {
			_, lead := run(t, handoff.Delegate("critic", "missing"), input)
			requests := lead.Requests()
			result := requests[len(requests)-1].History[2]
			if result.Status != want.status || !strings.Contains(result.Text, want.text) {
				t.Errorf("got %s with %q, want %+v", result.Status, result.Text, want)
			}
		})
	}
}

func TestFormKeepsTheOrderOfItsFields(t *testing.T) {
	const schema = `{"type":"object","properties":{"to":{"type":"string"},"from":{"type":"string"}}}`
	s, _ := run(t, handoff.RequestUserInput(), `{"title":"Trip","schema":`+schema+`}`)
	info, err := s.Info(t.Context())
	check(t, err)
	if q := info.Questions; len(q) != 1 || q[0].Kind != event.FormQuestion || q[0].Text != "Trip" || string(q[0].Schema) != schema {
		t.Errorf("the questions are %+v", q)
	}
}
