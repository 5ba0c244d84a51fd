package openai_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

func TestCallsKeepTheirPlacesWhicheverItemAHostFinishesFirst(t *testing.T) {
	items := map[byte]string{
		'm': `{"type":"message","id":"m","content":[{"type":"output_text","text":"Both."}]}`,
		'a': `{"type":"function_call","id":"a","call_id":"a","name":"back_up","arguments":"{\"n\":1}"}`,
		'b': `{"type":"function_call","id":"b","call_id":"b","name":"erase","arguments":"{\"n\":2}"}`,
	}
	for finished, want := range map[string]string{"mab": "m a b", "mba": "m a b", "abm": "m a b", "bam": "m a b", "ba": "a b", "mb": "m a b", "ma": "m a b"} {
		t.Run(finished, func(t *testing.T) {
			var stream strings.Builder
			for _, id := range []byte("mab") {
				fmt.Fprintf(&stream, "data: {\"type\":\"response.output_item.added\",\"item\":%s}\n\n", items[id])
			}
			for _, id := range []byte(finished) {
				fmt.Fprintf(&stream, "data: {\"type\":\"response.output_item.done\",\"item\":%s}\n\n", items[id])
			}
			var listed string
			if len(finished) == 2 && finished[0] == 'm' { // only the last list finishes the other call
				listed = items['m'] + "," + items['a'] + "," + items['b']
			}
			fmt.Fprintf(&stream, "data: {\"type\":\"response.completed\",\"response\":{\"output\":[%s]}}\n\n", listed)
			url := providertest.Serve(t, providertest.Streaming(stream.String()))
			reply, err := providertest.Generate(t, providertest.Must(openai.New("tiny", openai.Options{BaseURL: url})), providertest.Greeting())
			if err != nil {
				t.Fatal(err)
			}
			var tools, sentBack []string
			for _, c := range reply.Calls {
				tools = append(tools, c.Tool)
			}
			for _, id := range gjson.GetBytes(reply.Raw, "items.#.id").Array() {
				sentBack = append(sentBack, id.Str)
			}
			if !slices.Equal(tools, []string{"back_up", "erase"}) || strings.Join(sentBack, " ") != want {
				t.Errorf("the calls are %v and the items %v; want back_up first, and the items %s", tools, sentBack, want)
			}
		})
	}
}

func TestACallThatAHostFinishesTwiceOrRenamesRunsOnceAndInItsPlace(t *testing.T) {
	items := map[byte]string{
		'a': `{"type":"function_call","id":"a","call_id":"a","name":"back_up","arguments":"{\"n\":1}"}`,
		'A': `{"type":"function_call","id":"A","call_id":"A","name":"back_up","arguments":"{\"n\":1}"}`,
		'b': `{"type":"function_call","id":"b","call_id":"b","name":"erase","arguments":"{\"n\":2}"}`,
	}
	for _, finished := range []string{"bba", "bb", "Ab"} {
		t.Run(finished, func(t *testing.T) {
			var stream strings.Builder
			for _, id := range []byte("ab") {
				fmt.Fprintf(&stream, "data: {\"type\":\"response.output_item.added\",\"item\":%s}\n\n", items[id])
			}
			for _, id := range []byte(finished) {
				fmt.Fprintf(&stream, "data: {\"type\":\"response.output_item.done\",\"item\":%s}\n\n", items[id])
			}
			fmt.Fprintf(&stream, "data: {\"type\":\"response.completed\",\"response\":{\"output\":[%s,%s]}}\n\n", items['a'], items['b'])
			model := providertest.Must(openai.New("tiny", openai.Options{BaseURL: providertest.Serve(t, providertest.Streaming(stream.String()))}))
			reply, err := model.Generate(t.Context(), providertest.Greeting(), func(steerway.Chunk) {})
			if err != nil {
				t.Fatal(err)
			}
			var tools []string
			for _, call := range reply.Calls {
				tools = append(tools, call.Tool)
			}
			if got := strings.Join(tools, " "); got != "back_up erase" {
				t.Errorf("the calls are %q, want back_up and then erase", got)
			}
		})
	}
}
