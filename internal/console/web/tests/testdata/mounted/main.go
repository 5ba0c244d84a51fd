// Command mounted is a server as a user of the library would write it: under a
// prefix, beside another, and with a hook.
// Its last argument is the model's base URL.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/provider/openai"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store/sqlite"
)

func main() {
	model := must(openai.Compatible("scripted", openai.Options{BaseURL: os.Args[len(os.Args)-1]}))
	rt := must(steerway.New(steerway.Config{
		Store:  must(sqlite.Open(context.Background(), "steerway.db")),
		Agents: []steerway.Agent{{Name: "default", Model: model, Hooks: []steerway.Hook{rejectPasswords}}},
	}))
	token := os.Getenv("STEERWAY_TOKEN")
	http.Handle("/team/agent/", http.StripPrefix("/team/agent", must(server.New(rt, server.Options{Token: token}))))
	http.Handle("/other/", http.StripPrefix("/other", must(server.New(rt, server.Options{Token: "another-" + token}))))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s/team/agent#token=%s\n", listener.Addr(), url.QueryEscape(token))
	log.Fatal(http.Serve(listener, nil))
}

func rejectPasswords(_ context.Context, batch []*steerway.Candidate) error {
	for _, message := range batch {
		if strings.Contains(message.Text, "password") {
			message.Reject("it holds a secret")
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
