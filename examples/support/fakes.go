package main

import (
	"context"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// fakeBank takes a payment for any order that begins with "A-", and later says that it was paid.
func (s *shop) fakeBank(ctx context.Context, p payment) (status int) {
	if !strings.HasPrefix(p.Order, "A-") || p.Cents < 1 {
		return http.StatusUnprocessableEntity
	}
	time.AfterFunc(*bankTakes, func() {
		if err := s.post(context.WithoutCancel(ctx), s.url+"/hooks/bank", p); err != nil {
			log.Print("bank: ", err)
		}
	})
	return http.StatusAccepted
}

var refundRequest = regexp.MustCompile(`(?i)refund\s+\$?(\d{1,6})\s+of\s+(\w+-\d+)`)

// script stands in for a model. It answers all that has come since its last reply.
func script(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	var said, reply string
	var calls []event.Call
	for _, e := range slices.Backward(req.History) {
		if e.Role == event.AssistantRole {
			break
		} else if e.Role == event.UserRole {
			said = e.Text + " " + said
		} else if e.Tool == "refund" {
			reply += "The refund's status is " + string(e.Status) + ". "
		} else if e.Result != nil && e.Result.Status == event.CallCompleted {
			reply += "The bank has paid. I will check back. "
			calls = append(calls, steerwaytest.Call("check_back", reminder{"Did the money arrive?", checkBackAfter.Seconds()}))
		} else if e.Sender == "reminder" {
			reply += "Did the money arrive? "
		}
	}
	if match := refundRequest.FindStringSubmatch(said); match != nil {
		dollars, _ := strconv.Atoi(match[1]) // the pattern allows only digits
		calls = append(calls, steerwaytest.Call("refund", refund{strings.ToUpper(match[2]), dollars * 100}))
	} else if len(calls) == 0 {
		reply += "Anything else?"
	}
	return steerwaytest.Say(strings.TrimSpace(reply), calls...)(ctx, req, emit)
}
