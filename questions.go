package steerway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// questionPageBytes ends a page of questions early. One question may be larger.
const questionPageBytes = 1 << 20

// Questions lists the open questions of all sessions, oldest first. A subagent's is listed
// once, and Session names that subagent. A page ends early once it has about 1 MiB, so read
// on until Next is empty. A session whose log is unreadable is left out.
func (rt *Runtime) Questions(ctx context.Context, q event.QuestionQuery) (event.QuestionPage, error) {
	limit, sizeErr := pageSize(q.Limit, 100)
	after, afterErr := parsePosition(q.After)
	kinds, kindsErr := machine.QuestionKinds(q.Kinds)
	if err := cmp.Or(sizeErr, afterErr, kindsErr); err != nil {
		return event.QuestionPage{}, err
	}
	askers, err := rt.engine.Askers(ctx, q.Prefix, kinds, after.Time)
	if err != nil {
		return event.QuestionPage{}, err
	}
	// found has the page so far in its first onPage questions, and then the first one that
	// does not fit, if there is any.
	found, onPage := []event.Question{}, 0
	for _, asker := range askers {
		if len(found) > onPage && asker.Since.After(found[onPage].Opened) {
			break
		}
		session, err := rt.Session(asker.ID).AbridgedInfo(ctx, 0)
		if errors.Is(err, event.ErrNotFound) || errors.Is(err, event.ErrUnreadable) {
			continue
		}
		if err != nil {
			return event.QuestionPage{}, err
		}
		for _, question := range session.Questions {
			at := positionOf(question)
			if strings.HasPrefix(question.Session, q.Prefix) && slices.Contains(kinds, question.Kind) && comparePositions(at, after) > 0 {
				i, _ := slices.BinarySearchFunc(found, at, func(q event.Question, at store.Position) int { return comparePositions(positionOf(q), at) })
				found = slices.Insert(found, i, question)
			}
		}
		onPage = questionsThatFit(found, limit)
		found = found[:min(len(found), onPage+1)]
	}
	page := event.QuestionPage{Questions: found[:onPage]}
	if len(found) > onPage {
		page.Next = formatPosition(positionOf(found[onPage-1]))
	}
	return page, nil
}

func positionOf(q event.Question) store.Position { return store.Position{Time: q.Opened, ID: q.ID} }

func comparePositions(a, b store.Position) int {
	return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.ID, b.ID))
}

// questionsThatFit counts those at the start of a list that make one page.
func questionsThatFit(questions []event.Question, limit int) (n int) {
	for bytes := 0; n < min(len(questions), limit) && bytes < questionPageBytes; n++ {
		q := &questions[n]
		bytes += len(q.Input) + len(q.Text) + len(q.Schema)
		for _, steer := range q.Steers {
			bytes += len(steer.Text)
		}
	}
	return n
}
