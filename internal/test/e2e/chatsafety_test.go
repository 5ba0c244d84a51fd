//go:build unix

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

// relay stands between a folder's server and the commands that start from now on. It hands
// each request that is not a read to onSend, whose forward passes the request on and writes the reply to w.
func (u user) relay(s server, onSend func(body string, w http.ResponseWriter, forward func(w http.ResponseWriter))) {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			proxy.ServeHTTP(w, r)
			return
		}
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		onSend(string(body), w, func(w http.ResponseWriter) { proxy.ServeHTTP(w, r) })
	}))
	u.t.Cleanup(front.Close)
	record := filepath.Join(u.data, "server.json")
	equal(u.t, os.WriteFile(record, bytes.ReplaceAll(must(os.ReadFile(record)), []byte(s.url), []byte(front.URL)), 0o600), nil)
}

func TestChatNeitherDoublesALostSendNorStopsBehindAStalledOne(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	stalled, release := make(chan struct{}), make(chan struct{})
	u.relay(s, func(body string, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		switch {
		case strings.Contains(body, "no reply"):
			forward(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		case strings.Contains(body, "stalls"):
			close(stalled)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		forward(w)
	})
	term := u.chat("--session", "s")
	term.write("begin", "Enter")
	m.next()
	term.shows(`working`)
	term.write("no reply", "Tab")
	term.write("stalls", "Tab")
	term.write("behind", "Enter")
	<-stalled
	term.shows(`follow-up no reply · waits for the work`, `follow-up stalls · sending`, `steer behind · waits to be sent`, `❯ *\n`)

	term.press("Escape")
	term.shows(`Turn 1 was stopped`, `follow-up stalls · sending`, `held follow-up behind · waits to be sent`)
	close(release)
	// The stalled message arrives behind the stop. It is held, or else the turn that it starts is stopped.
	term.shows(`held follow-up stalls|Turn 2 was stopped`, `held follow-up behind · waits for a resume`)
	term.shows(`idle`)
	var accepted []string
	remote := u.client(s).Session("s")
	last := must(remote.Info(t.Context())).Seq
	for e, err := range remote.Events(t.Context(), 0) {
		if b, is := must(e, err).Body.(*event.InboxAccepted); is {
			accepted = append(accepted, b.Text)
		}
		if e.Seq == last {
			break
		}
	}
	equal(t, accepted, []string{"begin", "no reply", "stalls", "behind"})
}

func TestChatSendsNothingToTheAgentOrSessionThatItIsLeaving(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("agents.yaml", m.config("plain")+"  reviewer:\n    model: openai-compatible/strict\n    base_url: "+m.url+"\n")
	s := u.serve("--config", "agents.yaml")
	release := make(chan struct{})
	u.relay(s, func(body string, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if strings.Contains(body, "reviewer") || strings.Contains(body, "stalls") {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		forward(w)
	})
	term := u.chat("--session", "s")
	term.write("/agent reviewer", "Enter")
	term.write("who?", "Enter")
	term.shows(`who\? · sending`)
	release <- struct{}{}
	r := m.next()
	equal(t, r.Model, "strict")
	r.answer("the reviewer")
	term.shows(`turn 1 completed`)

	term.write("/new", "Enter")
	term.write("hello", "Enter")
	term.shows(`the session was changing`, `❯ hello`)
	release <- struct{}{}
	term.shows(`Left s,`, `❯ hello`)
	term.press("Enter")
	r = m.next()
	equal(t, r.said(), []string{"hello"})

	// A refused message comes back with its command, so that Enter does not send it at once.
	term.write("/later 400d remind me", "Enter")
	term.shows(`was refused`, `❯ /later 400d remind me`)

	r.call("ask_human", `{"question":"Well?"}`)
	term.shows(`ctrl\+o answer`)
	term.press("C-u", "C-o", "half an answer")
	term.shows(`❯ half an answer`)
	term.press("Escape")
	term.drops("Your answer")
	term.write("stalls", "Enter")
	term.press("C-d")
	term.shows(`draft was not sent:\nhalf an answer`, `ctrl\+c leaves now`)
	term.press("C-c")
	term.shows(`did not confirm`, `stalls`, `exit status 0`)
}

func TestChatKeepsTheApprovalOnShowAndNamesItsSubagent(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	u := term.u
	r.beginCall(0, "delegate", `{"task":"first"}`)
	r.beginCall(1, "delegate", `{"task":"second"}`)
	r.end("tool_calls")
	first, second := m.next(), m.next()
	if first.last() != "first" {
		first, second = second, first
	}
	second.call("run_command", `{"command":"ls"}`)
	term.shows(`from subagent s~\d \(“second”\)`, `┃ \$ ls`)
	first.call("run_command", `{"command":"touch made`+strings.Repeat(`\n`, 60)+`echo hello"}`)
	term.shows(`2 questions`, `┃ \$ ls`)

	for _, q := range asJSON[[]event.Question](u, "questions") {
		if string(q.Input) == `{"command":"ls"}` {
			u.ok("answer", "s", q.ID, "--deny", "--reason", "not now")
		}
	}
	m.next()
	term.shows(`run_command ls · asked by subagent s~\d · denied: not now`, `echo hello`, `┃ \$ touch made`, `more lines`)
	contains(t, term.tmux("capture-pane", "-p"), "$ touch made")
	term.press("C-o", "y", "Enter")
	term.shows(`took the place of a question that closed elsewhere`)
	equal(t, len(asJSON[[]event.Question](u, "questions")), 1)
	term.press("Enter")
	term.shows(`asked by subagent s~\d · approved`)
	contains(t, m.next().result(), "hello")
}

func TestChatFormSendsOnlyWhatWasTyped(t *testing.T) {
	term, m, r := working(t)
	r.call("request_user_input", `{"title":"Order","schema":{"type":"object","properties":{
		"code":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},"note":{"type":["string","null"]},
		"gift":{"type":"boolean"},"count":{"type":"integer"},"size":{"enum":["s","m"]}}}}`)
	term.shows(`code \(string\)`, `note \(string\)`)
	term.press("C-o", "42", "Enter", "a", "C-j", "Space", "b", "Enter", "Enter", "2.5", "Enter", "x", "Enter")
	term.shows(`▸ count`, `count must be an integer.*size must be one of its choices`)
	term.press("C-u", "Enter", "C-u", "Enter")
	contains(t, m.next().texts("tool")[0], `{"code":"42","note":"a\n b"}`)
}

func TestChatLosesNoEditAndRestoresNoOldWords(t *testing.T) {
	term, _, _ := working(t, "--session", "s")
	u := term.u
	u.ok("send", "s", "--id", "m1", "--mode", "inject", "old")
	term.shows(`context old`)
	term.press("Up", "h")
	term.shows(`Only a follow-up can be held`)
	term.press("e", "!")
	term.shows(`❯ old!`)
	u.ok("inbox", "s", "--edit", "m1", "--text", "theirs")
	term.press("Enter")
	term.shows(`Somebody reworded`, `context theirs`, `❯ old!`)

	term.press("C-u", "Up", "e", "?", "Escape")
	term.shows(`The edit was not sent`)
	term.press("Down", "Up")
	term.shows(`❯ theirs\?`)
}

func TestChatPrintsWhatFailsWhileItQuits(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	u.relay(s, func(body string, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if strings.Contains(body, "not yet") {
			<-t.Context().Done()
			return
		}
		forward(w)
	})
	term := u.chat("--session", "s")
	term.write("begin", "Enter")
	m.next().call("ask_human", `{"question":"Well?"}`)
	term.shows(`ctrl\+o answer`)
	term.write("deploy", "C-t")
	term.shows(`context deploy · waits`)
	term.press("Up", "e")
	term.write(", but not yet", "Enter", "C-o")
	term.write("Yes, but not yet", "Enter")
	term.shows(`Your answer\s*\n❯ Yes, but not yet`)
	term.press("Escape")
	term.drops("Your answer")
	term.press("C-d")
	term.shows(`ctrl\+c leaves now`)
	term.press("C-c")
	printed := term.shows(`exit status 0`)
	contains(t, printed, "canceled", "This draft was not sent:\ndeploy, but not yet", "This draft was not sent:\nYes, but not yet")
	equal(t, strings.Contains(printed, "the question has closed"), false)
}

func TestChatSaysThatASubagentIsPausedOrClosed(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	r.call("delegate", `{"task":"look around"}`)
	r = m.next()
	term.u.ok("pause", "s~1")
	r.call("list_files", `{"path":"."}`)
	term.shows(`a subagent is paused · ctrl\+r resumes`)
	contains(t, term.u.ok("inbox", "s"), "s waits for a paused subagent")
	term.press("C-r")
	m.next().answer("nothing here")

	// An Enter that was meant for a question must not send the draft.
	m.next().call("run_command", `{"command":"true"}`)
	term.shows(`ctrl\+o answer`)
	term.write("my draft", "C-o", "y")
	term.shows(`❯ y`)
	term.u.ok("answer", "s", asJSON[[]event.Question](term.u, "questions")[0].ID, "--dismiss")
	term.shows(`❯ my draft`)
	term.press("Enter")
	term.shows(`The question has closed`, `❯ my draft`)

	// Nor may a key that would leave or dismiss it stop the agent, or send the draft.
	for _, key := range [][2]string{{"Escape", "esc again to stop"}, {"C-x", `ctrl\+x again to send`}} {
		m.next().call("ask_human", `{"question":"Well?"}`)
		term.shows(`ctrl\+o answer`)
		term.press("C-o")
		term.shows(`Your answer`)
		term.u.ok("answer", "s", asJSON[[]event.Question](term.u, "questions")[0].ID, "--text", "Fine")
		term.shows(`❯ my draft`)
		term.press(key[0])
		term.shows(`working`, key[1], `❯ my draft`)
	}

	term.u.chat("--session", "s~1").shows(`closed · this session takes no more messages`)
}
