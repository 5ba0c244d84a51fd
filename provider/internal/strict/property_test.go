package strict

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/steerway/steerway/event"
)

const (
	// This many usually reach every interesting case.
	enoughSeeds    = 40
	mostExtraSeeds = 120
)

var (
	seeds     = flag.Int("seeds", enoughSeeds, "how many random histories to try")
	firstSeed = flag.Int("seed", 0, "the seed of the first")
)

// Whatever people and models do to a session, no server refuses its requests, and
// each repeats the last one to that server unless history or settings changed. No
// request has other bytes for what was kept from those before it.
func TestEveryReachableHistoryIsAccepted(t *testing.T) {
	reached := map[string]int{}
	finished := playSeeds(t, *firstSeed, *seeds, reached)
	missing := func() []string {
		return slices.DeleteFunc(interesting(), func(what string) bool { return reached[what] > 0 })
	}
	// Timing can turn a play from its usual course, so more of them make up for a rare case that was missed.
	for extra := 0; finished >= enoughSeeds && extra < mostExtraSeeds && len(missing()) > 0 && !t.Failed(); extra += len(hosts) {
		playSeeds(t, *firstSeed+*seeds+extra, len(hosts), reached)
	}
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%5d %s", reached[what], what)
	}
	if finished >= enoughSeeds && !t.Failed() && len(missing()) > 0 {
		t.Errorf("no history reached %q", missing())
	}
}

// playSeeds adds up what the plays of n seeds reach, and returns how many of them finished.
func playSeeds(t *testing.T, first, n int, reached map[string]int) (finished int) {
	var mu sync.Mutex
	var names []string
	for i := range n {
		names = append(names, fmt.Sprint(first+i))
	}
	together(t, names, func(t *testing.T, i int) {
		p := newPlay(t, first+i)
		defer func() {
			if t.Failed() {
				t.Logf("repeat with -seed %s -seeds 1; the play so far:\n%s", names[i], strings.Join(p.script, ", "))
			}
		}()
		p.run()
		p.countEvents()
		// One play of each host is enough for this, which repeats every request twice.
		if first+i < *firstSeed+len(hosts) {
			p.checkCacheChangesNothing()
		}
		mu.Lock()
		defer mu.Unlock()
		finished++
		for what, n := range p.reached {
			reached[what] += n
		}
	})
	return finished
}

func interesting() []string {
	cases := []string{
		"cut by stop", "cut by urgent", "cut by steer", "cut with calls", "cut by error", "cut by max_tokens", "empty reply", "blank reply", "malformed call", "renamed call",
		"call completed", "call failed", "call interrupted", "call not_started", "call skipped", "call denied", "call cancelled",
		"call.detached", "late result", "question.closed", "compaction.finished", "compaction.failed", "history.redacted", "overflow",
		"delivered steer", "delivered inject", "delivered followup", "delivered image", "restart", "restart mid-request", "instructions", "template learned",
		"history.rewound", "history.omitted", "fork", "import begins with the assistant", "import has two assistants in a row",
		"delivered notify", "delivered PDF", "delivered file of text", "call deferred", "deferred result",
	}
	for _, host := range hosts {
		cases = append(cases, host+" extended", host+" after a rewrite", host+" took over", host+" kept calls of a cut reply", host+" answered an aside")
		if host != "mistral" {
			cases = append(cases, host+" got its reasoning back")
		}
	}
	return cases
}

// inspect checks a request, and reports whether it waits for an answer.
func (p *play) inspect(x *exchange) bool {
	host := p.hostOf(x)
	if x.refusedFor(templateReadsNoPDF) {
		return false
	}
	if !p.admitted(x) {
		if p.learned {
			p.t.Fatalf("the template refused a second request:\n%s", x.raw)
		}
		p.learned = true
		p.note("template learned")
		delete(p.last, host)
		return false
	}
	if !x.body.has("tools") {
		return true // a summary's request stands alone
	}
	p.checkExtends(x)
	if p.speaker != "" && p.speaker != host {
		p.reached[host+" took over"]++
	}
	p.reached[host+" got its reasoning back"] += min(x.replayed, 1)
	p.last[host], p.speaker = sent{x.prompt, p.rewrites}, host
	return true
}

// checkExtends checks that a request begins with its host's last, unless there is a reason why not.
func (p *play) checkExtends(x *exchange) {
	p.countOmissions()
	host := p.hostOf(x)
	last, known := p.last[host]
	switch {
	case !known:
	case last.rewrites != p.rewrites:
		p.reached[host+" after a rewrite"]++
	case strings.HasPrefix(x.prompt, last.prompt):
		p.reached[host+" extended"]++
	default:
		same := 0
		for same < len(x.prompt) && x.prompt[same] == last.prompt[same] {
			same++
		}
		same = max(same-200, 0)
		p.t.Fatalf("a request to %s does not extend the last.\nbefore: …%.600s\nnow:    …%.600s", host, last.prompt[same:], x.prompt[same:])
	}
}

// countOmissions adds the rewrites that the runtime makes unasked, for what does not fit or is refused.
func (p *play) countOmissions() {
	n := 0
	for _, e := range p.history() {
		if _, omitted := e.Body.(*event.HistoryOmitted); omitted {
			n++
		}
	}
	p.rewrites, p.omissions = p.rewrites+n-p.omissions, n
}

func (p *play) count(what string, happened bool) {
	if happened {
		p.reached[what]++
	}
}

func (p *play) hostOf(x *exchange) string {
	return p.hosts[slices.IndexFunc(p.hosts, func(host string) bool { return p.servers[host] == x.server })]
}

// countEvents takes what was reached from the log, not from what the play meant.
func (p *play) countEvents() {
	for _, e := range p.history() {
		switch b := e.Body.(type) {
		case *event.StepReplied:
			p.count("cut by "+string(b.Cut), b.Cut != "" && b.Text != "")
			p.count("cut with calls", b.Cut == event.CutBySteer && len(b.Calls) > 0 && b.Raw == nil)
			p.count("empty reply", b.Cut == "" && b.Text == "" && len(b.Calls) == 0)
			p.count("blank reply", b.Text != "" && blank(b.Text))
			for _, c := range b.Calls {
				p.count("malformed call", c.Malformed != "")
				p.count("renamed call", strings.HasPrefix(c.ID, fmt.Sprintf("call_%d_%d_", b.Turn, b.Step)))
			}
		case *event.StepFailed:
			p.count("overflow", b.Overflow)
		case *event.CallFinished:
			p.count("call "+string(b.Status), true)
			p.count("late result", b.Detached)
		case *event.InboxDelivered:
			p.count("delivered "+string(b.Mode), true)
			p.count("delivered image", slices.ContainsFunc(b.Parts, func(part event.Part) bool { return part.Type == event.ImagePart }))
			for _, part := range b.Parts {
				p.count("delivered PDF", part.MediaType == event.PDF)
				p.count("delivered file of text", part.MediaType == notes.MediaType)
			}
		case *event.TurnEnded:
			// The script's model overflows, gives empty replies and repeats failing calls as often as chance has it.
			staged := strings.Contains(b.Reason, "context window") || strings.Contains(b.Reason, "neither an answer nor a call") || strings.Contains(b.Reason, "repeated a call")
			if b.Outcome == event.Failed && !strings.Contains(b.Reason, scripted) && !strings.Contains(b.Reason, unreadPDF) && !staged {
				p.t.Errorf("turn %d failed: %s", b.Turn, b.Reason)
			}
		case *event.CallDetached, *event.QuestionClosed, *event.CompactionFinished, *event.CompactionFailed, *event.HistoryRedacted, *event.HistoryRewound, *event.HistoryOmitted:
			p.count(b.Type(), true)
		}
	}
}
