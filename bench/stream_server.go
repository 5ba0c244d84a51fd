package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

const (
	token           = "tok~ "
	tokensPerSecond = 20
	tokensPerReply  = 400

	// A request with stuckHeader has its reply counted, and stuckPath tells the count.
	stuckHeader = "Bench-Stuck"
	stuckPath   = "/bench/stuck"
)

// talk streams a reply that asks for a call, so that its turn goes on until stopped.
func talk(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	if req.Compaction {
		return event.Reply{Text: token}, nil
	}
	ticker := time.NewTicker(time.Second / tokensPerSecond)
	defer ticker.Stop()
	// Lengths differ, or all sessions would reach their boundaries together.
	tokens := tokensPerReply/2 + rand.N(tokensPerReply)
	for range tokens {
		emit(steerway.Chunk{Text: token})
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return event.Reply{}, ctx.Err()
		}
	}
	r := reply(req, true)
	r.Text = strings.Repeat(token, tokens)
	return r, nil
}

// serve is a child's job: it prints its address, and serves until its input ends.
func serve(ctx context.Context, j job) (err error) {
	s, err := j.Database.open(ctx)
	if err != nil {
		return err
	}
	act := steerway.Tool{Name: "act", Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	rt, err := steerway.New(steerway.Config{
		Store: s,
		Agents: []steerway.Agent{
			{Model: steerwaytest.ModelFunc(talk), Tools: []steerway.Tool{act}},
			{Name: steppingAgent, Model: steerwaytest.ModelFunc(stepAtOnce), Tools: []steerway.Tool{act}},
		},
		Limits: steerway.Limits{Concurrency: unlimited},
	})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	api, err := server.New(rt, server.Options{Token: j.Token})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var written atomic.Int64
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == stuckPath:
			fmt.Fprint(w, written.Load())
		case r.Header.Get(stuckHeader) != "":
			api.ServeHTTP(countingWriter{w, &written}, r)
		default:
			api.ServeHTTP(w, r)
		}
	})}
	go func() { _ = web.Serve(listener) }() // the parent's requests would fail
	defer web.Close()
	return profiled(j.CPUProfile, func() error {
		fmt.Println(listener.Addr())
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	})
}

type countingWriter struct {
	http.ResponseWriter
	written *atomic.Int64
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.written.Add(int64(n))
	return n, err
}
