// Support is a shop's customer support, with no store, timer or queue but Steerway's.
package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/webhook"
)

var (
	addr           = flag.String("addr", "127.0.0.1:7421", "where to listen")
	data           = flag.String("data", "support.db", "Steerway's database")
	quiet          = flag.Duration("quiet", 3*time.Second, "how long to wait for a customer's next message")
	approveWithin  = flag.Duration("approve-within", time.Minute, "how long a large refund waits for a supervisor")
	bankTakes      = flag.Duration("bank-takes", 10*time.Second, "how long the fake bank takes to pay")
	checkBackAfter = flag.Duration("check-back", 20*time.Second, "when the scripted model checks back")
)

type shop struct {
	rt                                      *steerway.Runtime
	started                                 chan struct{} // closed once rt is set
	url, bankURL, bankSecret, webhookSecret string
}

// main has no shutdown: ending the process at any moment loses nothing.
func main() {
	flag.Parse()
	ctx := context.Background()
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", *addr))
	s := &shop{url: "http://" + listener.Addr().String(), bankSecret: cmp.Or(os.Getenv("BANK_SECRET"), rand.Text()), started: make(chan struct{})}
	s.bankURL = cmp.Or(os.Getenv("BANK_URL"), s.url+"/fake/bank")
	s.webhookSecret = cmp.Or(os.Getenv("WEBHOOK_SECRET"), "whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	agent := s.agent(steerwaytest.ModelFunc(script))
	s.rt = must(steerway.New(steerway.Config{Store: must(sqlite.Open(ctx, *data)), Agents: []steerway.Agent{agent}}))
	close(s.started)

	token, mux := rand.Text(), http.NewServeMux()
	mux.Handle("/", must(server.New(s.rt, server.Options{Token: token})))
	mux.Handle("POST /hooks/bank", s.receive(s.paid))
	mux.Handle("POST /fake/bank", s.receive(s.fakeBank))
	mux.HandleFunc("POST /hooks/supervisor", s.page)
	supervisor := cmp.Or(os.Getenv("SUPERVISOR_URL"), s.url+"/hooks/supervisor")
	must(webhook.Start(ctx, s.rt, webhook.Endpoint{Name: "supervisor", URL: supervisor, Secret: s.webhookSecret, Types: []string{event.FleetQuestionOpened}}))

	chat := s.rt.Session("support:alice")
	must(chat.Configure(ctx, event.SettingsEdit{Metadata: map[string]string{"customer": "alice"}}))
	fmt.Printf("The supervisor's console: %s/#token=%s\nYou are the customer. Try \"refund $20 of A-1\".\n", s.url, token)
	go listen(ctx, chat)
	go show(ctx, chat)
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener))
}

// listen sends what the customer types. Quick messages share a turn, and one that comes
// during a turn is a steer, which holds back that turn's refunds until it has been read.
func listen(ctx context.Context, chat *steerway.Session) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		m := event.Message{Text: strings.TrimSpace(lines.Text()), Sender: "alice", Debounce: quiet.Seconds()}
		if must(chat.Info(ctx)).Status != event.Idle {
			m.Mode, m.Debounce = event.Steer, 0
		}
		if _, err := chat.Send(ctx, m); err != nil && m.Text != "" {
			log.Print(err)
		}
	}
	must("", lines.Err())
}

// show quotes the agent's replies, so that a model's text cannot control the terminal.
func show(ctx context.Context, chat *steerway.Session) {
	for e, err := range chat.Events(ctx, 0) {
		if reply, is := must(e, err).Body.(*event.StepReplied); is && reply.Text != "" {
			fmt.Printf("agent: %q\n", reply.Text)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
