package main

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/steerway/steerway/bench/internal/measure"
)

const (
	nextTurn = "next_turn"
	nextStep = "next_step"
)

// dbosSystem keeps a session as one workflow, whose inbox is Send and Recv and
// whose model requests and calls are steps.
type dbosSystem struct {
	ctx   dbos.Context
	agent *measure.Agent
	// tables reads the database behind DBOS's back, for the checks.
	tables   *sql.DB
	sqlite   bool
	sessions sync.Map
	// closing ends the workflows that wait for a bell.
	closing context.Context
	close   context.CancelFunc
}

type dbosSession struct {
	// On SQLite, Recv looks for a message only once a second. So there the sender
	// rings the bell, and the workflow calls Recv once it has rung.
	bell  chan struct{}
	ended chan error
	// DBOS does not interrupt a running step, so Stop ends calls itself.
	calls    context.Context
	endCalls context.CancelFunc
}

// dbosNoInbox is DBOS at its quickest, but with no way to steer or queue: a
// message starts a workflow of its own, and no step looks for another.
type dbosNoInbox struct{ *dbosSystem }

func openDBOS(ctx context.Context, db database, agent *measure.Agent, pool int) (d *dbosSystem, err error) {
	d = &dbosSystem{agent: agent, sqlite: db.Store == onSQLite}
	// Each empty inbox would log a warning.
	config := dbos.Config{AppName: "bench", ApplicationVersion: "1", Logger: slog.New(slog.DiscardHandler)}
	if d.sqlite {
		// DBOS's own settings, but with a sync of each commit.
		dsn := db.Address + "?" + url.Values{"_txlock": {"immediate"}, "_pragma": {
			"busy_timeout(5000)", "foreign_keys(ON)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)",
		}}.Encode()
		if d.tables, err = sql.Open("sqlite", dsn); err != nil {
			return nil, err
		}
		d.tables.SetMaxOpenConns(pool)
		d.tables.SetMaxIdleConns(pool)
		config.SQLiteSystemDB = d.tables
	} else {
		if d.tables, err = sql.Open("pgx", db.Address+"&search_path=dbos"); err != nil {
			return nil, err
		}
		config.DatabaseURL = db.Address + "&pool_max_conns=" + strconv.Itoa(pool)
	}
	if d.ctx, err = dbos.NewContext(context.WithoutCancel(ctx), config); err != nil {
		return nil, errors.Join(err, d.tables.Close())
	}
	d.closing, d.close = context.WithCancel(context.Background())
	dbos.RegisterWorkflow(d.ctx, d.converse)
	dbos.RegisterWorkflow(d.ctx, d.oneTurn)
	if err := dbos.Launch(d.ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *dbosSystem) add(session string) {
	s := &dbosSession{bell: make(chan struct{}, 1), ended: make(chan error, 1)}
	s.calls, s.endCalls = context.WithCancel(d.closing)
	d.sessions.Store(session, s)
}

func (d *dbosSystem) session(id string) *dbosSession {
	s, _ := d.sessions.Load(id)
	return s.(*dbosSession)
}

func (d *dbosSystem) converse(ctx dbos.Context, session string) (string, error) {
	s := d.session(session)
	for {
		if d.sqlite {
			select {
			case <-s.bell:
			case <-d.closing.Done():
				return "", nil
			}
		}
		_, err := dbos.Recv[string](ctx, nextTurn, time.Hour)
		if err == nil {
			err = d.turn(ctx, session, true)
		}
		if s.ended <- err; err != nil {
			return "", err
		}
	}
}

type dbosTask struct{ Session, Text string }

func (d *dbosSystem) oneTurn(ctx dbos.Context, task dbosTask) (string, error) {
	return "", d.turn(ctx, task.Session, false)
}

// turn has just taken its message, which is the first step's inbox check.
func (d *dbosSystem) turn(ctx dbos.Context, session string, inbox bool) error {
	calls := d.session(session).calls
	model := func(context.Context) (bool, error) { return d.agent.Model(session), nil }
	tool := func(context.Context) (string, error) { return "", d.agent.Tool(calls, session) }
	for {
		if call, err := dbos.RunAsStep(ctx, model, dbos.WithStepName("model")); !call || err != nil {
			return err
		}
		if _, err := dbos.RunAsStep(ctx, tool, dbos.WithStepName("tool")); err != nil {
			return err
		}
		if inbox {
			if _, err := dbos.Recv[string](ctx, nextStep, 0); err != nil && !errors.Is(err, dbos.ErrTimeout) {
				return err
			}
		}
	}
}

func (d *dbosSystem) Create(_ context.Context, session string) error {
	d.add(session)
	_, err := dbos.RunWorkflow(d.ctx, d.converse, session, dbos.WithWorkflowID(session))
	return err
}

func (d *dbosSystem) Accept(_ context.Context, session, id string) error {
	return dbos.Send(d.ctx, session, measure.Text, nextStep, dbos.WithIdempotencyKey(id))
}

func (d *dbosSystem) Start(_ context.Context, session, id string) error {
	err := dbos.Send(d.ctx, session, measure.Text, nextTurn, dbos.WithIdempotencyKey(id))
	if err == nil && d.sqlite {
		d.session(session).bell <- struct{}{}
	}
	return err
}

func (d *dbosSystem) Wait(ctx context.Context, session, _ string) error {
	s := d.session(session)
	select {
	case err := <-s.ended:
		if s.calls.Err() != nil {
			return nil // it was stopped
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *dbosSystem) Stop(_ context.Context, session string) error {
	defer d.session(session).endCalls()
	return dbos.CancelWorkflow(d.ctx, session)
}

func (d *dbosSystem) Stored(ctx context.Context, session string) (t measure.Tally, err error) {
	const query = `SELECT
		(SELECT count(*) FROM notifications WHERE destination_uuid = $1 AND message = $2),
		(SELECT count(*) FROM operation_outputs WHERE workflow_uuid = $1 AND function_name = 'tool' AND error IS NULL),
		(SELECT status = 'CANCELLED' FROM workflow_status WHERE workflow_uuid = $1)`
	encoded := base64.StdEncoding.EncodeToString([]byte(strconv.Quote(measure.Text)))
	err = d.tables.QueryRowContext(ctx, query, session, encoded).Scan(&t.Messages, &t.Calls, &t.Stopped)
	return t, err
}

func (d *dbosSystem) Close() error {
	d.close()
	return errors.Join(dbos.Shutdown(d.ctx, 10*time.Second), d.tables.Close())
}

func (d dbosNoInbox) Create(_ context.Context, session string) error {
	d.add(session)
	return nil
}

func (d dbosNoInbox) Start(_ context.Context, session, id string) error {
	handle, err := dbos.RunWorkflow(d.ctx, d.oneTurn, dbosTask{session, measure.Text}, dbos.WithWorkflowID(id))
	if err == nil {
		go func() {
			_, err := handle.GetResult()
			d.session(session).ended <- err
		}()
	}
	return err
}

// Stored finds a session's workflows by their ids, which begin with its own.
func (d dbosNoInbox) Stored(ctx context.Context, session string) (t measure.Tally, err error) {
	const query = `SELECT
		(SELECT count(*) FROM workflow_status WHERE workflow_uuid BETWEEN $1 AND $2 AND status = 'SUCCESS'),
		(SELECT count(*) FROM operation_outputs WHERE workflow_uuid BETWEEN $1 AND $2 AND function_name = 'tool' AND error IS NULL)`
	err = d.tables.QueryRowContext(ctx, query, session+"-", session+".").Scan(&t.Messages, &t.Calls)
	return t, err
}

// Close leaves that to the system whose database it shares.
func (dbosNoInbox) Close() error { return nil }
