package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/steerway/steerway/event"
)

// everyShape has a field of each kind that a route takes.
type everyShape struct {
	event.Settings
	Stop   *event.Stop   `json:"stop"`
	Calls  []event.Call  `json:"calls"`
	Scopes []event.Scope `json:"scopes"`
	Wait   float64       `json:"wait"`
	After  int64         `json:"after"`
}

// A body that is taken means what encoding/json says that it means, and one that
// only encoding/json takes is refused for a reason that holds.
func FuzzBody(f *testing.F) {
	for _, body := range []string{
		`{"stop":{"turn":2,"clear":true,"message":{"text":"a\n\"b\\","wake":false,"parts":[{"data":"aG\/k\r\n"},null]}}}`,
		"\uFEFF { \"wait\" :\t-1.5e3 ,\r\n\"after\":0, \"scopes\" : [ \"read\" , null ] , \"stop\" : null }\n",
		`{"calls":[{"id":"a","input":{"x":[1,{"x":"}]"}],"x":2}},{"input":null},{"input":-0}],"\u0074itle":"é"}`,
		`{"metadata":{"":"","a":null,"\ud83d\ude00":"\ud800"}}`, `{"metadata":{},"calls":[]}`,
		`{"metadata":{"\ud800\u0041":""}}`, `{"metadata":{"\udc00\u0041":"","\udc00\u0042":""}}`,
		`{"title":"a","t\u0069tle":"b"}`, `{"Title":"a"}`, `{"stop":{"message":{"parts":[{"data":[1]}]}}}`,
		`{"after":1.0}`, `{"after":1.5}`, `{"scopes":{}}`, `{"title":"a"}{}`, "{\"title\":\"\xff\"}", `null`, `[]`, " ",
		`{"calls":[{"input":[01]}]}`, `{"calls":[{"input":[1,]}]}`, `{"calls":[{"input":"\u12g4"}]}`, "{\"calls\":[{\"input\":\"\t\"}]}", "\u00a0{}",
		`{"calls":[{"input":` + strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001) + `}]}`,
		`{"scopes":[""` + strings.Repeat(`,""`, maxItems) + `]}`,
	} {
		f.Add([]byte(body))
	}
	server := &Server{maxBody: 1 << 20}
	f.Fuzz(func(t *testing.T, body []byte) {
		var got, want everyShape
		x := &exchange{server: server, w: httptest.NewRecorder(), r: &http.Request{Body: io.NopCloser(bytes.NewReader(body))}}
		err := x.readBody(&got)

		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		standard := json.NewDecoder(bytes.NewReader(body))
		standard.DisallowUnknownFields()
		refusal := standard.Decode(&want)
		if wrong, is := errors.AsType[*json.UnmarshalTypeError](refusal); is && zeroFraction.MatchString(strings.TrimPrefix(wrong.Value, "number ")) {
			return // the one thing that only readBody takes
		}
		fits := len(bytes.TrimSpace(body)) == 0 || utf8.Valid(body) && json.Valid(body) && refusal == nil
		_, coded := errors.AsType[*event.Error](err)
		switch {
		case err == nil && !fits:
			t.Errorf("took %q as %+v", body, got)
		case err == nil:
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), nullIsAbsent); diff != "" {
				t.Errorf("%q (-encoding/json +got):\n%s", body, diff)
			}
		case !coded || len(err.Error()) > 2000:
			t.Errorf("%q: %v", body, err)
		case fits && !deserves(body, err.Error()):
			t.Errorf("refused %q: %v", body, err)
		}
	})
}

var nullIsAbsent = cmp.FilterValues(func(a, b json.RawMessage) bool { return string(a)+string(b) == "null" }, cmp.Ignore())

// deserves checks the reasons for which readBody is the stricter of the two.
func deserves(body []byte, reason string) bool {
	seen, twice, folded := map[string]bool{}, false, false
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if word, isString := token.(string); isString {
			twice = twice || seen[word]
			folded = folded || word != strings.ToLower(strings.ToUpper(word))
			seen[word] = true
		}
	}
	return twice && strings.Contains(reason, "given twice") ||
		folded && strings.Contains(reason, "is not a field") ||
		bytes.Count(body, []byte(",")) >= maxItems && strings.Contains(reason, "items") ||
		bytes.Count(body, []byte("[")) > 1 && strings.Contains(reason, "base64") ||
		string(bytes.TrimSpace(body)) == "null"
}
