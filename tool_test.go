package steerway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func echoing[In any]() steerway.Tool {
	return steerway.NewTool("echo", "", event.Read, func(_ context.Context, _ *steerway.Call, in In) (In, error) { return in, nil })
}

type tags []string

func (t *tags) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]string)(t)) }

func TestATypedToolTakesWhatItsInputDecodes(t *testing.T) {
	type line struct {
		Note string `json:"note,omitempty"`
	}
	tool := echoing[struct {
		Addr  netip.Addr       `json:"addr,omitzero"`
		IPs   []net.IP         `json:"ips,omitempty"`
		Raw   json.RawMessage  `json:"raw,omitempty"`
		Big   *big.Int         `json:"big,omitempty"`
		At    time.Time        `json:"at,omitzero"`
		Tags  tags             `json:"tags,omitempty"`
		Lines []line           `json:"lines,omitempty"`
		ByKey map[string]*line `json:"by_key,omitempty"`
	}]()
	const all = `{"addr":"10.0.0.1","ips":["::1"],"raw":{"a":"<b>"},"big":18500000000000001234,"at":"2030-01-02T03:04:05Z"}`
	for input, want := range map[string]string{
		all: all,
		`{"addr":null,"lines":[{"note":null}],"by_key":{"k":{"note":null}}}`: `{"lines":[{}],"by_key":{"k":{}}}`,
		`{"ips":[[10,0,0,1]]}`: `want "string"`,
		`{"tags":[1]}`:         `want "string"`,
		`{"at":1}`:             `want "string"`,
	} {
		output, err := tool.Run(t.Context(), &steerway.Call{Input: json.RawMessage(input)})
		if output != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %s, %v; want %s", input, output, err, want)
		}
	}
}

func TestAResultOfAStringTypeIsNotQuoted(t *testing.T) {
	type page string
	tool := steerway.NewTool("get", "", event.Read, func(context.Context, *steerway.Call, struct{}) (page, error) { return "<p>\n", nil })
	if output, err := tool.Run(t.Context(), &steerway.Call{Input: json.RawMessage("{}")}); output != "<p>\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestNewToolRefusesAnInputThatItWouldMisdescribe(t *testing.T) {
	type Base struct{ ID string }
	for want, newTool := range map[string]func() steerway.Tool{
		"embedded Base": echoing[struct {
			Base `json:"base"`
		}],
		`option "string"`: echoing[struct {
			N int `json:"n,string"`
		}],
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if said := fmt.Sprint(recover()); !strings.Contains(said, want) {
					t.Errorf("the panic was %s", said)
				}
			}()
			newTool()
		})
	}
}

func TestACallThatSucceededIsNotFailedByItsResultsEncoding(t *testing.T) {
	pay := steerway.NewTool("pay", "Pay.", event.Irreversible, func(context.Context, *steerway.Call, struct{}) (float64, error) {
		return math.NaN(), nil
	})
	if result, err := pay.Run(t.Context(), &steerway.Call{Input: []byte("{}")}); err != nil || !strings.HasPrefix(result, "The call completed, but") {
		t.Errorf("got %q and %v", result, err)
	}
}
