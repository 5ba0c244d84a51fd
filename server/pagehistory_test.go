package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// pageRoutes has the id that each route for pages gives the first reply of a session.
var pageRoutes = map[string]string{"POST /ai-sdk": "reply-5", "POST /ag-ui": "assistant:1.1"}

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
