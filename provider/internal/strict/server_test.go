package strict

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

const apiKey = "sk-test-4f9c2e7a1b8d6035"

// wire is one vendor's side of a format. It remembers what it has signed.
type wire interface {
	path() string
	// check returns why the vendor would refuse r, or else fills in the rest of r.
	check(r *request) *refusal
	// stream returns the frames of a reply. The last one or two end it.
	stream(r *request, a answer) []string
	failure(kind failure, detail string) *refusal
	// midStream is the frame of a passing failure.
	midStream(detail string) string
}

type failure int

const (
	invalid failure = iota
	unauthorised
	busy
	noQuota
	overflow
)

type refusal struct {
	status int
	body   any
}

// request is one that has reached a server.
type request struct {
	header http.Header
	raw    string
	body   object
	// prompt is what a cache would see: the same however messages are grouped.
	prompt string
	// replayed counts the pieces of the server's own reasoning that came back.
	replayed int
}

// answer is what a model means to say, in no particular format.
type answer struct {
	reasoning, text string
	calls           []call
	cut             bool // by the token limit, inside the last call if it has one
	abandoned       bool // the client may hang up before the end, and then keeps no signature
	quirk           int  // chooses among the forms that the vendor's streams take
}

type call struct {
	tool, arguments string
	id              idStyle
}

type idStyle int

const (
	freshID idStyle = iota
	repeatedID
	missingID
)

// serial numbers what a server hands out.
type serial struct{ n int }

func (s *serial) next(format string) string {
	s.n++
	return fmt.Sprintf(format, s.n)
}

func (s *serial) callID(c call, format string) string {
	return [...]string{freshID: s.next(format), repeatedID: fmt.Sprintf(format, 0), missingID: ""}[c.id]
}

// server holds each request that it accepts until the test answers it.
type server struct {
	url      string
	mu       sync.Mutex
	wire     wire
	arrivals chan<- *exchange
}

// exchange is a request that waits for its response, unless it was refused.
type exchange struct {
	*request
	server  *server
	refused *refusal
	writes  chan func(http.ResponseWriter)
	gone    <-chan struct{}
}

func newServer(t *testing.T, w wire, arrivals chan<- *exchange) *server {
	s := &server{wire: w, arrivals: arrivals}
	mux := http.NewServeMux()
	mux.Handle("POST /v1"+w.path(), s)
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.url = listener.URL + "/v1"
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	x := &exchange{request: &request{header: r.Header, raw: string(data)}, server: s, writes: make(chan func(http.ResponseWriter)), gone: r.Context().Done()}
	x.refused = s.judge(x.request)
	select {
	case s.arrivals <- x:
	case <-x.gone:
		return
	}
	if x.refused != nil {
		x.refused.write(w)
		return
	}
	for {
		select {
		case write, more := <-x.writes:
			if !more {
				return
			}
			write(w)
		case <-x.gone:
			return
		}
	}
}

func (s *server) judge(r *request) *refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := json.Unmarshal([]byte(r.raw), &r.body); err != nil {
		return s.wire.failure(invalid, "the body is not a JSON object")
	}
	if r.header.Get("X-Api-Key") != apiKey && r.header.Get("Authorization") != "Bearer "+apiKey {
		return s.wire.failure(unauthorised, "invalid API key")
	}
	if problem := checkModel(r); problem != "" {
		return s.wire.failure(invalid, problem)
	}
	return s.wire.check(r)
}

func (r *refusal) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, encode(r.body))
}

func (x *exchange) write(f func(http.ResponseWriter)) {
	select {
	case x.writes <- f:
	case <-x.gone:
	}
}

func (x *exchange) frames(a answer) []string {
	x.server.mu.Lock()
	defer x.server.mu.Unlock()
	return x.server.wire.stream(x.request, a)
}

func (x *exchange) send(frames ...string) {
	x.write(func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, strings.Join(frames, ""))
		_ = http.NewResponseController(w).Flush()
	})
}

func (x *exchange) end() { close(x.writes) }

// drop closes the connection in the middle of the response.
func (x *exchange) drop() { x.write(func(http.ResponseWriter) { panic(http.ErrAbortHandler) }) }

func (x *exchange) reply(a answer) {
	x.send(x.frames(a)...)
	x.end()
}

// fail answers with an error. retryAfter is in seconds, or empty.
func (x *exchange) fail(kind failure, detail, retryAfter string) {
	x.write(func(w http.ResponseWriter) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		x.server.wire.failure(kind, detail).write(w)
	})
	x.end()
}

// upTo returns the frames as far as the first that holds text.
func upTo(frames []string, text string) []string {
	return frames[:1+slices.IndexFunc(frames, func(frame string) bool { return strings.Contains(frame, text) })]
}

// pieces splits a text into the deltas of a stream.
func pieces(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(piece string) bool { return piece == "" })
}

// named is a frame of the formats that name their events.
func named(kind string, fields object) string {
	fields["type"] = kind
	return "event: " + kind + "\ndata: " + encode(fields) + "\n\n"
}

// object is JSON read without the providers' types, so that it shares no mistake
// with them.
type object map[string]any

func (o object) has(key string) bool { return o[key] != nil }

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) object(key string) object {
	inner, _ := o[key].(map[string]any)
	return inner
}

// list reads a string as one part of the type "text".
func (o object) list(key string) (items []object) {
	if text, isText := o[key].(string); isText {
		return []object{{"type": "text", "text": text}}
	}
	values, _ := o[key].([]any)
	for _, value := range values {
		item, _ := value.(map[string]any)
		items = append(items, item)
	}
	return items
}

// unknown returns a key that is not among the known ones, or "".
func (o object) unknown(known string) string {
	for key := range o {
		if !slices.Contains(strings.Fields(known), key) {
			return key
		}
	}
	return ""
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func isObject(text string) bool {
	var o object
	return json.Unmarshal([]byte(text), &o) == nil && o != nil
}

var (
	plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	imageURL  = regexp.MustCompile(`^data:image/(?:png|jpeg|gif|webp);base64,(.+)$`)
)

// corruptImage is the one image that no server can decode.
var corruptImage = []byte("\x89PNG\r\n\x1a\ntruncated")

func readableImage(url string) bool {
	match := imageURL.FindStringSubmatch(url)
	if match == nil {
		return false
	}
	data, err := base64.StdEncoding.DecodeString(match[1])
	return err == nil && !slices.Equal(data, corruptImage)
}
