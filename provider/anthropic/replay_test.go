package anthropic_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
)

func extends(t *testing.T, before, after gjson.Result) {
	t.Helper()
	if !strings.HasPrefix(after.Get("messages").Raw, strings.TrimSuffix(before.Get("messages").Raw, "]}]")) {
		t.Errorf("%s\ndoes not extend\n%s", after.Get("messages"), before.Get("messages"))
	}
}

func signed(signature string) string { return thought(0, "hm", signature) + use(1, "call_"+signature) }

func replays(t *testing.T, body gjson.Result, want ...string) {
	t.Helper()
	var got []string
	for _, signature := range body.Get("messages.#.content.#.signature|@flatten").Array() {
		got = append(got, signature.Str)
	}
	if !slices.Equal(got, want) {
		t.Errorf("replayed %q, want %q", got, want)
	}
}

func TestThinkingGoesBackUnchangedAndInPlace(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	first := s.step(thought(0, "", "s0") + text(1, "Vóór <it>") + block(2, `"type":"redacted_thinking","data":"opaque"`) +
		use(3, "a", `{"x":`, `1}`) + text(4, "\n") + thought(5, "next", "s1") + text(6, "and") + use(7, "b") + thought(8, "trailing", "s2"))
	second := s.step(text(0, "ok"))
	sameJSON(t, `[{"type":"thinking","thinking":"","signature":"s0"},{"type":"text","text":"Vóór <it>"},
		{"type":"redacted_thinking","data":"opaque"},{"type":"tool_use","id":"a","name":"look","input":{"x":1}},
		{"type":"thinking","thinking":"next","signature":"s1"},{"type":"text","text":"and"},
		{"type":"tool_use","id":"b","name":"look","input":{}}]`, second.Get("messages.1.content"))
	extends(t, first, second)
}

func TestUnsignedThinkingIsNotSentBack(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.step(thought(0, "hm", "") + text(1, "ok"))
	sameJSON(t, `[{"type":"text","text":"ok"}]`, s.step("").Get("messages.1.content"))
}

func TestThinkingIsLeftOutForGoodOnceItsPrefixChanges(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*session)
		kept   []string
	}{
		"instructions": {change: func(s *session) { s.Instructions = "Be brief." }},
		"tools":        {change: func(s *session) { s.Tools = []steerway.ToolSpec{{Name: "look"}} }},
		"model":        {change: func(s *session) { s.name = "other" }},
		"compaction":   {change: func(s *session) { s.History = slices.Replace(s.History, 0, 4, says(event.NoticeRole, "summary")) }},
		"redaction":    {change: func(s *session) { s.History[3].Text = "[removed]" }, kept: []string{"a"}},
		"lost raw":     {change: func(s *session) { s.History[1].Raw = nil }},
		"other text":   {change: func(s *session) { s.History[1].Text = "more than was said" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, "tiny", anthropic.Options{})
			s.step(signed("a"))
			s.History = append(s.History, says(event.UserRole, "secret"))
			s.step(signed("b"))
			replays(t, s.step(signed("c")), "a", "b")
			c.change(s)
			first, second := s.step(signed("d")), s.step(signed("e"))
			replays(t, first, c.kept...)
			replays(t, second, append(c.kept, "d")...)
			extends(t, first, second)
		})
	}
}

func TestAModelGetsItsOwnThinkingBackAfterAnothersReplies(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.step(signed("a"))
	s.name = "other"
	replays(t, s.step(signed("b")))
	s.name = "tiny"
	replays(t, s.step(signed("c")), "a")
	replays(t, s.step(signed("d")), "a", "c")
}

func TestThinkingThatTheHostRefusesIsNeverSentAgain(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.step(signed("a"))
	s.answers <- refusing(http.StatusBadRequest, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
	replays(t, s.step(use(0, "plain")))
	replays(t, s.step(signed("b")))
	replays(t, s.step(signed("c")), "b")
}

func TestAnOlderModelFinishesARunOfCallsWithoutThinkingOnceThatIsGone(t *testing.T) {
	s := newSession(t, "claude-haiku-4-5", anthropic.Options{Effort: "low"})
	thinks := func(blocks string, want bool) {
		t.Helper()
		if body := s.step(blocks); body.Get("thinking").Exists() != want {
			t.Errorf("thinking should be %v in %s", want, body)
		}
	}
	thinks(signed("a"), true)
	thinks(use(0, "b"), true)
	thinks(use(0, "c"), true)
	s.Instructions = "Be brief."
	thinks(use(0, "d"), false)
	thinks(text(0, "done"), false)
	thinks(signed("e"), true)

	s.History = append(s.History, says(event.UserRole, "a steer"))
	thinks(signed("f"), true)
	s.History[len(s.History)-3].Text = "[removed]"
	thinks(text(0, "done"), false)
}

// Stored replies name their prefix, so another digest would cost every session its thinking.
func TestThePrefixIsThatOfEarlierReleases(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.Instructions, s.Tools = "Be <brief>.", []steerway.ToolSpec{{Name: "look"}}
	s.History = append(s.History, says(event.UserRole, strings.Repeat("a < b && \"é\"\n", 10)))
	s.step(signed("a"))
	s.step(signed("b"))
	if got := gjson.GetBytes(s.History[len(s.History)-2].Raw, "prefix").Str; got != "1e001cc43407b74ac23ec97557ebdcdc" {
		t.Errorf("the prefix is %q", got)
	}
}
