package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

var refundRequest = regexp.MustCompile(`(?i)^refund \$?(\d{1,6}(?:\.\d\d)?) of (\w+-\d+)`)

// script stands in for a model. It knows one sentence, and hesitates over it for
// long enough to be steered.
type script struct{ hesitation time.Duration }

func (s script) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	last := req.History[len(req.History)-1]
	if last.Role != event.UserRole {
		return steerwaytest.Say("Anything else?")(ctx, req, emit)
	}
	match := refundRequest.FindStringSubmatch(last.Text)
	if match == nil {
		return steerwaytest.Say(`I will refund nothing more. As a script, I only know "refund $20 of A-1".`)(ctx, req, emit)
	}
	amount, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return event.Reply{}, err
	}
	r := refund{Order: strings.ToUpper(match[2]), Cents: int(math.Round(amount * 100))}
	text := fmt.Sprintf("I am about to refund %s of order %s.", dollars(r.Cents), r.Order)
	emit(steerway.Chunk{Text: text})
	select {
	case <-time.After(s.hesitation):
		return event.Reply{Text: text, Calls: []event.Call{steerwaytest.Call("refund", r)}}, nil
	case <-ctx.Done():
		return event.Reply{}, ctx.Err()
	}
}
