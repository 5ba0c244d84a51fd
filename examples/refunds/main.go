// Refunds is a support agent that can be talked out of a refund until the moment
// it starts, and that never pays one twice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/openai"
	"github.com/steerway/steerway/store/sqlite"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	dir := flag.String("data", "refunds-data", "the folder for the conversations and the ledger")
	customer := flag.String("customer", "alice", "who is signed in: alice or bob")
	modelName := flag.String("model", "", "a real model's name; any key is read from MODEL_API_KEY")
	baseURL := flag.String("base-url", "", "the root of its Chat Completions API, such as http://127.0.0.1:8080/v1")
	flag.Parse()

	var model steerway.Model
	switch {
	case (*modelName == "") != (*baseURL == ""):
		return errors.New("a real model needs both -model and -base-url")
	case *modelName != "":
		var err error
		if model, err = openai.Compatible(*modelName, openai.Options{BaseURL: *baseURL, APIKey: os.Getenv("MODEL_API_KEY")}); err != nil {
			return err
		}
	default:
		model = script{hesitation: 5 * time.Second}
		fmt.Println(`This is a script, not a model. Type "refund $20 of A-1", and then, within 5 s, "don't".`)
	}

	if err := os.MkdirAll(*dir, 0o700); err != nil {
		return err
	}
	bank, err := openPayments(ctx, filepath.Join(*dir, "payments.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bank.Close()) }()
	rt, err := start(ctx, *dir, newAgent(model, bank.pay))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	s, err := signIn(ctx, rt, *customer)
	if err != nil {
		return err
	}
	return chat(ctx, s, os.Stdin, os.Stdout)
}

// start also continues whatever a crash cut short.
func start(ctx context.Context, dir string, agent steerway.Agent) (*steerway.Runtime, error) {
	db, err := sqlite.Open(ctx, filepath.Join(dir, "steerway.db"))
	if err != nil {
		return nil, err
	}
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return rt, nil
}

func signIn(ctx context.Context, rt *steerway.Runtime, customer string) (*steerway.Session, error) {
	s := rt.Session("support:" + customer)
	_, err := s.Configure(ctx, event.SettingsEdit{Metadata: map[string]string{"customer": customer}})
	return s, err
}
