package mcp_test

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
)

func TestAServerIsToldOnlyWhatWasChosenAboutTheCaller(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		for _, c := range []struct {
			send []string
			want string
		}{
			{nil, `{"steerway/key":"k1"}`},
			{[]string{}, `{"steerway/key":"k1","steerway/metadata":{},"steerway/session":"s"}`},
			{[]string{"customer", "absent"}, `{"steerway/key":"k1","steerway/metadata":{"customer":"c_81"},"steerway/session":"s"}`},
		} {
			r.opts.SendMetadata = c.send
			tools := connect(t, r.opts).Tools()
			tool := tools[slices.IndexFunc(tools, func(tool steerway.Tool) bool { return tool.Name == "fx_meta" })]
			output := must(tool.Run(t.Context(), &steerway.Call{
				Key: "k1", Session: "s", Metadata: map[string]string{"customer": "c_81", "card": "4242"},
				Input: json.RawMessage(`{"_meta":{"steerway/session":"the model's"}}`), Output: io.Discard,
			}))
			var meta map[string]any
			must(0, json.Unmarshal([]byte(output), &meta))
			maps.DeleteFunc(meta, func(key string, _ any) bool { return !strings.HasPrefix(key, "steerway/") })
			if got := string(must(json.Marshal(meta))); got != c.want {
				t.Errorf("with %q the server got %s, want %s", c.send, got, c.want)
			}
		}
	})
}
