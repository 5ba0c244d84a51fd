package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/view"
)

// fleetRoutes are about all the sessions that a token reaches.
func fleetRoutes() []route {
	prefix := param{name: "prefix", about: "Only those of sessions whose id begins with this."}
	return []route{{
		method: "GET", path: "/v1/changes", name: "followChanges", about: "Follow the changes of all sessions",
		scopes: []event.Scope{event.ScopeRead}, proviso: "A deferred call's key is shown only with inspect or notify.",
		query: []param{
			{name: "after", about: "The id of the last frame already seen, or start for the oldest change that is kept. Without it, the stream begins now."},
			prefix,
			{name: "types", about: "Only these, with commas between them: " + strings.Join(event.FleetTypes(), ", ") + "."},
		},
		headers: []param{lastCursor},
		action:  withoutBody(followChanges), refusals: []event.Code{event.ErrCursorExpired, event.ErrTooManyStreams},
		replies: map[int]any{200: eventStream{"FleetChange",
			`Server-sent events. The data of each unnamed frame is a FleetChange, and its id is the cursor. The first frame, and others now and then, ` +
				`have an id and no data: resume from that id too. A last frame named "problem" holds a Problem.`}},
	}, {
		method: "GET", path: "/v1/questions", name: "listQuestions", about: "List the open questions of all sessions, oldest first",
		scopes:  []event.Scope{event.ScopeRead, event.ScopeAnswer, event.ScopeApprove},
		proviso: "An approval's content needs approve; a question's or a form's, answer. Without read, the others are left out.",
		query: []param{
			prefix,
			{name: "kinds", about: "Only these, with commas between them: approval, question, form."},
			{name: "after", about: "The next of the page before."},
			{name: "limit", about: "Questions on a page, at most.", min: 1, max: 1000, byDefault: 100},
		},
		action: withoutBody(listQuestions), replies: map[int]any{200: event.QuestionPage{}},
	}}
}

// prefix returns the narrower of the query's prefix and the caller's, and whether any id has both.
func (x *exchange) prefix() (_ string, overlaps bool) {
	asked, reach := x.words["prefix"], x.caller.Prefix
	if strings.HasPrefix(reach, asked) {
		return reach, true
	}
	return asked, strings.HasPrefix(asked, reach)
}

func followChanges(x *exchange) error {
	prefix, overlaps := x.prefix()
	if !overlaps { // an empty stream would look like a quiet one
		return event.ErrForbidden.Errorf("this token reaches only ids that begin with %q; give a prefix inside that, or none", x.caller.Prefix)
	}
	q := event.ChangeQuery{After: cmp.Or(x.r.Header.Get(lastCursor.name), x.words["after"]), Prefix: prefix, Types: strings.Split(x.words["types"], ",")}
	// A refusal must leave before the stream's headers do. Once they have left, the stream's
	// place is fixed, so the client misses nothing that it does next.
	err := x.openStream(func() error {
		for first, err := range x.server.rt.Changes(x.ctx, q) {
			q.After = first.Cursor
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	seesKeys := x.caller.Has(event.ScopeInspect) || x.caller.Has(event.ScopeNotify)
	return x.stream(func(s *stream) error {
		for change, err := range x.server.rt.Changes(s.ctx, q) {
			if err != nil {
				return err
			}
			id := "id: " + change.Cursor + "\n"
			if !seesKeys {
				change.Key = ""
			}
			if change.Type == event.FleetCheckpoint {
				s.send([]byte(id + "\n"))
			} else if err := s.frame(id, change); err != nil {
				return err
			}
		}
		return nil
	})
}

func listQuestions(x *exchange) error {
	var asked []event.QuestionKind
	for kind := range strings.SplitSeq(x.words["kinds"], ",") {
		asked = append(asked, event.QuestionKind(kind))
	}
	kinds, err := machine.QuestionKinds(asked)
	if err != nil {
		return err
	}
	kinds = slices.DeleteFunc(kinds, func(kind event.QuestionKind) bool { return !x.reader().Has(event.ScopeRead, view.ScopeFor(kind)) })
	prefix, overlaps := x.prefix()
	if !overlaps || len(kinds) == 0 {
		return x.ok(event.QuestionPage{Questions: []event.Question{}}, nil)
	}
	return x.ok(x.server.rt.Questions(x.ctx, event.QuestionQuery{Prefix: prefix, Kinds: kinds, After: x.words["after"], Limit: int(x.numbers["limit"])}))
}
