//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway/event"
)

func (m *model) nextSummary() *request {
	m.t.Helper()
	r := m.next()
	contains(m.t, strings.Join(r.texts("user"), "\n"), "Write the summary now")
	return r
}

func TestChatAndWatchShowACompaction(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	watch := term.u.start("watch", "s")
	r.answer("first answer")
	term.shows(`turn 1 completed`)
	term.write("/compact", "Enter")
	m.nextSummary()
	term.shows(`A compaction was asked for`, `compacting · esc stops`)
	term.press("Escape")
	term.shows(`not compacted: it was stopped`, `idle`)

	term.write("/compact", "Enter")
	r = m.nextSummary()
	term.shows(`not compacted`, `compacting · esc stops`)
	term.write("next", "Enter")
	term.shows(`follow-up next`)
	r.answer("one \x1b[2J\ntwo\n\nthree\nfour\nfive")
	contains(t, strings.Join(m.next().texts("user"), "\n"), "four\nfive", "next")
	term.shows(`from the shell`, `summary. It\s+now\s+has\s+about\s+\d+\s+tokens`, `one \\x1b\[2J`, `three\n +\(2 more lines`, `┃ next`, `working`)
	watch.prints(`(?s)compaction was asked for.*not compacted: it was stopped.*is summarising.*It now has about.*│ three\n +\(2 more lines`)
}

func TestChatShowsAnOverflowAsACompaction(t *testing.T) {
	term, m, r := working(t)
	r.answer(strings.Repeat("many words ", 100))
	term.shows(`turn 1 completed`)
	term.write("more", "Enter")
	m.next().refuse("context_length_exceeded")
	r = m.nextSummary()
	term.write("meanwhile", "Enter")
	term.shows(`! The conversation has outgrown`, `compacting · esc stops`, `steer meanwhile · waits for the compaction`)
	r.answer("in short")
	m.next().answer("it fits")
	term.shows(`in short`, `┃ meanwhile`, `it fits`, `turn 2 completed`)
}

func TestChatRedactsOnlyOnPurpose(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	watch := term.u.start("watch", "s")
	term.write("keep me", "Enter")
	term.shows(`steer keep me`)
	r.answer("ok")
	m.next().answer("ok")
	term.shows(`turn 1 completed`)
	term.write("/redact", "Enter")
	term.shows(`Redact “keep me”.*cannot be undone`)
	term.press("Enter")
	term.shows(`Nothing was redacted`)
	term.write("/redact", "Enter", "Up")
	term.shows(`Redact “begin”, of turn 1, step 1`)
	term.press("y")
	term.shows(`redacted “begin”`)
	watch.prints(`redacted: the model no longer sees it`)
	term.write("again", "Enter")
	equal(t, m.next().said(), []string{"keep me", "again"})
}

func TestChatCountsDownToARetryAndAStopEndsTheWait(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(m.url)))
	var refused atomic.Bool
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refused.Swap(true) {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "110") // longer than the test's patience
		http.Error(w, `{"error":{"message":"slow down"}}`, http.StatusTooManyRequests)
	}))
	t.Cleanup(busy.Close)
	m.url = busy.URL
	term := u.chat(m.flags("--addr", "127.0.0.1:0")...)
	term.write("begin", "Enter")
	term.shows(`slow down`, `trying again in 1m[1-4]?\ds · turn 1, step 1 · esc stops`)
	term.write("meanwhile", "Enter")
	term.shows(`steer meanwhile · waits for the next attempt`)
	term.press("Escape")
	term.shows(`Turn 1 was stopped`, `idle`)
	term.press("C-r")
	r := m.next()
	equal(t, r.said(), []string{"begin", "meanwhile"})
	r.answer("ok")
	term.shows(`turn 2 completed`)
}

func TestChatShowsReasoningOnce(t *testing.T) {
	term, _, r := working(t)
	r.frames <- object{"delta": object{"reasoning_content": "weighing it\nup"}}
	term.shows(`weighing it\n +up`, `working`)
	r.answer("decided")
	equal(t, strings.Count(term.shows(`up\n\n +decided`, `turn 1 completed`, `idle`), "weighing it"), 1)
}

func TestChatOpensALongSessionOnItsLatestPage(t *testing.T) {
	u := newUser(t)
	session := u.client(u.serve(newModel(t, echo).flags()...)).Session("s")
	var want []string
	for i := range 100 {
		text := fmt.Sprintf("task%03d", i)
		must(session.Send(t.Context(), event.Message{Text: text, Mode: event.Followup}))
		want = append(want, "You said: "+text)
	}
	u.ok("send", "s", "--mode", "followup", "--wait", "last")
	text := u.chat("--session", "s").shows(`what came before`, `You said: last`, `turn 101 completed`, `idle`, `❯`)
	page := regexp.MustCompile(`You said: task\d+`).FindAllString(text, -1)
	if len(page) < 50 || len(page) >= len(want) {
		t.Fatalf("the page has %d of %d answers", len(page), len(want))
	}
	equal(t, page, want[len(want)-len(page):])
	equal(t, strings.Count(text, "❯"), 1)
}

func TestChatNamesAnEmptyRequiredField(t *testing.T) {
	term, m, r := working(t)
	r.call("request_user_input", `{"title":"Release","schema":{"type":"object","required":["name"],"properties":{
		"name":{"type":"string"},"note":{"type":"string"}}}}`)
	term.shows(`┃ Release`)
	term.press("C-o", "Enter")
	term.write("soon", "Enter")
	term.shows(`▸ name`, `Fill in name: it is required`)
	term.write("v2", "Enter", "Enter")
	contains(t, m.next().texts("tool")[0], `"name":"v2"`, `"note":"soon"`)
}

func TestChatShowsATurnsTokens(t *testing.T) {
	u := newUser(t)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":120,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":100}}}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(host.Close)
	term := u.chat((&model{url: host.URL}).flags("--addr", "127.0.0.1:0")...)
	term.write("begin", "Enter")
	term.shows(`turn 1 completed · 120 tokens in \(100 cached\), 7 out`)
}
