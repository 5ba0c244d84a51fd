package strict

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

// direct is a model whose host answers at once every request that it does not refuse.
type direct struct {
	t     *testing.T
	host  string
	model steerway.Model
	log   bytes.Buffer
	// requests has room for all that one call of ask makes.
	requests chan *request
}

func newDirect(t *testing.T, host, name string) *direct {
	d, s := &direct{t: t, host: host, requests: make(chan *request, 16)}, &server{wire: wireOf(host)}
	url := providertest.Serve(t, func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		r := &request{header: in.Header, raw: string(body)}
		refused := s.judge(r)
		if d.requests <- r; refused != nil {
			refused.write(w)
			return
		}
		providertest.Streaming(strings.Join(s.wire.stream(r, answer{text: "Done."}), ""))(w, in)
	})
	opts := openai.Options{BaseURL: url + "/v1", APIKey: apiKey, MaxOutput: 8000, Logger: slog.New(slog.NewTextHandler(&d.log, nil))}
	switch host {
	case "claude":
		d.model = providertest.Must(anthropic.New(name, anthropic.Options(opts)))
	case "responses":
		d.model = providertest.Must(openai.New(name, opts))
	case "plain":
		d.model = providertest.Must(openai.Compatible(name, opts))
	default:
		d.model = providertest.Must(openai.Preset(host, name, opts))
	}
	return d
}

func onEveryFormat(t *testing.T, name string, test func(*testing.T, *direct)) {
	for _, host := range []string{"claude", "responses", "plain", "mistral"} {
		t.Run(host, func(t *testing.T) { test(t, newDirect(t, host, name)) })
	}
}

// ask returns the request that the host took, and how many it refused before that.
func (d *direct) ask(tools []steerway.ToolSpec, history ...event.Entry) (taken *request, refused int) {
	d.t.Helper()
	history = append([]event.Entry{providertest.Says(event.UserRole, "Go.")}, history...)
	if _, err := d.model.Generate(d.t.Context(), steerway.Request{Tools: tools, History: history}, func(steerway.Chunk) {}); err != nil {
		d.t.Fatal(err)
	}
	refused = len(d.requests) - 1
	for range refused {
		<-d.requests
	}
	return <-d.requests, refused
}

func toolNames(r *request) (names []string) {
	for _, tool := range r.body.list("tools") {
		names = append(names, tool.text("name")+tool.object("function").text("name"))
	}
	return names
}

func spec(name, schema string) steerway.ToolSpec {
	return steerway.ToolSpec{Name: name, Schema: json.RawMessage(schema)}
}

func TestSchemasThatHostsRefuseAreAdapted(t *testing.T) {
	const a, b = `{"properties":{"a":{"type":"string"}}}`, `{"properties":{"b":{"type":"array"}}}`
	tools := []steerway.ToolSpec{
		spec("one", `{"oneOf":[`+a+`,`+b+`]}`), spec("any", `{"type":"object","anyOf":[`+a+`,`+b+`]}`), spec("all", `{"allOf":[`+a+`,`+b+`]}`),
		spec("ref", `{"$ref":"#/$defs/a","$defs":{"a":`+a+`}}`), spec("untyped", b), spec("bare", `{"type":"object"}`),
		spec("not", `{"type":["object","null"],"not":{"required":["a"]}}`),
	}
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		if r, refused := d.ask(tools); refused != 0 || len(toolNames(r)) != len(tools) || d.log.Len() > 0 {
			t.Errorf("%d refusals, the tools %v and the log %s", refused, toolNames(r), &d.log)
		}
	})
}

func TestAToolThatCannotBeSentIsLeftOutWithOneWarning(t *testing.T) {
	// Claude refuses this one's key, and OpenAI its type. Only their refusals show that.
	odd := spec("odd", `{"type":"object","properties":{"$.when":{"type":"date"}}}`)
	unfit := []steerway.ToolSpec{spec("list", `{"type":"array"}`), spec("loop", `{"$ref":"#"}`), spec("broken", `{`), spec("a.b", ""), odd}
	tools := slices.Concat([]steerway.ToolSpec{spec("first", "")}, unfit, []steerway.ToolSpec{spec("last", "")})
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		for _, want := range []int{1, 0} {
			if r, refused := d.ask(tools); refused != want || !slices.Equal(toolNames(r), []string{"first", "last"}) {
				t.Errorf("%d refusals and the tools %v", refused, toolNames(r))
			}
		}
		for _, tool := range unfit {
			if strings.Count(d.log.String(), " tool="+tool.Name+" ") != 1 {
				t.Errorf("want one warning of %s in %s", tool.Name, &d.log)
			}
		}
		if r, _ := d.ask([]steerway.ToolSpec{spec("odd", "")}); len(toolNames(r)) != 1 {
			t.Error("the tool stays out although its schema was mended")
		}
	})
}

func TestToolsBeyondAHostsLimitAreLeftOut(t *testing.T) {
	var tools []steerway.ToolSpec
	for i := range 130 {
		tools = append(tools, spec(fmt.Sprint("t", i), ""))
	}
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		want := 128
		if d.host == "claude" {
			want = 130
		}
		d.ask(tools)
		r, refused := d.ask(tools)
		if names := toolNames(r); refused != 0 || len(names) != want || names[0] != "t0" || strings.Count(d.log.String(), "at most 128 tools") != 130-want {
			t.Errorf("%d refusals, %d tools and the log %s", refused, len(names), &d.log)
		}
	})
}

func TestTheOutputLimitGetsTheNameThatTheHostWants(t *testing.T) {
	d := newDirect(t, "plain", "reasoner")
	for _, want := range []int{1, 0} {
		if r, refused := d.ask(nil); refused != want || r.body["max_completion_tokens"] != 8000.0 {
			t.Errorf("%d refusals before %s", refused, r.raw)
		}
	}
}

func grey(width, height int) event.Part {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(err)
	}
	return event.Part{Type: event.ImagePart, MediaType: "image/png", Data: data.Bytes()}
}

// shown is a reply with a call for each image, and the results. The second call fails.
func shown(prefix string, images ...event.Part) []event.Entry {
	entries := []event.Entry{{Role: event.AssistantRole}}
	for i, part := range images {
		id := fmt.Sprint(prefix, i)
		entries[0].Calls = append(entries[0].Calls, providertest.Call(id, "look", "{}"))
		result := event.Entry{Role: event.ToolRole, Call: id, Tool: "look", Status: event.CallCompleted}
		if result.Text, result.Parts = "Seen.", []event.Part{{Type: event.TextPart, Text: "Seen."}, part}; i == 1 {
			result.Status = event.CallFailed
		}
		entries = append(entries, result)
	}
	return entries
}

func withImages(role event.Role, call string, images ...event.Part) event.Entry {
	return event.Entry{Role: role, Call: call, Content: event.Content{Parts: images}}
}

func TestImagesInResultsReachTheModel(t *testing.T) {
	history := append(shown("c", grey(1, 1), grey(2, 2), grey(3, 3)), withImages(event.NoticeRole, "late", grey(4, 4)))
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		first, _ := d.ask(nil, history[:4]...)
		r, refused := d.ask(nil, history...)
		if refused != 0 || len(imagesIn(first)) != 3 || len(imagesIn(r)) != 4 || strings.Count(r.raw, "Seen.") != 3 || !strings.HasPrefix(r.prompt, first.prompt) {
			t.Errorf("%d refusals, and after %s came %s", refused, first.raw, r.raw)
		}
	})
}

func TestAModelWithoutVisionGetsPlaceholdersInResults(t *testing.T) {
	history := append(shown("c", grey(1, 1), grey(2, 2)), withImages(event.NoticeRole, "late", grey(4, 4)))
	onEveryFormat(t, "blind", func(t *testing.T, d *direct) {
		for _, want := range []int{1, 0} {
			if r, refused := d.ask(nil, history...); refused != want || strings.Count(r.raw, "An image is left out") != 3 || strings.Count(r.raw, "Seen.") != 2 {
				t.Errorf("%d refusals before %s", refused, r.raw)
			}
		}
		own := steerway.Request{History: append(slices.Clone(history), withImages(event.UserRole, "", grey(1, 1)))}
		if _, err := d.model.Generate(t.Context(), own, func(steerway.Chunk) {}); err == nil {
			t.Error("a person's image was dropped without a word")
		}
		if history[1].Parts[1].Type != event.ImagePart {
			t.Error("the request was changed")
		}
	})
}

func TestADamagedImageInAResultCostsNoEarlierOne(t *testing.T) {
	history := append(shown("a", grey(1, 1)), shown("b", event.Part{Type: event.ImagePart, MediaType: "image/png", Data: corruptImage})...)
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		if r, refused := d.ask(nil, history...); refused != 1 || len(imagesIn(r)) != 1 {
			t.Errorf("%d refusals before %s", refused, r.raw)
		}
	})
}

func TestImagesAreScaledToTheHostsLimits(t *testing.T) {
	wide := grey(10000, 50)
	many := withImages(event.UserRole, "", slices.Repeat([]event.Part{grey(2500, 10)}, 20)...)
	onEveryFormat(t, "m", func(t *testing.T, d *direct) {
		want := []image.Point{{8000, 40}, {2500, 10}}
		if d.host == "claude" {
			want = []image.Point{{2000, 10}, {2000, 8}}
		}
		first, _ := d.ask(nil, shown("c", wide)...)
		r, refused := d.ask(nil, append(shown("c", wide), many)...)
		images := imagesIn(r)
		if got := []image.Point{sizeOf(images[0]), sizeOf(images[20])}; refused != 0 || !slices.Equal(got, want) || !strings.HasPrefix(r.prompt, first.prompt) {
			t.Errorf("%d refusals and the sizes %v, want %v and a prompt that only grows", refused, got, want)
		}
	})
}

// If credit came back between two tries, the images would be blamed and stay out for good.
func TestARefusedAccountIsNotBlamedOnImages(t *testing.T) {
	for _, kind := range []failure{noQuota, unauthorised} {
		var requests atomic.Int32
		url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			openAIFailure(kind, "No.").write(w)
		})
		_, err := providertest.Must(modelOf("plain", url)).Generate(t.Context(), steerway.Request{History: shown("c", picture)}, func(steerway.Chunk) {})
		if err == nil || requests.Load() != 1 {
			t.Errorf("%d requests ended with %v", requests.Load(), err)
		}
	}
}

// Hosts that validate with Pydantic quote the input that they refuse.
func TestTheWarningOfRefusedImagesHoldsNoMessage(t *testing.T) {
	const words = "My card is 4111 1111 1111 1111."
	url := providertest.Serve(t, func(w http.ResponseWriter, in *http.Request) {
		var body struct{ Messages json.RawMessage }
		if err := json.NewDecoder(in.Body).Decode(&body); err != nil || bytes.Contains(body.Messages, []byte("image_url")) {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = fmt.Fprintf(w, `{"detail":[{"loc":["body","messages"],"msg":"Input should be a valid string","input":%s}]}`, body.Messages)
			return
		}
		providertest.Streaming(`data: {"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}`+"\n\n")(w, in)
	})
	var log bytes.Buffer
	model := providertest.Must(openai.Compatible("m", openai.Options{BaseURL: url + "/v1", Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	history := append([]event.Entry{providertest.Says(event.UserRole, words)}, shown("c", grey(1, 1))...)
	if _, err := model.Generate(t.Context(), steerway.Request{History: history}, func(steerway.Chunk) {}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), "images=1") || strings.Contains(log.String(), words) {
		t.Errorf("want a warning without the conversation, got %s", &log)
	}
}
