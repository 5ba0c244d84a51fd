package event_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/steerway/steerway/event"
)

// Whatever is read as an event is written as encoding/json would write its parts,
// and reads back the same.
func FuzzRoundTrip(f *testing.F) {
	for _, body := range event.Bodies() {
		fill(reflect.ValueOf(body).Elem(), 0)
		data, err := event.Event{Seq: 7, Time: time.Unix(1, 5).UTC(), Commit: "c1", Body: body}.MarshalJSON()
		if err != nil {
			f.Fatal(err)
		}
		var back event.Event
		if err := back.UnmarshalJSON(data); err != nil || !cmp.Equal(body, back.Body) {
			f.Errorf("%s lost something: %v\n%s", body.Type(), err, cmp.Diff(body, back.Body))
		}
		f.Add(data)
	}
	f.Add([]byte(`{"seq":1,"type":"from.the.future","more":[1]}`))
	f.Add([]byte(`{"type":"session.paused","time":"2026-01-02T03:04:05.60+01:30","commit":"a\"é"}`))
	const plain = `{"seq":1,"type":"turn.started","time":"2026-01-02T03:04:05Z","commit":"c1","turn":2}`
	for _, change := range [][2]string{
		{":1", ":01"}, {":1", ":+1"}, {":1", ":-1"}, {":1", ":1.5"}, {":1", ":"}, {"turn.", `turn\u002e`}, {"Z", "+01:30"}, {"Z", ""},
		{"c1", `c\"1`}, {"c1", "c\n"}, {"c1", "c\xff"}, {"c1", strings.Repeat("c", 200)}, {`"turn":2`, ""}, {`,"turn":2`, ""}, {"}", ""},
		{"}", "}}"}, {"}", `,"more":"` + strings.Repeat("m", 5000) + `"}`},
	} {
		f.Add([]byte(strings.Replace(plain, change[0], change[1], 1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second event.Event
		if first.UnmarshalJSON(data) != nil {
			return
		}
		if !json.Valid(data) {
			t.Errorf("read %s, which is not JSON", data)
		}
		written, err := first.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if err := second.UnmarshalJSON(written); err != nil {
			t.Fatalf("wrote %s: %v", written, err)
		}
		if diff := cmp.Diff(first, second, cmpopts.EquateEmpty(), spacesAside); diff != "" {
			t.Errorf("wrote %s (-before +after):\n%s", written, diff)
		}
		if again, err := second.MarshalJSON(); err != nil || !bytes.Equal(again, written) {
			t.Errorf("wrote %s and then %s: %v", written, again, err)
		}
		if _, unknown := first.Body.(*event.Unknown); unknown {
			return
		}
		want := fieldsOf(t, first.Body)
		maps.Copy(want, fieldsOf(t, struct {
			Seq    int64     `json:"seq,omitempty"`
			Type   string    `json:"type"`
			Time   time.Time `json:"time,omitzero"`
			Commit string    `json:"commit,omitempty"`
		}{first.Seq, first.Body.Type(), first.Time, first.Commit}))
		if diff := cmp.Diff(want, fieldsOf(t, json.RawMessage(written))); diff != "" {
			t.Errorf("(-encoding/json +got):\n%s", diff)
		}
	})
}

var spacesAside = cmp.FilterValues(func(a, b json.RawMessage) bool {
	var compact bytes.Buffer
	return json.Compact(&compact, a) == nil && bytes.Equal(compact.Bytes(), b)
}, cmp.Ignore())

func fieldsOf(t *testing.T, value any) (fields map[string]any) {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

// fill sets every field, so that one which another hides in JSON is missed.
func fill(v reflect.Value, depth int) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(9, 0).UTC()))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"b":"<&>","a":1.0}`))
	case v.Kind() == reflect.String:
		v.SetString("<é>\n")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(3)
	case v.Kind() == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"k": "v"}))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice && depth < 2:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), depth+1)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, depth)
		}
	}
}
