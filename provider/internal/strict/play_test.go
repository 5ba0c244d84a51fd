package strict

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

// scripted marks the failures that a play asks for.
const scripted = "as scripted"

// unreadPDF is in the reason of a failure on a host that reads no PDF.
const unreadPDF = "cannot read PDFs"

var picture = event.Part{Type: event.ImagePart, MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\npicture")}

// play acts for the people, the models and the tool "work". It moves only while
// the session is at rest or waits for it, so a seed gives one history.
type play struct {
	*world
	serial
	random  *rand.Rand
	script  []string
	reached map[string]int

	messages []string
	detached []chan<- error
	// patience is how many more requests may get anything but a plain last reply.
	patience int
	// rewrites counts the reasons for a request not to extend the last.
	rewrites int
	// omissions counts those of the session's log that are in rewrites.
	omissions int
	// postponed holds the turn's requests that came while a side question was answered.
	postponed []*exchange
	last      map[string]sent
	speaker   string
	learned   bool
}

type sent struct {
	prompt   string
	rewrites int
}

func newPlay(t *testing.T, seed int) *play {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	// Consecutive seeds give every host its turn at going first.
	first := seed % len(hosts)
	cast := []string{hosts[first], hosts[(first+1+random.IntN(len(hosts)-1))%len(hosts)]}
	return &play{world: newWorld(t, oneOf(random, 0, 6000), cast...), random: random, reached: map[string]int{}, last: map[string]sent{}}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (p *play) chance(percent int) bool { return p.random.IntN(100) < percent }

func (p *play) note(what string) {
	p.script = append(p.script, what)
	p.reached[what]++
}

// choose notes one of the space-separated moves, and returns it.
func (p *play) choose(moves string) string {
	move := oneOf(p.random, strings.Fields(moves)...)
	p.script = append(p.script, move)
	return move
}

func (p *play) run() {
	if p.chance(40) {
		p.importHistory()
	}
	for range 8 {
		p.patience = 8
		p.atRest()
		p.settle()
		if p.chance(8) {
			// A PDF may fail its turn without a request, so it is sent only while no call is detached.
			p.must(p.session.Send(p.ctx, event.Message{Parts: []event.Part{report}}))
		} else {
			p.send(oneOf(p.random, event.Followup, event.Steer), false)
		}
		p.settle()
	}
}

func (p *play) settle() {
	for {
		if len(p.postponed) > 0 {
			x := p.postponed[0]
			if p.postponed = p.postponed[1:]; p.inspect(x) {
				p.atRequest(x)
			}
			continue
		}
		info := p.info()
		runnable := slices.ContainsFunc(info.Inbox, func(r event.Receipt) bool { return !r.Held && r.Mode != event.Inject })
		if info.Status == event.Idle && !info.Compacting && !runnable {
			p.detached = nil
			return
		}
		if info.Status == event.Waiting && len(info.Questions) > 0 {
			p.atQuestion(info.Questions[0])
			continue
		}
		select {
		case x := <-p.arrivals:
			if p.inspect(x) {
				p.atRequest(x)
			}
		case end := <-p.held:
			p.atCall(end)
		case <-p.changed:
		case <-p.ctx.Done():
			p.t.Fatalf("the session is stuck: %+v", info)
		}
	}
}

func (p *play) send(mode event.Mode, urgent bool) {
	m := event.Message{ID: p.next("m%d"), Mode: mode, Urgent: urgent, Sender: oneOf(p.random, "", "", "ana", "bo")}
	text := event.Part{Type: event.TextPart, Text: p.next(" Message <%d> & ü\n")}
	switch p.random.IntN(16) {
	case 0:
		m.Parts = []event.Part{picture}
	case 1:
		m.Parts = []event.Part{text, picture, {Type: event.TextPart, Text: " "}}
	case 2:
		m.Parts = []event.Part{notes, text}
	default:
		m.Text = text.Text
	}
	if mode == event.Notify {
		m.Text, m.Parts = text.Text, nil
	}
	p.must(p.session.Send(p.ctx, m))
	p.messages = append(p.messages, m.ID)
}

func (p *play) interrupt() {
	p.must(p.session.Interrupt(p.ctx, event.Stop{}))
	p.detached = nil
}

func (p *play) restart(what string) {
	p.note(what)
	p.stop()
	p.shift = p.random.IntN(len(p.hosts))
	p.script = append(p.script, fmt.Sprintf("shifted by %d", p.shift))
	p.startAfresh()
}

// startAfresh starts a runtime whose models have learned nothing of their hosts.
func (p *play) startAfresh() {
	p.detached, p.learned = nil, false
	delete(p.last, "template")
	p.start()
}

func (p *play) redact() {
	if id := p.delivered(); id != "" {
		p.must(p.session.Redact(p.ctx, id))
		p.rewrites++
	}
}

func (p *play) atRest() {
	if p.chance(35) {
		host := oneOf(p.random, p.hosts...)
		p.script = append(p.script, "agent "+host)
		p.must(p.session.Configure(p.ctx, event.SettingsEdit{Agent: host}))
	}
	if p.chance(10) {
		p.aside()
	}
	switch p.choose("rest rest resume resume inject notify result result compact redact instructions restart rewind rewind fork fork") {
	case "notify":
		p.send(event.Notify, false)
	case "result":
		p.completeDeferred()
	case "rewind":
		p.rewind()
	case "fork":
		p.fork()
	case "resume":
		p.must(p.session.Resume(p.ctx))
	case "inject":
		p.send(event.Inject, false)
	case "compact":
		p.must(p.session.Compact(p.ctx))
	case "redact":
		p.redact()
	case "instructions":
		p.must(p.session.Configure(p.ctx, event.SettingsEdit{Instructions: new(p.next("Rule %d."))}))
		p.reached["instructions"]++
		p.rewrites++
	case "restart":
		p.restart("restart")
	}
}

// talk is what people do while they wait, short of cutting anything.
func (p *play) talk() {
	for p.patience > 0 && p.chance(25) {
		p.send(event.Mode(p.choose("steer steer steer steer inject followup notify")), false)
	}
	if p.chance(10) {
		p.completeDeferred()
	}
	if p.chance(5) {
		p.aside()
	}
}

func (p *play) atQuestion(q event.Question) {
	answer := event.Answer{Text: "The first."}
	if q.Kind == event.ApprovalQuestion {
		answer = event.Answer{Approve: new(p.chance(50))}
	}
	if p.chance(15) {
		p.aside()
	}
	switch p.choose("answer answer answer answer dismiss steer stop rewind") {
	case "rewind":
		p.rewind()
	case "answer":
		p.must(nil, p.session.Answer(p.ctx, q.ID, answer))
	case "dismiss":
		p.must(nil, p.session.Dismiss(p.ctx, q.ID, ""))
	case "steer":
		p.send(event.Steer, false)
	case "stop":
		p.interrupt()
	}
}

func (p *play) atCall(end chan<- error) {
	p.talk()
	switch p.choose("finish fail detach detach stop cancel rewind") {
	case "rewind":
		p.rewind()
	case "finish":
		end <- nil
	case "fail":
		end <- errors.New("exit status 1")
	case "detach":
		p.send(event.Steer, true)
		p.detached = append(p.detached, end)
	case "stop":
		p.interrupt()
	case "cancel":
		for _, e := range slices.Backward(p.history()) {
			if started, found := e.Body.(*event.CallStarted); found {
				p.must(nil, p.session.CancelCall(p.ctx, started.Call))
				return
			}
		}
	}
}

func (p *play) lateResults() (n int) {
	for _, e := range p.events {
		if b, finished := e.Body.(*event.CallFinished); finished && b.Detached {
			n++
		}
	}
	return n
}

func (p *play) endDetached() {
	p.history()
	p.mu.Lock()
	before := p.lateResults()
	p.mu.Unlock()
	p.detached[0] <- nil
	p.detached = p.detached[1:]
	p.await("a detached call's result", func() bool { return p.lateResults() > before })
}

func (p *play) atRequest(x *exchange) {
	p.patience--
	p.talk()
	if !x.body.has("tools") {
		p.atSummary(x)
		return
	}
	a, move := p.compose(), "finish"
	// If the machine stalls for half a second, an unread steer cuts any reply that has begun a gated call.
	a.abandoned = slices.ContainsFunc(p.info().Inbox, func(r event.Receipt) bool { return r.Mode == event.Steer })
	if p.patience > 0 {
		move = p.choose("call call call call call call call call call call finish finish cut stop urgent steered steered break busy rare")
	}
	if move == "rare" {
		move = p.choose("overflow overflow fatal restart restart redact compact rewind")
	}
	// A turn waits for its detached calls, so they go on only if another request is sure to come.
	for len(p.detached) > 0 && (move != "busy" && move != "urgent" && move != "steered" && move != "call" || p.chance(30)) {
		p.endDetached()
	}
	switch move {
	case "finish":
		a.calls = nil
		x.reply(a)
	case "cut":
		if a.cut = true; p.chance(50) {
			a.calls = nil
		} else {
			a.calls[len(a.calls)-1].arguments = `{"path": "unfin`
		}
		x.reply(a)
	case "stop":
		p.begin(x, a)
		p.interrupt()
	case "rewind":
		p.begin(x, a)
		p.rewind()
	case "urgent":
		p.begin(x, a)
		p.send(event.Steer, true)
	case "steered":
		p.steerMidCall(x, a)
	case "restart":
		p.begin(x, a)
		p.restart("restart mid-request")
	case "break":
		p.breakOff(x, a)
	case "busy":
		x.fail(busy, scripted, "0.001")
	case "overflow":
		x.fail(overflow, "", "")
	case "fatal":
		x.fail(noQuota, scripted, "")
	case "redact":
		p.redact()
		x.reply(a)
	case "compact":
		p.must(p.session.Compact(p.ctx))
		x.reply(a)
	default:
		x.reply(a)
	}
}

func (p *play) atSummary(x *exchange) {
	switch p.choose("summary summary summary summary summary summary no-summary summary-overflows") {
	case "summary":
		p.rewrites++
		x.reply(answer{reasoning: "What matters?", text: p.next("Summary %d.")})
	case "no-summary":
		x.fail(busy, scripted, "0.001")
	case "summary-overflows":
		x.fail(overflow, "", "")
	}
}

func (p *play) compose() answer {
	a := answer{quirk: p.random.IntN(6), text: oneOf(p.random, "", "", " \n", p.next("I see <%d> & go on. "), p.next("Reply %d."), p.next("\nLine %d.\n"))}
	if p.chance(75) {
		a.reasoning = p.next("Thought <%d> & more.\n")
	}
	for range oneOf(p.random, 1, 1, 2, 3) {
		a.calls = append(a.calls, call{
			tool:      oneOf(p.random, "look", "look", "nothing", "spaces", "broken", "dump", "deploy", "ask", "later", "work", "work", "work", "multi_tool_use.parallel", ""),
			arguments: oneOf(p.random, `{"z": "<a> & b", "a": 1.0}`, `{"n": 12345678901234567890}`, `{"q": "x y"}`, `{}`, `{}`, "", `{"path": `, `[1, 2]`),
			id:        oneOf(p.random, freshID, freshID, freshID, freshID, freshID, freshID, repeatedID, missingID),
		})
	}
	return a
}

// begin streams a reply as far as the end of its text, and waits until watchers
// have that. Now and then it sends nothing.
func (p *play) begin(x *exchange, a answer) {
	if p.chance(25) {
		return
	}
	word := p.next("partly%d.")
	a.text += " " + word
	x.send(upTo(x.frames(a), word)...)
	p.await(word, func() bool { return strings.Contains(p.streamed, word) })
}

// steerMidCall streams reads and the start of a gated call, and then steers. The
// reply never ends, so the runtime cuts it and keeps the reads.
func (p *play) steerMidCall(x *exchange, a answer) {
	a.calls, a.abandoned = a.calls[1:], true
	if len(a.calls) == 0 && p.chance(75) {
		a.calls = []call{{}}
	}
	for i := range a.calls {
		a.calls[i].tool, a.calls[i].arguments = oneOf(p.random, "look", "nothing", "broken"), p.next(`{"n": %d}`)
	}
	word := p.next("unfinished%d")
	a.calls = append(a.calls, call{tool: "work", arguments: `{"path": "` + word + ` and more"}`})
	before := len(p.history())
	x.send(upTo(x.frames(a), word)...)
	// On a slow machine, an earlier steer may cut the reply before the word has streamed.
	p.await(word, func() bool {
		return strings.Contains(p.streamed, word) || slices.ContainsFunc(p.events[before:], isReply)
	})
	p.send(event.Steer, false)
	p.reached[p.hostOf(x)+" kept calls of a cut reply"] += min(len(a.calls)-1, 1)
}

func isReply(e event.Event) bool {
	_, is := e.Body.(*event.StepReplied)
	return is
}

// breakOff ends a stream early, at any frame before the one with its stop reason.
func (p *play) breakOff(x *exchange, a answer) {
	frames := x.frames(a)
	n := 1 + p.random.IntN(len(frames)-2)
	p.script = append(p.script, fmt.Sprintf("at frame %d", n))
	x.send(frames[:n]...)
	switch p.choose("close drop error") {
	case "drop":
		x.drop()
	case "error":
		x.send(x.server.wire.midStream(scripted))
	}
	x.end()
}
