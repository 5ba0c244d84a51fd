package steerway

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// cutAnswer ends an answer that would otherwise pass for a whole one.
const cutAnswer = "\n\n[The answer was cut off at the model's output limit.]"

// askAside stores a side question, and has this process answer it. It goes on if ctx ends,
// since a question that is stored and not taken up would block the next.
func (s *Session) askAside(ctx context.Context, draft *machine.Draft) (event.Receipt, error) {
	receipts := make(chan event.Receipt, 1)
	err := engine.Outlast(ctx, func(ctx context.Context) error {
		defer s.rt.scheduler.TrackAside(s.id)()
		job, err := do(ctx, s, machine.AskAside{Draft: draft, Owner: s.rt.scheduler.Owner})
		if receipts <- job.Receipt; err == nil && job.Seq > 0 {
			s.rt.asides.start(&aside{session: s, AsideJob: job, ref: machine.AsideRef{Log: job.Log, ID: draft.ID}})
		}
		return err
	})
	if err != nil {
		return event.Receipt{}, err
	}
	return <-receipts, nil
}

// asides has the side questions that this process is answering.
type asides struct {
	byRef sync.Map
}

func (all *asides) start(a *aside) {
	if _, isRunning := all.byRef.LoadOrStore(a.ref, a); !isRunning {
		done := a.session.rt.scheduler.TrackAside(a.session.id)
		go func() {
			defer done()
			defer all.byRef.Delete(a.ref)
			a.run()
		}()
	}
}

type aside struct {
	session *Session
	machine.AsideJob
	ref machine.AsideRef
}

// run answers the question, or records why it could not.
func (a *aside) run() {
	rt := a.session.rt
	ctx, cancel := context.WithCancel(rt.draining)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = engine.Do(ctx, rt.engine, a.session.id, machine.AwaitAsideEnd{AsideRef: a.ref}, engine.LoopStored) // any error ends the wait too
	}()
	end, err := machine.EndAside{AsideRef: a.ref}, errExited
	defer func() {
		if rt.draining.Err() != nil && err != nil {
			err = errors.New("the server was shut down")
		}
		if err != nil {
			end.Reason = err.Error()
		}
		// If the runtime has closed, the question ends as after a crash.
		_, _ = engine.Do(context.Background(), rt.engine, a.session.id, end, engine.LoopStored)
	}()
	err = rt.guard(a.session.id, func() error { return a.answer(ctx, &end) })
}

func (a *aside) answer(ctx context.Context, end *machine.EndAside) error {
	rt, agent := a.session.rt, a.session.rt.agents[a.Settings.Agent]
	// A runtime that may not run a session may have another model, which must not be sent its history.
	if rt.runs != nil {
		info, err := a.session.AbridgedInfo(ctx, 0)
		if err != nil {
			return err
		} else if !rt.runs(info.Overview) {
			return errors.New("this server does not run the session; ask one that does")
		}
	}
	free, err := rt.scheduler.Occupy(ctx, a.Settings.Tenant)
	if err != nil {
		return err
	}
	defer free()
	question := newCandidate(machine.Candidate{Receipt: a.Receipt})
	if err := a.session.runHooks(ctx, agent.Hooks, []*Candidate{question}); err != nil || question.verdict.Rejected {
		end.Rejected, end.Reason = question.verdict.Rejected && err == nil, question.verdict.Reason
		return err
	}
	f, release, err := rt.engine.Open(ctx, a.session.id)
	if err != nil {
		return err
	}
	defer release()
	request, err := a.request(ctx, agent, f, question)
	if err != nil {
		return err
	}
	account := rt.turnMemory.Account(a.Settings.Tenant, 0)
	defer account.Release()
	if request.History, err = f.Complete(ctx, request.History, account.Reserve); err != nil {
		return err
	}
	var reported reportedUsage
	stream := f.AsideStream(a.ref.ID)
	reply, err := agent.Model.Generate(ctx, request, func(chunk Chunk) {
		_, _ = io.WriteString(stream, chunk.Text) // a stream never fails
		reported.note(chunk)
	})
	end.Answer, end.Usage = reply.Text, reported.spent(reply, err)
	if reply.Cut == event.CutByMaxTokens && strings.TrimSpace(reply.Text) != "" {
		_, _ = io.WriteString(stream, cutAnswer)
		end.Answer += cutAnswer
	}
	return err
}

// request has the instructions and tools of the turn's own requests, so that a host can use
// what it has cached of them.
func (a *aside) request(ctx context.Context, agent *agent, f *feed.Feed, question *Candidate) (Request, error) {
	now, err := do(ctx, a.session, machine.GetAsideJob{AsideRef: a.ref})
	if err != nil {
		return Request{}, err
	}
	past, err := f.History(ctx, now.Base, now.Seq)
	if err != nil {
		return Request{}, err
	}
	entries := past.Entries
	if last := len(entries) - 1; last >= 0 && len(entries[last].Calls) > 0 {
		entries = entries[:last] // its results are not all in, and the notice lists its calls
	}
	asked := event.Entry{Role: event.UserRole, Message: a.ref.ID, Mode: event.Aside, Sender: a.Receipt.Sender, Content: a.Receipt.Content}
	if question.Text != asked.Text {
		asked.Content = machine.Reworded(asked.Content, question.Text)
	}
	entries = slices.Concat(entries, past.Unread, []event.Entry{{Role: event.NoticeRole, Content: event.Content{Text: now.Notice}}, asked})

	tools, err := a.session.tools(ctx, agent, a.Settings)
	if err != nil {
		return Request{}, err
	}
	instructions, err := a.session.moreInstructions(ctx, agent, a.Settings)
	return Request{
		Session: a.session.id, Tenant: a.Settings.Tenant,
		Instructions: paragraphs(agent.Instructions, instructions, a.Settings.Instructions), History: entries, Tools: tools.specs, Aside: true,
	}, err
}
