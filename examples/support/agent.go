package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// approvalAbove is the largest refund, in cents, that needs no supervisor.
const approvalAbove = 50_00

type refund struct {
	Order string `json:"order" jsonschema:"the order's number, such as A-1"`
	Cents int    `json:"cents" jsonschema:"how much to pay back, in cents"`
}

type reminder struct {
	Note    string  `json:"note" jsonschema:"what to ask the customer then"`
	Seconds float64 `json:"seconds" jsonschema:"how long from now"`
}

// agent's tools are idempotent, so they never start over an unread steer, and after a
// crash they run again with the same key.
func (s *shop) agent(model steerway.Model) steerway.Agent {
	pay := steerway.NewTool("refund", "Pay back all or part of an order.", event.Idempotent, s.refund)
	pay.Approval = steerway.When(func(r refund) bool { return r.Cents > approvalAbove })
	return steerway.Agent{
		Name: "support", Model: model, QuestionTimeout: *approveWithin,
		Instructions: "You work in a shop's support. Refund what the customer asks for. Two days after a refund is paid, check that it arrived. Be brief.",
		Tools:        []steerway.Tool{pay, steerway.NewTool("check_back", "Be reminded later.", event.Idempotent, s.checkBack)},
	}
}

func (s *shop) refund(ctx context.Context, call *steerway.Call, r refund) (string, error) {
	// The model cannot see or set metadata, so it cannot choose whom to pay.
	err := s.post(ctx, s.bankURL, payment{Key: call.Key, Session: call.Session, Customer: call.Metadata["customer"], refund: r})
	if errors.Is(err, errRefused) || ctx.Err() != nil && err != nil {
		return "", err
	} else if err != nil { // the bank may have it, so only its webhook or the timeout can tell
		return "", call.Defer(fmt.Sprintf("The bank has not confirmed that it got the refund: %v", err), 72*time.Hour)
	}
	return "", call.Defer("The bank has the refund.", 72*time.Hour)
}

func (s *shop) checkBack(ctx context.Context, call *steerway.Call, r reminder) (string, error) {
	<-s.started // after a crash, this call may run again before steerway.New has returned
	_, err := s.rt.Session(call.Session).Send(ctx, event.Message{ID: call.Key, Mode: event.Notify, Sender: "reminder", Text: r.Note, Delay: r.Seconds})
	return "You will be reminded.", err
}
