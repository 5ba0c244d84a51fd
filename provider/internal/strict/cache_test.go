package strict

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// asked is a request that the runtime made of a host's model.
type asked struct {
	host    string
	request steerway.Request
	cache   weak.Pointer[history.Cache]
}

// recorder notes the requests of a world.
type recorder struct {
	steerway.Model
	world *world
	host  string
}

func (r recorder) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	r.world.mu.Lock()
	r.world.asked = append(r.world.asked, asked{r.host, req, weak.Make(history.CacheOf(ctx))})
	r.world.mu.Unlock()
	return r.Model.Generate(ctx, req, emit)
}

func (r recorder) ContextWindow() int { return r.Model.(steerway.WindowReporter).ContextWindow() }

func (w *world) allAsked() []asked {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.asked)
}

func (w *world) lastAsked() asked {
	all := w.allAsked()
	return all[len(all)-1]
}

// bodiesOf returns what a new model of a host sends for requests that all have one cache, which may be nil.
func bodiesOf(t *testing.T, host string, cache *history.Cache, requests ...steerway.Request) (bodies []string) {
	var mu sync.Mutex
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			bodies = append(bodies, string(body))
		}
		w.WriteHeader(http.StatusUnauthorized) // so that nothing is tried again
	}))
	defer listener.Close()
	model, err := modelOf(host, listener.URL+"/v1")
	if err != nil {
		t.Fatal(err)
	}
	for _, req := range requests {
		_, _ = model.Generate(history.WithCache(t.Context(), cache), req, func(steerway.Chunk) {})
	}
	mu.Lock()
	defer mu.Unlock()
	return bodies
}

func wantSameWithCache(t *testing.T, host string, requests ...steerway.Request) {
	t.Helper()
	got, want := bodiesOf(t, host, &history.Cache{}, requests...), bodiesOf(t, host, nil, requests...)
	if len(got) != len(want) {
		t.Fatalf("%s got %d requests with a cache, and %d without", host, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("request %d to %s with a cache:\n%s\nwithout:\n%s", i, host, got[i], want[i])
		}
	}
}

// checkCacheChangesNothing repeats a world's requests with a cache that no rewrite of history replaces.
func (w *world) checkCacheChangesNothing() {
	for _, host := range w.hosts {
		var requests []steerway.Request
		for _, a := range w.allAsked() {
			if a.host == host {
				requests = append(requests, a.request)
			}
		}
		wantSameWithCache(w.t, host, requests...)
	}
}

var oneHostOfEachFormat = []string{"claude", "responses", "openrouter"}

func TestNoRequestHasWordsThatHaveLeftItsSession(t *testing.T) {
	together(t, oneHostOfEachFormat, func(t *testing.T, i int) {
		host := oneHostOfEachFormat[i]
		w := newWorld(t, 0, host)
		// turn has two steps, and returns which of the three secrets its requests had.
		turn := func(session *steerway.Session, id, text string) (seen string) {
			w.must(session.Send(w.ctx, event.Message{ID: id, Text: text + strings.Repeat(" and so on", 20)}))
			var sent strings.Builder
			for _, a := range []answer{{reasoning: "Hm.", calls: []call{{tool: "look", arguments: "{}"}}}, {text: "Done."}} {
				x := w.request()
				if want := bodiesOf(t, host, nil, w.lastAsked().request); x.raw != want[0] {
					t.Errorf("the host got\n%s\nand with nothing kept\n%s", x.raw, want[0])
				}
				sent.WriteString(x.raw)
				x.reply(a)
			}
			w.must(session.Wait(w.ctx, id, event.UntilDone))
			return strings.Join(slices.DeleteFunc([]string{"alpha", "bravo", "delta"}, func(word string) bool { return !strings.Contains(sent.String(), word) }), " ")
		}
		want := func(got, want string) {
			t.Helper()
			if got != want {
				t.Errorf("the host was sent %q, want %q", got, want)
			}
		}
		want(turn(w.session, "m1", "alpha"), "alpha")
		want(turn(w.runtime.Session("other"), "m1", "delta"), "delta")
		want(turn(w.session, "m2", "bravo"), "alpha bravo")
		w.must(w.session.Redact(w.ctx, "m1"))
		want(turn(w.session, "m3", "Go on"), "bravo")
		w.must(w.session.Rewind(w.ctx, event.Rewind{Before: "m2"}))
		want(turn(w.session, "m4", "Go on"), "")

		cache := w.lastAsked().cache
		if cache.Value().Take() == nil {
			t.Error("nothing was kept for the next request")
		}
		want(turn(w.session, "m5", "alpha"), "alpha")
		w.must(nil, w.session.Delete(w.ctx))
		for cache.Value() != nil && w.ctx.Err() == nil {
			runtime.GC()
		}
		w.must(nil, w.ctx.Err())
		want(turn(w.session, "m1", "Begin again"), "")
	})
}

// A loop of one's own, or a model that wraps another, may send any history with a step's context.
func TestAChangedHistoryIsNotTakenForTheOneBefore(t *testing.T) {
	raws := map[string]string{
		"responses":  `{"provider":"openai","model":"gpt-5.6","items":[{"type":"message","id":"a","text":"Looking."},{"type":"function_call"}]}`,
		"openrouter": `{"provider":"openrouter","model":"openrouter-model","reasoning_field":"reasoning"}`,
	}
	for _, host := range append(oneHostOfEachFormat, "deepseek", "mistral") {
		request := func() steerway.Request {
			return steerway.Request{History: []event.Entry{
				{Role: event.UserRole, Content: event.Content{Parts: []event.Part{{Type: event.TextPart, Text: "Look."}, picture}}},
				{Role: event.AssistantRole, Content: event.Content{Text: "Looking."}, Reasoning: "Hm.", Raw: json.RawMessage(raws[host]), Calls: []event.Call{{ID: "c1", Tool: "look", Input: []byte(`{"a":1}`)}}},
				{Role: event.ToolRole, Call: "c1", Tool: "look", Status: event.CallCompleted, Content: event.Content{Parts: []event.Part{picture}}},
			}}
		}
		user, reply := event.Entry{Role: event.UserRole, Content: event.Content{Text: "More."}}, event.Entry{Role: event.AssistantRole, Content: event.Content{Text: "Yes."}}
		fresh := reply
		fresh.Raw = json.RawMessage(map[string]string{
			"responses":  `{"provider":"openai","model":"gpt-5.6","items":[{"type":"message","text":"Yes."}],"fresh":true}`,
			"openrouter": `{"provider":"openrouter","model":"openrouter-model","fresh":true}`,
		}[host])
		var requests []steerway.Request
		for _, change := range []func(h []event.Entry) []event.Entry{
			func(h []event.Entry) []event.Entry { h[0].Parts[0].Text = "Other."; return h },
			func(h []event.Entry) []event.Entry { h[0].Parts[1].Data = []byte("other"); return h },
			func(h []event.Entry) []event.Entry { h[0].Parts[1].MediaType = "image/gif"; return h },
			func(h []event.Entry) []event.Entry { h[1].Role = event.UserRole; return h },
			func(h []event.Entry) []event.Entry { h[1].Text = "Other."; return h },
			func(h []event.Entry) []event.Entry { h[1].Reasoning = "Other."; return h },
			func(h []event.Entry) []event.Entry { h[1].Raw = nil; return h },
			func(h []event.Entry) []event.Entry { h[1].Cut = event.CutBySteer; return h },
			func(h []event.Entry) []event.Entry { h[1].Calls[0].ID = "c2"; return h },
			func(h []event.Entry) []event.Entry { h[1].Calls[0].Tool = "other"; return h },
			func(h []event.Entry) []event.Entry { h[1].Calls[0].Input[5] = '2'; return h },
			func(h []event.Entry) []event.Entry { h[2].Call = "c2"; return h },
			func(h []event.Entry) []event.Entry { h[2].Tool = "other"; return h },
			func(h []event.Entry) []event.Entry { h[2].Status = event.CallFailed; return h },
			func(h []event.Entry) []event.Entry { return h[:1] },
			func(h []event.Entry) []event.Entry { return append(h, h[2]) },
			func(h []event.Entry) []event.Entry { return append(h, user) },
			func(h []event.Entry) []event.Entry { return append(h, fresh, user) },
		} {
			requests = append(requests, request(), steerway.Request{History: change(request().History)})
		}
		// Some formats make one message of neighbours.
		for _, repeated := range []event.Entry{user, reply} {
			once := append(request().History, repeated)
			requests = append(requests, steerway.Request{History: once}, steerway.Request{History: append(slices.Clip(once), repeated)})
		}
		wantSameWithCache(t, host, requests...)
	}
}
