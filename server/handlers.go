package server

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/view"
)

// waitHeader tells a wait that is over from one that ran out of time. The
// receipt cannot: it does not show an open question.
const waitHeader = "Steerway-Wait"

type health struct {
	Status string `json:"status"`
}

type dismissal struct {
	Sender string `json:"sender,omitempty"`
}

var turnNumber = param{name: "n", about: "The turn's number, from 1.", max: math.MaxInt32}

func getHealth(x *exchange) error { return x.ok(health{Status: "ok"}, nil) }

func getDocument(x *exchange) error {
	document, err := x.server.document()
	if err != nil {
		return fmt.Errorf("making the OpenAPI document: %w", err)
	}
	x.send(http.StatusOK, "application/json", document)
	return nil
}

func listSessions(x *exchange) error {
	prefix, overlaps := x.prefix()
	if !overlaps {
		return x.ok(event.SessionPage{Sessions: []event.Overview{}}, nil)
	}
	return x.ok(x.server.rt.Sessions(x.ctx, event.SessionQuery{
		Order: event.Order(x.words["order"]), Status: event.Status(x.words["status"]),
		Attention: x.flags["attention"], Search: x.words["q"], Prefix: prefix, After: x.words["after"], Limit: int(x.numbers["limit"]),
	}))
}

func listAgents(x *exchange) error { return x.ok(x.server.rt.Agents(), nil) }

func configure(x *exchange, edit event.SettingsEdit) error {
	if len(edit.Metadata) == 0 {
		edit.Metadata = nil
	}
	allowed := event.SettingsEdit{Title: edit.Title}
	if x.writesBothSides() {
		allowed.History = edit.History
	}
	if !x.caller.owner && !reflect.DeepEqual(edit, allowed) {
		return event.ErrForbidden.Errorf("only the server's own token sets agent, metadata, instructions, workspace, tenant or history; leave them out. " +
			"A token with send and work may give history if the server's first agent is external")
	}
	for i := range edit.History {
		edit.History[i].Sender = x.caller.sender(edit.History[i].Sender)
	}
	edit.Creator = x.caller.Tenant
	return x.created(x.session.Configure(x.ctx, edit))
}

// writesBothSides reports whether the caller could give a new session its messages, and the
// replies and results too, one by one. An import then gives it no new power.
func (x *exchange) writesBothSides() bool {
	return x.server.rt.Agents().Agents[0].External && x.caller.Has(event.ScopeSend) && x.caller.Has(event.ScopeWork)
}

func getSession(x *exchange) error {
	return x.ok(x.session.AbridgedInfo(x.ctx, int(x.numbers["inbox_text"])))
}

func deleteSession(x *exchange) error {
	// A client that leaves must not leave a session closed but not erased.
	if err := x.session.Delete(context.WithoutCancel(x.ctx)); err != nil {
		return err
	}
	x.begin(http.StatusNoContent)
	return nil
}

func send(x *exchange, m event.Message) error {
	mode, _ := machine.ParseMode(m.Mode)
	if err := x.caller.Need("this message", view.ScopeToSend(mode)); err != nil {
		return err
	}
	if mode == event.Interrupt {
		if err := x.caller.Need("the mode interrupt", event.ScopeControl); err != nil {
			return err
		}
	}
	m.Sender, m.Creator = x.caller.sender(m.Sender), x.caller.Tenant
	// The send goes on if the client hangs up, or a large image could stay half stored.
	return x.admitted(x.session.Send(context.WithoutCancel(x.ctx), m))
}

// admitted replies with a receipt, under a status that tells a new message from a repeat.
func (x *exchange) admitted(receipt event.Receipt, err error) error {
	if receipt.Repeat {
		return x.ok(receipt, err)
	}
	return x.accepted(receipt, err)
}

func (x *exchange) accepted(body any, err error) error {
	if err != nil {
		return err
	}
	return x.json(http.StatusAccepted, "application/json", body)
}

func completeCall(x *exchange, result event.Result) error {
	result.Sender = x.caller.sender(result.Sender)
	return x.admitted(x.session.Complete(x.ctx, result))
}

type retrial struct {
	ID string `json:"id,omitempty" doc:"Makes the request safe to repeat."`
}

func retry(x *exchange, r retrial) error { return x.accepted(x.session.Retry(x.ctx, r.ID)) }

func getReceipt(x *exchange) error {
	if err := x.needForMessage(event.ScopeRead); err != nil {
		return err
	}
	until := event.Until(x.words["wait"])
	if until == "" {
		return x.ok(x.session.Receipt(x.ctx, x.id()))
	}
	if err := x.countStream(); err != nil {
		return err
	}
	ctx, release := x.untilDrained()
	defer release()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(x.numbers["timeout"])*time.Second)
	defer cancel()

	receipt, err := x.session.Wait(ctx, x.id(), until)
	if ended := x.grantEnded(); ended != nil {
		return ended
	}
	ending := "reached"
	if err != nil && ctx.Err() != nil {
		receipt, err = x.session.Receipt(x.ctx, x.id())
		if receipt.State == event.MessagePending || receipt.State == event.MessageDelivered {
			ending = "timeout"
		}
	}
	if err == nil {
		x.w.Header().Set(waitHeader, ending)
	}
	return x.ok(receipt, err)
}

func edit(x *exchange, e event.Edit) error {
	if err := x.needForMessage(event.ScopeControl); err != nil {
		return err
	}
	// New words in a notify would pass for a machine's.
	if e.Text != nil && !x.caller.Has(event.ScopeNotify) {
		if m, err := x.lookup(x.id()); err != nil || m.Mode == event.Notify {
			return cmp.Or(err, x.caller.Need("rewording a notify", event.ScopeNotify))
		}
	}
	e.Sender = x.caller.sender(e.Sender)
	return x.ok(x.session.Edit(x.ctx, x.id(), e))
}

func cancelMessage(x *exchange) error {
	if err := x.needForMessage(event.ScopeControl); err != nil {
		return err
	}
	return x.ok(x.session.Cancel(x.ctx, x.id()))
}

func redact(x *exchange) error { return x.ok(x.session.Redact(x.ctx, x.id())) }

func compact(x *exchange) error { return x.accepted(x.session.Compact(x.ctx)) }

func interrupt(x *exchange, stop event.Stop) error {
	if stop.Clear || stop.Message != nil {
		if err := x.caller.Need("a stop with a message or clear", event.ScopeControl); err != nil {
			return err
		}
	}
	if stop.Message != nil {
		if err := x.caller.Need("a stop with a message", event.ScopeSend); err != nil {
			return err
		}
		stop.Message.Sender, stop.Message.Creator = x.caller.sender(stop.Message.Sender), x.caller.Tenant
	}
	return x.ok(x.session.Interrupt(x.ctx, stop))
}

func pause(x *exchange) error { return x.ok(x.session.Pause(x.ctx)) }

func resume(x *exchange) error { return x.ok(x.session.Resume(x.ctx)) }

func answer(x *exchange, a event.Answer) error {
	if err := x.needForQuestion(); err != nil {
		return err
	}
	a.Sender = x.caller.sender(a.Sender)
	if !x.caller.Has(event.ScopeRead) {
		a.Seen = 0 // it was shown no steer but its own, whatever it claims
	}
	return sessionAfter(x, x.session.Answer(x.ctx, x.id(), a))
}

func dismiss(x *exchange, d dismissal) error {
	if err := x.needForQuestion(); err != nil {
		return err
	}
	return sessionAfter(x, x.session.Dismiss(x.ctx, x.id(), x.caller.sender(d.Sender)))
}

func clearApprovals(x *exchange) error { return x.ok(x.session.ClearApprovals(x.ctx)) }

func clearApproval(x *exchange) error { return x.ok(x.session.ClearApprovals(x.ctx, x.id())) }

func cancelCall(x *exchange) error { return sessionAfter(x, x.session.CancelCall(x.ctx, x.id())) }

func sessionAfter(x *exchange, err error) error {
	if err != nil {
		return err
	}
	return x.ok(x.session.AbridgedInfo(x.ctx, event.AbridgedInbox))
}

func getTurn(x *exchange) error {
	n, err := turnNumber.number(x.r.PathValue("n"))
	if err != nil {
		return err
	}
	return x.ok(x.session.Turn(x.ctx, int(n)))
}

func getTranscript(x *exchange) error {
	page, err := x.session.Transcript(x.ctx, event.TranscriptQuery{Before: x.numbers["before"], Limit: int(x.numbers["limit"])})
	for i := 0; i < len(page.Entries) && err == nil; i++ {
		if e := &page.Entries[i]; e.Role == event.UserRole {
			e.Content, err = x.reader().PresentWords(x.lookup, e.Message, e.Content)
		}
	}
	return x.ok(page, err)
}

func getBlob(x *exchange) error {
	image, err := x.session.Image(x.ctx, x.r.PathValue("digest"))
	if err != nil {
		return err
	}
	x.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	// The bytes are a user's, and need not be the image that they claim to be.
	x.w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if !image.IsMedia() {
		image.MediaType = "text/plain; charset=utf-8" // a browser would run text/html
	}
	x.send(http.StatusOK, image.MediaType, image.Data)
	return nil
}

func getFile(x *exchange) error {
	content, err := x.session.SavedFile(x.ctx, x.r.PathValue("digest"))
	if err == nil {
		x.send(http.StatusOK, "application/octet-stream", content)
	}
	return err
}
