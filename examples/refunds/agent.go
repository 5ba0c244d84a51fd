package main

import (
	"context"
	"fmt"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// approvalAbove is the largest refund, in cents, that needs no person.
const approvalAbove = 50_00

type refund struct {
	Order string `json:"order" jsonschema:"the order's number, such as A-1"`
	Cents int    `json:"cents" jsonschema:"how much to pay back, in cents"`
}

// A payFunc pays a customer back, once for each key.
type payFunc func(ctx context.Context, key, customer string, r refund) error

func newAgent(model steerway.Model, pay payFunc) steerway.Agent {
	// An idempotent call never starts over an unread steer, and after a crash it
	// runs again with the same key.
	tool := steerway.NewTool("refund", "Pay back all or part of an order.", event.Idempotent,
		func(ctx context.Context, call *steerway.Call, r refund) (string, error) {
			// The model cannot see or set metadata, so it cannot choose whom to pay.
			if err := pay(ctx, call.Key, call.Metadata["customer"], r); err != nil {
				return "", err
			}
			return fmt.Sprintf("Refunded %s of order %s.", dollars(r.Cents), r.Order), nil
		})
	tool.Approval = steerway.When(func(r refund) bool { return r.Cents > approvalAbove })

	return steerway.Agent{
		Name:         "support",
		Model:        model,
		Instructions: "You work in a shop's support. Refund what the customer asks for, once you know the order and the amount. Be brief.",
		Tools:        []steerway.Tool{tool},
	}
}

func dollars(cents int) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }
