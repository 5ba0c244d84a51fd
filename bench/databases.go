package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

const (
	onSQLite   = "sqlite"
	onPostgres = "postgres"
)

// A database is one system's own.
type database struct {
	Store string
	// Address is a path or a URL.
	Address string
}

func (d database) open(ctx context.Context) (store.Store, error) {
	if d.Store == onSQLite {
		return sqlite.Open(ctx, d.Address)
	}
	return postgres.Open(ctx, d.Address)
}

// databases makes empty databases, all on the disk of the temporary folder.
type databases struct {
	dir    string
	server *postgresServer // nil until it is needed
	made   int
}

func newDatabases() (*databases, error) {
	dir, err := os.MkdirTemp("", "steerway-bench")
	return &databases{dir: dir}, err
}

func (d *databases) create(ctx context.Context, kind string) (_ database, err error) {
	d.made++
	name := fmt.Sprint("bench", d.made)
	if kind == onSQLite {
		return database{kind, filepath.Join(d.dir, name+".db")}, nil
	}
	if d.server == nil {
		if d.server, err = startPostgres(); err != nil {
			return database{}, err
		}
	}
	address := func(name string) string {
		return "postgres://postgres@/" + name + "?port=5432&sslmode=disable&host=" + url.QueryEscape(d.server.dir)
	}
	conn, err := pgx.Connect(ctx, address("postgres"))
	if err != nil {
		return database{}, err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	return database{kind, address(name)}, errors.Join(err, conn.Close(ctx))
}

func (d *databases) remove() error {
	err := os.RemoveAll(d.dir)
	if d.server != nil {
		err = errors.Join(err, d.server.remove())
	}
	return err
}
