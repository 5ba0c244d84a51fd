package server_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// pageRoutes has the id that each route for pages gives the first reply of a session.
var pageRoutes = map[string]string{"POST /ai-sdk": "reply-5@s", "POST /ag-ui": "assistant:1.1@s"}

// pageBody is a request that both routes can read. Each message is its role and its id, which is also its text.
func pageBody(messages ...string) string {
	var posted []string
	for _, m := range messages {
		role, id, _ := strings.Cut(m, " ")
		posted = append(posted, fmt.Sprintf(`{"role":%q,"id":%[2]q,"content":%[2]q,"parts":[{"type":"text","text":%[2]q}]}`, role, id))
	}
	return `{"id":"s","threadId":"s","runId":"r","messages":[` + strings.Join(posted, ",") + `]}`
}

func (x *site) userTexts() []string {
	return said(steerway.Request{History: as[event.Transcript](x.want(200, "GET "+s+"/transcript", "")).Entries})
}

func TestAPagesHistoryIsRefusedByASessionThatWasMadeAgain(t *testing.T) {
	for route, reply := range pageRoutes {
		t.Run(route, func(t *testing.T) {
			x := serve(t, steerway.Agent{Model: ok})
			x.want(200, route, pageBody("user refund"))
			x.want(204, "DELETE "+s, "")
			x.want(200, route, pageBody("user hello"))
			x.refused(409, event.ErrIDConflict, route, pageBody("user refund", "assistant "+reply, "user thanks"))

			// A reply with no message ahead of it can have nothing carried out again.
			x.want(200, route, pageBody("assistant "+reply, "user thanks"))
			equal(t, x.userTexts(), []string{"hello", "thanks"})
		})
	}
}

func TestAPageRepeatsNothingThatWasImportedUnderItsIDs(t *testing.T) {
	for route := range pageRoutes {
		t.Run(route, func(t *testing.T) {
			x := serve(t, steerway.Agent{Model: ok})
			x.want(201, "PUT "+s, `{"history":[{"role":"user","message":"refund","text":"refund"},{"role":"assistant","text":"Done."}]}`)
			x.want(200, route, pageBody("user refund", "assistant old", "user thanks"))
			equal(t, x.userTexts(), []string{"refund", "thanks"})
		})
	}
}

// The stock clients write a reply over an older one that has its id.
func TestAForkGivesNoReplyAnIDThatThePageHas(t *testing.T) {
	streamedID := regexp.MustCompile(`"messageId":"([^"]+)"`)
	for route := range pageRoutes {
		t.Run(route, func(t *testing.T) {
			x := serve(t, steerway.Agent{Model: ok})
			// Turns and seqs begin again in a fork. One of these lengths makes the seqs meet.
			var history []string
			has := map[string]bool{}
			say := func(session, text string) string {
				body := strings.ReplaceAll(pageBody(append(history, "user "+text)...), `"s"`, `"`+session+`"`)
				id := streamedID.FindStringSubmatch(string(x.want(200, route, body).body))[1]
				if has[id] {
					t.Fatalf("a reply in %s has the id %q, as has an older one", session, id)
				}
				return id
			}
			for n := range 10 {
				text, fork := fmt.Sprint("m", n), fmt.Sprint("fork", n)
				id := say("s", text)
				history, has[id] = append(history, "user "+text, "assistant "+id), true
				x.want(201, "POST "+s+"/fork", `{"id":"`+fork+`"}`)
				say(fork, "new")
			}
		})
	}
}

func TestAPageRepeatsNothingThatWasAnsweredOnTheOtherSideOfAFork(t *testing.T) {
	for route, reply := range pageRoutes {
		t.Run(route, func(t *testing.T) {
			x := serve(t, steerway.Agent{Model: ok})
			inFork := func(messages ...string) string { return strings.ReplaceAll(pageBody(messages...), `"s"`, `"fork"`) }
			ours, forks := "assistant "+reply, "assistant "+strings.TrimSuffix(reply, "s")+"fork"
			x.want(200, route, pageBody("user hello"))
			x.want(200, route, pageBody("user hello", ours, "user refund"))
			x.want(201, "POST "+s+"/fork", `{"id":"fork","before":"refund"}`)
			x.refused(409, event.ErrIDConflict, route, inFork("user hello", ours, "user refund", ours, "user thanks"))

			x.want(200, route, inFork("user hello", ours, "user pay"))
			x.refused(409, event.ErrIDConflict, route, pageBody("user hello", ours, "user pay", forks, "user thanks"))

			// A message whose request failed may lie ahead of one of the session's own replies.
			x.want(200, route, pageBody("user refund", "user unsent", ours, "user thanks"))
			equal(t, x.userTexts(), []string{"hello", "refund", "unsent", "thanks"})
		})
	}
}

func TestAPageMayPostAgainWhatWasStoredAheadOfARefusedMessage(t *testing.T) {
	for route := range pageRoutes {
		t.Run(route, func(t *testing.T) {
			x := serve(t, steerway.Agent{Model: ok})
			x.refused(422, event.ErrInvalid, route, pageBody("user refund", "user not an id"))
			x.want(200, "GET "+s+"/messages/refund?wait=done", "")

			x.want(200, route, pageBody("user refund", "user thanks"))
			equal(t, x.userTexts(), []string{"refund", "thanks"})
		})
	}
}
