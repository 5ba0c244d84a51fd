package strict

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// These are the moves of a play that go back, go aside or bring a history from elsewhere.

// delivered returns a message that is in the conversation, or "" if the one it drew is not.
func (p *play) delivered() string {
	if len(p.messages) == 0 {
		return ""
	}
	receipt, err := p.session.Receipt(p.ctx, oneOf(p.random, p.messages...))
	if errors.Is(err, event.ErrNotFound) {
		return "" // a fork or an import has left it behind
	}
	if p.must(nil, err); receipt.Turn == 0 && !receipt.Imported || receipt.Rewound {
		return ""
	}
	for _, e := range p.history() {
		if copied, is := e.Body.(*event.HistoryImported); is && copied.Entry.Message == receipt.ID && copied.Entry.Mode == "" {
			return "" // a fork has it only as a summary's quote
		}
	}
	return receipt.ID
}

// rewind also ends an open turn, as a stop does.
func (p *play) rewind() {
	r := event.Rewind{Before: p.delivered()}
	if r.Before == "" {
		p.interrupt()
		return
	}
	if p.chance(50) {
		r.Message = &event.Message{ID: p.next("m%d"), Text: p.next("Better words %d.")}
		p.messages = append(p.messages, r.Message.ID)
	}
	p.must(p.session.Rewind(p.ctx, r))
	p.detached = nil
	p.rewrites++
}

// fork goes on in a copy. The requests of a whole copy must extend those of the original.
func (p *play) fork() {
	fork := event.Fork{ID: p.next("fork%d")}
	if p.chance(50) {
		fork.Before = p.delivered()
	}
	if fork.Before != "" {
		p.rewrites++
	}
	p.must(p.session.Fork(p.ctx, fork))
	p.moveTo(fork.ID, "fork")
}

func (p *play) importHistory() {
	var entries []event.Entry
	for range 1 + p.random.IntN(5) {
		entries = append(entries, p.importedEntries()...)
	}
	p.count("import begins with the assistant", entries[0].Role == event.AssistantRole)
	for i, e := range entries[1:] {
		p.count("import has two assistants in a row", e.Role == event.AssistantRole && entries[i].Role == event.AssistantRole)
	}
	id := p.next("import%d")
	p.must(p.runtime.Session(id).Configure(p.ctx, event.SettingsEdit{Agent: oneOf(p.random, p.hosts...), History: entries}))
	p.rewrites++
	p.moveTo(id, "import")
}

// importedEntries returns one message, or one reply and its results.
func (p *play) importedEntries() []event.Entry {
	e := event.Entry{Role: event.AssistantRole, Content: event.Content{Text: p.next("Imported <%d>.")}}
	switch oneOf(p.random, "user", "user", "notice", "reply", "reply", "calls", "calls") {
	case "user":
		e.Role, e.Message, e.Parts = event.UserRole, p.next("m%d"), oneOf(p.random, nil, nil, []event.Part{notes, picture})
		p.messages = append(p.messages, e.Message)
	case "notice":
		e.Role = event.NoticeRole
	case "calls":
		e.Text = oneOf(p.random, e.Text, "", " ")
		var results []event.Entry
		for range oneOf(p.random, 1, 2, 3) {
			id := oneOf(p.random, "", "0", "same", "a.b:1", "two words", "ü/√", "call_1_1_1", strings.Repeat("x", 100), p.next("toolu_%d"))
			input := oneOf(p.random, "", `{}`, `{"a": 1.0}`, `[1]`, `"text"`, `null`)
			e.Calls = append(e.Calls, event.Call{ID: id, Tool: oneOf(p.random, "look", "gone", "mcp.server/tool"), Input: json.RawMessage(input)})
			content := oneOf(p.random, event.Content{}, event.Content{Text: "ok"}, event.Content{Parts: []event.Part{oneOf(p.random, picture, notes)}})
			results = append(results, event.Entry{Role: event.ToolRole, Call: id, Content: content, Status: oneOf(p.random, "", event.CallFailed)})
		}
		slices.Reverse(results)
		return append([]event.Entry{e}, results...)
	}
	return []event.Entry{e}
}

// moveTo goes on in another session, after a restart that gives it a watcher.
func (p *play) moveTo(id, what string) {
	p.note(what)
	p.countOmissions()
	p.countEvents()
	p.stop()
	p.id, p.events, p.seq, p.omissions = id, nil, 0, 0
	p.startAfresh()
}

// completeDeferred gives the oldest deferred call its result, if there is one.
func (p *play) completeDeferred() {
	if deferred := p.info().Deferred; len(deferred) > 0 {
		p.note("deferred result")
		p.must(p.session.Complete(p.ctx, event.Result{Key: deferred[0].Key, Output: oneOf(p.random, "", "Merged."), Status: oneOf(p.random, "", event.CallFailed)}))
	}
}

// aside asks a side question, and returns once it has ended. Any request of the turn waits.
func (p *play) aside() {
	id, reshaped := p.next("q%d"), false
	p.script = append(p.script, "aside")
	p.must(p.session.Send(p.ctx, event.Message{ID: id, Mode: event.Aside, Text: "How is it going?"}))
	for p.info().Aside != nil {
		select {
		case x := <-p.arrivals:
			switch {
			case !x.isAside():
				p.postponed = append(p.postponed, x)
			case !p.admitted(x):
				reshaped = true
			default:
				if !reshaped {
					p.checkExtends(x)
				}
				p.reached[p.hostOf(x)+" answered an aside"]++
				x.reply(answer{reasoning: "Aside.", text: "Well."})
			}
		case <-p.changed:
		case <-p.ctx.Done():
			p.t.Fatal("the side question is stuck")
		}
	}
	receipt, err := p.session.Receipt(p.ctx, id)
	if p.must(nil, err); receipt.Answer != "Well." && !strings.Contains(receipt.Reason, unreadPDF) {
		p.t.Fatalf("the side question ended as %+v", receipt)
	}
}
