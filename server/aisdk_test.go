package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// postNaming posts a message as the SDK does both for an edit and to try a request again.
func (x *site) postNaming(id, text string) {
	x.t.Helper()
	x.want(200, "POST /ai-sdk", fmt.Sprintf(`{"id":"s","messageId":%[1]q,"messages":[{"id":%[1]q,"role":"user","parts":[{"type":"text","text":%q}]}]}`, id, text))
}

func TestAPagesRetryOfARewordedMessageRunsNothingTwice(t *testing.T) {
	var requests atomic.Int32
	count := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
		requests.Add(1)
		return event.Reply{Text: "Refunded."}, nil
	}
	mask := func(_ context.Context, batch []*steerway.Candidate) error {
		batch[0].Text = strings.ReplaceAll(batch[0].Text, "4242", "****")
		return nil
	}
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(count, count, count, count, count, count, count), Hooks: []steerway.Hook{mask}})
	x.postNaming("u1", "Refund 4242.")
	x.postNaming("u1", "Refund 4242.")
	equal(t, requests.Load(), 1)

	// So it is once the message has been edited, and once its reply has been regenerated.
	x.postNaming("u1", "Refund half of 4242.")
	x.postNaming("u1", "Refund half of 4242.")
	equal(t, requests.Load(), 2)
	x.want(200, "POST /ai-sdk", `{"id":"s","trigger":"regenerate-message","messages":[{"id":"u1","role":"user","parts":[]}]}`)
	x.postNaming("u1", "Refund half of 4242.")
	equal(t, requests.Load(), 3)
	x.postNaming("u1", "Refund 4242.")
	equal(t, requests.Load(), 4)

	// Going back to the first words of a message that the page itself has reworded is an edit.
	x.want(200, "POST "+s+"/pause", "")
	x.send(`{"id":"u2","mode":"steer","sender":"owner via chat","parts":[{"type":"text","text":"One."}]}`)
	x.want(200, "PATCH "+s+"/messages/u2", `{"text":"Two.","sender":"owner via chat"}`)
	x.want(200, "POST "+s+"/resume", "")
	x.done("u2")
	x.postNaming("u2", "One.")
	equal(t, x.done("u2:edit-1").Text, "One.")
}

func TestAPagesHistoryHasNothingOfATurnThatAHookBlocked(t *testing.T) {
	reply := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
		return event.Reply{Text: "Hello."}, nil
	}
	block := func(_ context.Context, batch []*steerway.Candidate) error {
		if batch[0].Text == "Rude." {
			batch[0].Reject("manners")
		}
		return nil
	}
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(reply), Hooks: []steerway.Hook{block}})
	history := func() string { return string(x.want(200, "GET /ai-sdk/s/messages", "").body) }
	x.postNaming("u1", "Hi.")
	before := history()
	x.postNaming("u2", "Rude.")
	equal(t, history(), before)
	x.postNaming("u1", "Rude.")
	equal(t, history(), `{"messages":[]}`)
}

func TestAPageFindsNoOpenReplyAfterARewind(t *testing.T) {
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(ok)})
	x.postNaming("u1", "Hi.")
	x.want(200, "POST "+s+"/rewind", `{"before":"u1"}`)
	x.want(204, "GET /ai-sdk/s/stream", "")
	x.want(200, "POST "+s+"/pause", "")
	x.want(204, "GET /ai-sdk/s/stream", "")
}

func TestAForkKnowsAnEditedMessageByThePagesID(t *testing.T) {
	echo := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		return event.Reply{Text: strings.Join(said(req), " ")}, nil
	}
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(echo, echo, echo, echo, echo, echo, echo, echo, echo, echo)})
	x.postNaming("u1", "Hi.")
	for _, text := range []string{"Pay 1.", "Pay 2.", "Pay 3."} {
		x.postNaming("u2", text)
	}
	message := func(id, text string) string {
		return fmt.Sprintf(`{"id":%q,"role":"user","parts":[{"type":"text","text":%q}]}`, id, text)
	}
	const reply = `,{"id":"reply-5","role":"assistant","parts":[]},`
	for fork, c := range map[string]struct{ fields, messages, want string }{
		"next":       {``, message("u2", "Pay 3.") + reply + message("u3", "Thanks."), "Hi. Pay 3. Thanks."},
		"loaded":     {``, message("u2:edit-1", "Pay 3.") + reply + message("u3", "Thanks."), "Hi. Pay 3. Thanks."},
		"regenerate": {`"trigger":"regenerate-message",`, message("u2", "Pay 3."), "Hi. Pay 3."},
		"edit":       {`"messageId":"u2",`, message("u2", "Pay 4."), "Hi. Pay 4."},
	} {
		x.want(201, "POST "+s+"/fork", `{"id":"`+fork+`"}`)
		x.want(200, "POST /ai-sdk", `{"id":"`+fork+`",`+c.fields+`"messages":[`+message("u1", "Hi.")+reply+c.messages+`]}`)
		turn := as[event.Turn](x.want(200, "GET /v1/sessions/"+fork+"/turns/1", ""))
		equal(t, fork+": "+turn.Text, fork+": "+c.want)
	}
}

func TestAPageEditsAnImportedMessageThatHasTheDefaultID(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, `{"history":[{"role":"user","text":"Hi."},{"role":"assistant","text":"Hello."},
		{"role":"user","text":"Pay 1."},{"role":"assistant","text":"Paid."}]}`)
	x.want(200, "POST /ai-sdk", `{"id":"s","trigger":"regenerate-message","messages":[{"id":"import~2","role":"user","parts":[]}]}`)
	equal(t, x.done("import:edit-1@2").Text, "Pay 1.")

	// The second request only tries the first again.
	x.postNaming("import~2", "Pay 2.")
	x.postNaming("import~2", "Pay 2.")
	equal(t, x.done("import:edit-2@2").Text, "Pay 2.")
	x.want(404, "GET "+s+"/messages/import:edit-3@2", "")

	x.want(201, "POST "+s+"/fork", `{"id":"fork"}`)
	x.want(200, "POST /ai-sdk", strings.Replace(pageBody("user import~0", "user import~2", "assistant reply-9", "user thanks"), `"s"`, `"fork"`, 1))
	forked := as[event.Transcript](x.want(200, "GET /v1/sessions/fork/transcript", ""))
	equal(t, said(steerway.Request{History: forked.Entries}), []string{"Hi.", "Pay 2.", "thanks"})
}

// worded is a user's message u1 with this text, as the SDK posts it.
func worded(text string) string {
	return fmt.Sprintf(`{"id":"u1","role":"user","parts":[{"type":"text","text":%q}]}`, text)
}

const goAhead = `{"id":"u2","role":"user","parts":[{"type":"text","text":"Go ahead."}]}`

// The SDK keeps an edit whose request failed, and its later requests do not name it.
func TestAPagesFailedEditIsNotPassedOver(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.postNaming("u1", "Pay 100.")
	x.refused(409, event.ErrIDConflict, "POST /ai-sdk", `{"id":"s","messages":[`+worded("Pay 10.")+`,`+goAhead+`]}`)
	x.want(404, "GET "+s+"/messages/u2", "")

	x.want(200, "POST /ai-sdk", `{"id":"s","trigger":"regenerate-message","messages":[`+worded("Pay 10.")+`]}`)
	equal(t, x.done("u1:edit-1").Text, "Pay 10.")
	x.want(200, "POST /ai-sdk", `{"id":"s","messages":[`+worded("Pay 10.")+`,`+goAhead+`]}`)
}

func TestAPagesOlderWordingIsNoFailedEdit(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, "")
	x.want(200, "POST "+s+"/pause", "")
	x.send(`{"id":"u1","mode":"steer","sender":"owner via chat","parts":[{"type":"text","text":"One."}]}`)
	x.want(200, "PATCH "+s+"/messages/u1", `{"text":"Two.","sender":"owner via chat"}`)
	x.want(200, "POST "+s+"/resume", "")
	x.done("u1")
	for _, id := range []string{"u1:edit-1", "u1:edit-2"} {
		x.want(200, "POST /ai-sdk", `{"id":"s","trigger":"regenerate-message","messages":[`+worded("One.")+`]}`)
		equal(t, x.done(id).Text, "Two.")
	}
	x.want(200, "POST /ai-sdk", `{"id":"s","messages":[`+worded("One.")+`,`+goAhead+`]}`)
}

func maskCard(_ context.Context, in *steerway.Incoming) error {
	in.Text = strings.ReplaceAll(in.Text, "4242", "[card]")
	return nil
}

func TestAMessageThatWasMaskedIsNoFailedEdit(t *testing.T) {
	const regenerate = `{"id":"s","trigger":"regenerate-message","messages":[%s]}`
	const thenGoAhead = `{"id":"s","messages":[%s,` + goAhead + `]}`
	masked := func(t *testing.T) *site {
		x := open(&site{t: t, agent: steerway.Agent{Model: ok}, beforeStore: maskCard})
		x.want(200, "POST /ai-sdk", `{"id":"s","messages":[`+worded("Pay with 4242.")+`]}`)
		return x
	}
	t.Run("a message below it", func(t *testing.T) {
		x := masked(t)
		x.refused(409, event.ErrIDConflict, "POST /ai-sdk", fmt.Sprintf(thenGoAhead, worded("Refund 4242.")))
		x.want(200, "POST /ai-sdk", fmt.Sprintf(thenGoAhead, worded("Pay with 4242.")))
		equal(t, x.userTexts(), []string{"Pay with [card].", "Go ahead."})
	})
	t.Run("regenerating", func(t *testing.T) {
		x := masked(t)
		for _, id := range []string{"u1:edit-1", "u1:edit-2"} {
			x.want(200, "POST /ai-sdk", fmt.Sprintf(regenerate, worded("Pay with 4242.")))
			equal(t, as[event.Receipt](x.want(200, "GET "+s+"/messages/"+id, "")).Text, "Pay with [card].")
		}
		x.postNaming("u1", "Refund 4242.")
		x.want(200, "POST /ai-sdk", fmt.Sprintf(thenGoAhead, worded("Refund 4242.")))
	})
}

func TestRegeneratingInAForkBringsBackNoRedactedWords(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.postNaming("u1", "My card is 4242.")
	x.want(200, "POST "+s+"/messages/u1/redact", "")
	x.want(201, "POST "+s+"/fork", `{"id":"fork"}`)
	x.refused(422, event.ErrInvalid, "POST /ai-sdk", `{"id":"fork","trigger":"regenerate-message","messages":[`+worded("My card is 4242.")+`]}`)
	x.want(200, "POST /ai-sdk", `{"id":"fork","messages":[`+worded("My card is 4242.")+`,`+goAhead+`]}`)
}
