package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/webhook"
)

// A payment is sent to the bank, which pays once for each Key and later posts it back.
type payment struct {
	Key, Session, Customer string
	refund
}

var errRefused = errors.New("the bank refused the refund")

// post sends a payment under the secret that the shop and the bank share.
func (s *shop) post(ctx context.Context, url string, p payment) error {
	body, _ := json.Marshal(p) // strings and numbers always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", s.bankSecret)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// These say nothing of an earlier try with this key, which the bank may yet pay.
	inDoubt := []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}
	if response.StatusCode/100 == 4 && !slices.Contains(inDoubt, response.StatusCode) {
		return fmt.Errorf("%w: %s", errRefused, response.Status)
	} else if response.StatusCode/100 != 2 {
		return errors.New(response.Status)
	}
	return nil
}

// receive makes a handler for what post sends.
func (s *shop) receive(handle func(context.Context, payment) (status int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var p payment
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(s.bankSecret)) != 1 {
			http.Error(w, "the Authorization header must be BANK_SECRET", http.StatusUnauthorized)
		} else if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&p); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			w.WriteHeader(handle(r.Context(), p))
		}
	}
}

// paid is the bank's webhook. A repeat is harmless, so the bank may try until it gets a 200.
func (s *shop) paid(ctx context.Context, p payment) (status int) {
	_, err := s.rt.Session(p.Session).Complete(ctx, event.Result{Key: p.Key, Sender: "bank", Output: "Paid back on order " + p.Order + "."})
	if errors.Is(err, event.ErrNotFound) {
		return http.StatusNotFound
	} else if err != nil {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// page is the supervisor's endpoint. A real one would post to a chat or a pager.
func (s *shop) page(w http.ResponseWriter, r *http.Request) {
	change, err := webhook.Verify(r, s.webhookSecret)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	fmt.Printf("supervisor: a refund in %s needs you by %s\n", change.Session, change.Expires.Local().Format(time.TimeOnly))
}
