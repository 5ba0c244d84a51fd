package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/steerway/steerway/server"
)

// serve gives the agent Steerway's console and HTTP API, until ctx ends.
func serve(ctx context.Context, addr, dir string, out io.Writer) (err error) {
	config, err := releaseAgent(func(ctx context.Context) error { return until(ctx, time.After(8*time.Second)) })
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	rt, err := start(ctx, dir, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	token := rand.Text()
	handler, err := server.New(rt, server.Options{Token: token})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "http://%s/#token=%s\n", listener.Addr(), token)
	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
