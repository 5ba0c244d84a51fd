package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// begin starts a turn in a session, and lets it get as far as it can.
func (h *harness) begin(session, task string) {
	h.Helper()
	h.must(h.rt.Session(session).Followup(h.ctx, task))
	settle()
}

// questionPages returns who asks on each page.
func (h *harness) questionPages(q event.QuestionQuery) (pages []string) {
	h.Helper()
	for {
		page, err := h.rt.Questions(h.ctx, q)
		h.ok(err)
		var askers []string
		for _, question := range page.Questions {
			askers = append(askers, question.Session)
		}
		if pages, q.After = append(pages, strings.Join(askers, " ")), page.Next; page.Next == "" {
			return pages
		}
	}
}

func (h *harness) sessionPages(q event.SessionQuery) (pages []string) {
	h.Helper()
	for {
		page, err := h.rt.Sessions(h.ctx, q)
		h.ok(err)
		var ids []string
		for _, s := range page.Sessions {
			ids = append(ids, s.ID)
		}
		if pages, q.After = append(pages, strings.Join(ids, " ")), page.Next; page.Next == "" {
			return pages
		}
	}
}

func TestOpenQuestionsAreListedOldestFirst(t *testing.T) {
	runFleet(t, func(h *harness) {
		late := newHold()
		h.guardedTool("deploy")
		h.openTeam(scripts{
			"ask": {say("", askHuman("Which?"))}, "deploy": {say("", call("deploy"))}, "ask later": {late.Before(say("", askHuman("Which?")))},
			"team": {say("", delegate("ask"))}, "pair": {say("", delegate("ask"), delegate("ask later"))},
		})
		equal(h, "of none", h.questionPages(event.QuestionQuery{}), []string{""})
		h.begin("z", "pair")
		h.begin("c", "deploy")
		h.begin("b", "team")
		h.begin("idle", "hello")
		late.Release()
		settle()
		h.begin("a", "ask")
		h.must(h.rt.Session("c").Pause(h.ctx))
		h.restart()

		pair, err := h.rt.Session("z").Info(h.ctx)
		h.ok(err)
		z1, z2 := pair.Questions[0].Session, pair.Questions[1].Session
		equal(h, "all", h.questionPages(event.QuestionQuery{}), []string{z1 + " c b~1 " + z2 + " a"})
		equal(h, "singly", h.questionPages(event.QuestionQuery{Limit: 1}), []string{z1, "c", "b~1", z2, "a"})
		equal(h, "in twos", h.questionPages(event.QuestionQuery{Limit: 2}), []string{z1 + " c", "b~1 " + z2, "a"})
		equal(h, "of a tree", h.questionPages(event.QuestionQuery{Prefix: "z"}), []string{z1 + " " + z2})
		equal(h, "of a subagent", h.questionPages(event.QuestionQuery{Prefix: z2}), []string{z2})
		equal(h, "approvals", h.questionPages(event.QuestionQuery{Kinds: []event.QuestionKind{" Approval"}, Limit: 1}), []string{"c"})

		first, err := h.rt.Questions(h.ctx, event.QuestionQuery{Limit: 1})
		h.ok(err)
		equal(h, "the question", first.Questions[0], pair.Questions[0])
		h.ok(h.rt.Session(z1).Answer(h.ctx, first.Questions[0].ID, event.Answer{Text: "this"}))
		equal(h, "after one that has closed", h.questionPages(event.QuestionQuery{After: first.Next}), []string{"c b~1 " + z2 + " a"})
		for _, bad := range []event.QuestionQuery{{After: "z"}, {After: "-1~z"}, {After: "5~"}, {Limit: 1001}, {Kinds: []event.QuestionKind{"poll"}}} {
			_, err := h.rt.Questions(h.ctx, bad)
			h.refused(err, event.ErrInvalid)
		}
	})
}

func TestAPageOfQuestionsLoadsOnlyItsOwnSessionsAndIsBounded(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.openTeam(scripts{"ask": {say("", askHuman(strings.Repeat("x", 60<<10)))}})
		const sessions = 20
		for i := range sessions {
			h.must(h.rt.Session(fmt.Sprint("s", i)).Followup(h.ctx, "ask"))
			time.Sleep(100 * time.Millisecond) // on the test's own clock
		}
		cost := func(q event.QuestionQuery) (event.QuestionPage, int64) {
			h.restart()
			page, err := h.rt.Questions(h.ctx, q)
			h.ok(err)
			return page, h.store.eventsRead.Load()
		}
		_, one := cost(event.QuestionQuery{Prefix: "s19"})
		large, _ := cost(event.QuestionQuery{})
		equal(h, "questions in 1 MiB", len(large.Questions), 18)
		last, read := cost(event.QuestionQuery{After: large.Next})
		equal(h, "questions left, and sessions read", []int64{int64(len(last.Questions)), read / one}, []int64{2, 3})
		_, read = cost(event.QuestionQuery{Limit: 2})
		equal(h, "sessions read for two", read/one, 3)
		_, read = cost(event.QuestionQuery{Kinds: []event.QuestionKind{event.FormQuestion}})
		equal(h, "events read for another kind", read, 0)
	})
}

func TestSessionsAreFoundByAttentionAndWordsInPages(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.openTeam(scripts{"Refund my Éclair": {say("", askHuman("Which?"))}, "refund failed": {breakOff("", errors.New("no"))}})
		h.begin("c", "Refund my Éclair")
		h.begin("a", "refund failed")
		h.begin("refund-9", "hello")
		h.create("b1") // these two have the same time
		h.create("b2")

		equal(h, "recent", h.sessionPages(event.SessionQuery{Order: event.ByRecency, Limit: 1}), []string{"b1", "b2", "refund-9", "a", "c"})
		equal(h, "attention", h.sessionPages(event.SessionQuery{Attention: true, Limit: 1}), []string{"a", "c"})
		equal(h, "a word", h.sessionPages(event.SessionQuery{Search: "REFUND", Order: event.ByRecency, Limit: 2}), []string{"refund-9 a", "c"})
		equal(h, "two words", h.sessionPages(event.SessionQuery{Search: " éclair\trefund\r\n"}), []string{"c"})
		equal(h, "a pattern", h.sessionPages(event.SessionQuery{Search: "%"}), []string{""})
		for _, bad := range []event.SessionQuery{{Order: event.ByRecency, After: "a"}, {Search: strings.Repeat("x", 513)}} {
			_, err := h.rt.Sessions(h.ctx, bad)
			h.refused(err, event.ErrInvalid)
		}

		h.rt = h.runtime(borrowedStore{h.store})
		equal(h, "recent without a catalog", h.sessionPages(event.SessionQuery{Order: event.ByRecency, Limit: 2}), []string{"b1 b2"})
		_, err := h.rt.Sessions(h.ctx, event.SessionQuery{Attention: true})
		h.refused(err, event.ErrInvalid)
		h.contains(err.Error(), "store.Catalog")
	})
}

func TestASubagentsDeferredCallIsOneChangeWithItsKey(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.agent.AutoApprove = true
		h.agent.Tools = append(h.agent.Tools, steerway.NewTool("refund", "Refunds.", event.Write, func(_ context.Context, c *steerway.Call, _ struct{}) (string, error) {
			return "", c.Defer("secret", time.Hour)
		}))
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", steerwaytest.Call("refund", struct{}{}))}})
		settle()
		want := h.info().Deferred[0]
		c := h.changed(h.follow(h.rt, event.ChangeQuery{After: event.FromStart, Types: []string{event.FleetCallDeferred}}), "s~1 call.deferred")[0]
		equal(h, "change", []any{c.Call, c.Tool, c.Key, c.Expires}, []any{want.ID, "refund", want.Key, want.Expires})
		equal(h, "the log gives the key away", strings.Contains(want.Key, c.Log), false)
	})
}

func TestErasingWithoutReadingIsAChange(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.openWith(steerway.Config{EraseIdleAfter: 20 * time.Second})
		r := h.follow(h.rt, event.ChangeQuery{})
		h.create("idle")
		time.Sleep(30 * time.Second) // on the test's own clock
		changes := h.changed(r, "idle session.created", "idle session.deleted")
		equal(h, "log and seq", []any{changes[1].Log, changes[1].Seq}, []any{changes[0].Log, changes[0].Seq + 1})
	})
}
