package steerway_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

func TestTheApprovalTheLogAndTheToolSeeOneRepairedCall(t *testing.T) {
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	type refund struct {
		Cents int `json:"amount_cents"`
	}
	tool := steerway.NewTool("give_refund", "", event.Irreversible, func(_ context.Context, c *steerway.Call, _ refund) (string, error) {
		return string(c.Input), nil
	})
	tool.Approval = steerway.When(func(in refund) bool { return in.Cents > 100 })
	model := steerwaytest.NewModel(
		steerwaytest.Say("", event.Call{Tool: "functions.GiveRefund", Input: []byte(`{"arguments":{"amountCents":"500"}}`)}), steerwaytest.Say("Done."))
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "steerway.db"))
	check(nil, err)
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{Model: model, Tools: []steerway.Tool{tool}}}})
	check(nil, err)
	defer rt.Close()
	s := rt.Session("s")
	receipt, err := s.Followup(t.Context(), "Go.")
	check(nil, err)

	const want = `{"amount_cents":500}`
	for e, err := range s.Events(t.Context(), 0) {
		check(nil, err)
		if _, ended := e.Body.(*event.TurnEnded); ended {
			t.Fatal("no approval was asked for")
		}
		if _, asked := e.Body.(*event.QuestionOpened); asked {
			break
		}
	}
	info, err := s.Info(t.Context())
	check(nil, err)
	question := info.Questions[0]
	if question.Tool != tool.Name || string(question.Input) != want {
		t.Errorf("the approval is for %s with %s", question.Tool, question.Input)
	}
	check(nil, s.Answer(t.Context(), question.ID, event.Answer{Approve: new(true)}))
	check(s.Wait(t.Context(), receipt.ID, event.UntilDone))
	history := model.Requests()[1].History
	if logged, result := history[1].Calls[0], history[2].Text; logged.Tool != tool.Name || string(logged.Input) != want || result != want {
		t.Errorf("the log has %s with %s, and the tool got %s", logged.Tool, logged.Input, result)
	}
}
