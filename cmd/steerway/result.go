package main

import (
	"context"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type resultCommand struct {
	sessionFlags
	Key    string   `arg:"" help:"The key that the call's tool was given."`
	Output []string `arg:"" optional:"" help:"The result. A last - stands for standard input."`
	Failed bool     `help:"Report that the call failed."`
	Sender string   `placeholder:"NAME" help:"The system that the result comes from."`
}

func (resultCommand) Help() string {
	return `A tool can hand its call to another system, and "steerway inbox" lists such calls with their keys. The model gets the result once, as quoted data. Repeating it is harmless, and a different result is refused.

Examples:

    steerway result order-7 1f0c9d2ab4e65c37-1-1 --sender bank "Refunded 40 EUR"
    ./build.sh 2>&1 | steerway result pr-42 7be1064c9a3f52d8-3-2 --failed -`
}

func (c resultCommand) Run(sig signals) (err error) {
	given := event.Result{Key: c.Key, Sender: c.Sender}
	if c.Failed {
		given.Status = event.CallFailed
	}
	warnOfUnreadInput(c.Output)
	if given.Output, err = messageText(sig.first, c.Output); err != nil {
		return err
	}
	return c.useForWork(sig.first, func(ctx context.Context, session *client.Session) error {
		receipt, err := session.Complete(ctx, given)
		if err != nil {
			return err
		}
		lead := "Accepted: "
		if receipt.Repeat {
			lead = "Already accepted: "
		}
		return c.print(receipt, lead+render.Receipt(receipt)+".")
	})
}

// showDeferred lists deferred calls, with the command that gives one its result.
func showDeferred(hint hinter, session string, calls []event.DeferredCall) string {
	return render.Deferred(calls, session) + "\nTo give one its result: " + render.Text(hint("result", session+" KEY OUTPUT"))
}
