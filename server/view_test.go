package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

var markers = regexp.MustCompile(`<([\w.]+)>`)

func markersIn(text string) string {
	var found []string
	for _, match := range markers.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

// mark writes the name of each field that can hold text into it.
func mark(v reflect.Value, name string) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`"<` + name + `>"`))
	case t == reflect.TypeFor[string]():
		v.SetString("<" + name + ">")
	case t == reflect.TypeFor[map[string]string]():
		v.Set(reflect.ValueOf(map[string]string{"key": "<" + name + ">"}))
	case t.Kind() == reflect.Slice && strings.Count(name, ".") == 0:
		v.Set(reflect.MakeSlice(t, 1, 1))
		mark(v.Index(0), name)
	case t.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if field.IsExported() && !field.Anonymous {
				mark(v.FieldByIndex(field.Index), strings.TrimPrefix(name+"."+field.Name, "."))
			}
		}
	}
}

// A new type of event needs a rule in the server and a row here. So does a new
// field that a reader would get.
func TestEveryEventTypeHasARuleForReaders(t *testing.T) {
	const (
		content = "Parts.Digest Parts.MediaType Parts.Name Parts.Text"
		calls   = "Calls.ID Calls.Session Calls.Tool"
	)
	want := map[string]string{
		"session.created": "Agent Call ForkOf Parent Title", "session.updated": "Agent Title",
		"session.paused": "", "session.resumed": "", "session.closed": "",
		"inbox.accepted": "Editor ID " + content + " Sender Stop Text", "inbox.reworded": "Editor ID " + content + " Text",
		"inbox.placed": "Editor ID", "inbox.moved": "Before ID", "inbox.held": "IDs", "inbox.released": "IDs",
		"inbox.cancelled": "ID", "inbox.rejected": "ID Reason", "inbox.delivered": "Editor ID " + content + " Sender Text",
		"inbox.relayed": "Copies.ID Copies.Session ID", "turn.woke": "", "step.gated": "", "step.cutting": "",
		"approval.granted": "Agent ID Sender Tool", "approval.cleared": "IDs",
		"background.started": "Call Tool", "background.stopping": "Call", "background.ended": "Call Survivors Tool",
		"inbox.due": "ID", "inbox.debounced": "IDs", "call.deferred": "ID Session Tool", "call.resolved": "Call Session Tool", "subagent.pause": "Session",
		"file.saved": "Call", "file.known": "",
		"stop.requested": "Background Cancelled Held ID Message",
		"turn.started":   "Retry", "turn.stopping": "", "turn.ended": calls + " Usage.Model", "lease.taken": "", "lease.ended": "",
		"step.started": "", "step.replied": "Begun Calls.ID Calls.Tool Reasoning Text Usage.Model", "step.failed": "Usage.Model",
		"call.started": "Approval Call", "call.requeued": "Call", "call.delegated": "Call Session", "call.detached": "Call Tool",
		"call.cancelling": "Call", "call.finished": "Call " + calls + " Cancelled Survivors Tool Usage.Model",
		"question.opened": "Call ID Session Steers.Editor Steers.ID Steers.Sender Steers.Session Steers.Text Tool", "question.closed": "ID Ref Sender Session",
		"compaction.requested": "", "compaction.started": "", "compaction.finished": "Usage.Model", "compaction.failed": "Usage.Model",
		"history.redacted": "ID Text", "history.omitted": "Call Message Text",
		"rewind.requested": "Before Held ID Message", "rewind.failed": "ID", "history.rewound": "Before ID Messages Stands.ID Stands.Session Stands.Tool",
		"history.imported": "Entry.Call Entry.Editor Entry.ID Entry.Message Entry.Sender Entry.Tool",
		"aside.asked":      "ID " + content + " Sender Text", "aside.ended": "Answer ID Usage.Model",
		"step.skipped": "", "effect.proposed": "Call.ID Call.Tool", "turn.continued": "", "turn.output": "Output", "turn.state": "",
	}
	got := map[string]string{}
	for _, body := range event.Bodies() {
		if strings.HasSuffix(body.Type(), "delta") {
			continue
		}
		mark(reflect.ValueOf(body).Elem(), "")
		shown := server.ShownToAReader(event.Event{Seq: 1, Body: body})
		if reflect.TypeOf(shown.Body) != reflect.TypeOf(body) {
			t.Errorf("no rule says what a reader sees of %s", body.Type())
		}
		got[body.Type()] = markersIn(string(must(shown.MarshalJSON())))
	}
	equal(t, got, want)

	later := server.ShownToAReader(event.Event{Seq: 7, Body: &event.Unknown{Name: "later", JSON: []byte(`{"seq":7,"type":"later","more":"<more>"}`)}})
	data := must(later.MarshalJSON())
	equal(t, []any{markersIn(string(data)), decoded[event.Event](data).Seq}, []any{"", int64(7)})
}

func TestEachScopeSeesOnlyItsOwnMarkers(t *testing.T) {
	running, childSpeaks := steerwaytest.NewHold(), steerwaytest.NewHold()
	call := func(tool, input string) event.Call { return event.Call{Tool: tool, Input: json.RawMessage(input)} }
	tool := func(name string, run func(context.Context, *steerway.Call) (string, error)) steerway.Tool {
		return steerway.Tool{Name: name, Effect: event.Read, Run: run}
	}
	deploy := tool("deploy", func(context.Context, *steerway.Call) (string, error) { return "", nil })
	deploy.Approval = steerway.Always
	x := serve(t, steerway.Agent{
		Tools: []steerway.Tool{
			deploy,
			tool("build", func(ctx context.Context, c *steerway.Call) (string, error) {
				_, _ = io.WriteString(c.Output, "<progress>")
				return "<output>", running.Wait(ctx)
			}),
			tool("ask", func(_ context.Context, c *steerway.Call) (string, error) { return c.Ask("<question>") }),
			tool("delegate", func(_ context.Context, c *steerway.Call) (string, error) { return "", c.Delegate("<task>", "") }),
		},
		Model: steerwaytest.NewModel(
			func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
				return event.Reply{Text: "<reply>", Raw: []byte(`"<raw>"`), Calls: []event.Call{call("build", `{"a":"<input>"}`), call("build", `<malformed>`)}}, nil
			},
			steerwaytest.Say("", call("deploy", `{"a":"<approval>"}`)),
			steerwaytest.Say("", call("ask", `{}`)),
			steerwaytest.Say("", call("delegate", `{}`)),
			childSpeaks.After(steerwaytest.Say("<result>")),
			func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
				return event.Reply{}, errors.New("<failure>")
			},
			ok, steerwaytest.Say("<summary>")),
	})
	type witness struct {
		header  []string
		streams []*listener
		seen    strings.Builder
	}
	witnesses := map[string]*witness{}
	for _, held := range []string{"inspect", "read", "read approve", "read answer", "send", "control"} {
		witnesses[held] = &witness{header: x.token(held, "s", strings.Fields(held)...)}
	}
	// Everyone tries every request that changes nothing. Refusals count too.
	look := func() {
		for _, w := range witnesses {
			lines := []string{"GET /v1/sessions"}
			for _, id := range []string{s, s + "~1"} {
				lines = append(lines, "GET "+id, "PUT "+id, "POST "+id+"/resume", "GET "+id+"/transcript", "GET "+id+"/turns/1")
				for _, m := range []string{"/messages/m", "/messages/task", "/messages/waiting"} {
					lines = append(lines, "GET "+id+m, "PATCH "+id+m)
				}
			}
			for _, line := range lines {
				_, r := x.do(x.request(line, "", w.header...))
				w.seen.Write(r.body)
			}
		}
	}
	follow := func(suffix string) {
		for held, w := range witnesses {
			if held != "send" && held != "control" {
				w.streams = append(w.streams, x.listenTo(s+suffix, "", w.header...))
			}
		}
	}
	hear := func(w *witness, stream int, kind string) []event.Event {
		events := w.streams[stream].until(kind)
		for _, e := range events {
			w.seen.Write(must(e.MarshalJSON()))
		}
		return events
	}
	question := func() string {
		x.done("m")
		look()
		return "POST " + s + "/questions/" + x.info().Questions[0].ID
	}
	inspector, approver, answerer := witnesses["inspect"], witnesses["read approve"].header, witnesses["read answer"].header

	x.want(201, "PUT "+s, `{"metadata":{"k":"<metadata>"},"instructions":"<instructions>","workspace":"<workspace>"}`)
	follow("")
	x.send(`{"id":"m","text":"<message>"}`)
	<-running.Reached()
	for !strings.Contains(inspector.seen.String(), "<progress>") {
		hear(inspector, 0, "delta")
	}
	x.send(`{"id":"waiting","text":"<pending>","mode":"inject"}`)
	look()
	running.Release()

	q := question()
	x.refused(403, event.ErrForbidden, q+"/answer", `{"approve":true}`, answerer...)
	x.refused(403, event.ErrForbidden, q+"/dismiss", "", answerer...)
	for range 2 {
		x.want(200, q+"/answer", `{"approve":false,"reason":"<denial>","sender":"eve"}`, approver...)
	}
	q = question()
	x.refused(403, event.ErrForbidden, q+"/answer", `{"text":"No."}`, approver...)
	x.refused(403, event.ErrForbidden, q+"/dismiss", "", approver...)
	x.want(200, q+"/answer", `{"text":"<answer>"}`, answerer...)
	x.refused(403, event.ErrForbidden, q+"/answer", `{"text":"A guess."}`, approver...)

	<-childSpeaks.Reached()
	follow("~1")
	hear(inspector, 1, "delta")
	look()
	childSpeaks.Release()
	equal(t, x.done("m").Outcome, event.Failed)
	x.done(x.send(`{"text":"Again."}`).ID)
	x.want(202, "POST "+s+"/compact", "")
	for held, w := range witnesses {
		if len(w.streams) == 0 {
			continue
		}
		hear(w, 1, "session.closed")
		var seq int64
		var senders []string
		for _, e := range hear(w, 0, "compaction.finished") {
			if e.Seq != 0 && held != "inspect" {
				seq++
				equal(t, e.Seq, seq)
			}
			if closed, is := e.Body.(*event.QuestionClosed); is {
				senders = append(senders, closed.Sender)
			}
		}
		equal(t, senders, []string{"read approve", "read answer"})
	}
	look()

	seen := map[string]string{}
	for held, w := range witnesses {
		seen[held] = markersIn(w.seen.String())
	}
	equal(t, seen, map[string]string{
		"inspect": "answer approval denial failure input instructions malformed message metadata output pending " +
			"progress question raw reply result summary task workspace",
		"read":         "message pending reply",
		"read approve": "approval denial message pending reply",
		"read answer":  "answer message pending question reply",
		"send":         "",
		"control":      "",
	})
}
