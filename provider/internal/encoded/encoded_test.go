package encoded_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/encoded"
)

func FuzzJSONIsThatOfTheStandardLibrary(f *testing.F) {
	var ascii []byte
	for c := range byte(128) {
		ascii = append(ascii, c, '!', '#', ']')
	}
	for _, seed := range []string{"", "a", "\"\\\n", "é\u2028<&>\x00", "bad \xff\xfe", string(ascii), `{"a": "` + string(bytes.Repeat([]byte("<"), 80)) + `"}`, `["` + strings.Repeat("a", 80) + `"]`} {
		f.Add(seed, uint16(1))
		f.Add(seed, uint16(1001))
	}
	f.Fuzz(func(t *testing.T, text string, times uint16) {
		text = strings.Repeat(text, min(int(times), 1+20_000/(1+len(text))))
		data := append([]byte{}, text...)
		ours := map[string]any{"text": text, "quoted": encoded.Quoted(data), "url": encoded.DataURL{MediaType: "a/\"b", Data: data}, "list": []map[string]any{{"data": data}, {"n": 1}}}
		plain := map[string]any{"text": text, "quoted": text, "url": "data:a/\"b;base64," + base64.StdEncoding.EncodeToString(data), "list": ours["list"]}
		if !json.Valid(data) {
			if encoded.Of(json.RawMessage(data)).Array().Err() == nil {
				t.Error("what is not JSON was taken for it")
			}
		} else {
			ours["raw"], plain["raw"] = json.RawMessage(data), json.RawMessage(data)
		}
		j := encoded.Of(ours)
		got, err := j.Bytes()
		want, _ := json.Marshal(plain)
		var escaped bytes.Buffer
		if json.HTMLEscape(&escaped, got); err != nil || !bytes.Equal(escaped.Bytes(), want) {
			t.Fatalf("got %s, want %s: %v", got, want, err)
		}
		reader := j.Reader()
		j.Item(text)
		if err := iotest.TestReader(reader, got); err != nil {
			t.Error(err)
		}
	})
}

// counter is a conversation that counts the entries that it encodes.
type counter struct {
	json  encoded.JSON
	added *int
}

func (c *counter) JSON() *encoded.JSON { return &c.json }

func (c *counter) Add(entries []event.Entry) bool {
	for _, entry := range entries {
		*c.added++
		c.json.Item(entry.Text)
		for _, part := range entry.Parts {
			c.json.Item(part.Data)
		}
	}
	return true
}

func TestOnlyNewEntriesAreEncodedWithinTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		first event.Content
		key   string
		want  int
	}{
		"the same key": {first: event.Content{Text: "Hi."}, want: 3},
		"another key":  {first: event.Content{Text: "Hi."}, key: "other", want: 5},
		"much text":    {first: event.Content{Text: strings.Repeat("a", 8<<20)}, want: 6},
		"an image":     {first: event.Content{Parts: []event.Part{{Data: make([]byte, 1<<20)}}}, want: 3},
		"a larger one": {first: event.Content{Parts: []event.Part{{Data: make([]byte, 1<<20+1)}}}, want: 6},
	} {
		cache, added, entries := &history.Cache{}, 0, []event.Entry{{Content: c.first}, {}, {}}
		for i, key := range []string{"", "", c.key} {
			_, keep := encoded.Resume(cache, key, entries[:i+1], func() *counter { return &counter{added: &added} })
			keep()
		}
		if added != c.want {
			t.Errorf("%s: three requests encoded %d entries, want %d", name, added, c.want)
		}
	}
}
