package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/steerway/steerway/bench/internal/measure"
)

const (
	steerwayName = "steerway"
	dbosName     = "dbos"
	floorName    = "floor"
	// noInbox marks the extra measures of [dbosNoInbox].
	noInbox = "_no_inbox"
)

// compare takes the six measures.
func compare(ctx context.Context, o options, dbs *databases) (results []measure.Result, err error) {
	var all []*measure.Peer
	defer func() {
		for _, p := range all {
			err = errors.Join(err, p.Close())
		}
	}()
	byStore := map[string][]*measure.Peer{}
	for _, store := range o.stores {
		for _, system := range o.systems {
			db, err := dbs.create(ctx, store)
			if err != nil {
				return nil, err
			}
			peers, err := openPeers(ctx, o, db, system)
			if err != nil {
				return nil, fmt.Errorf("opening %s on %s: %w", system, store, err)
			}
			all, byStore[store] = append(all, peers...), append(byStore[store], peers...)
			if err := warm(ctx, o.plan, db, peers[0]); err != nil {
				return nil, err
			}
		}
	}
	err = profiled(o.cpuProfile, func() error {
		for _, store := range o.stores {
			some, err := o.plan.Run(ctx, byStore[store])
			if err != nil {
				return err
			}
			results = append(results, some...)
		}
		return nil
	})
	return results, err
}

// warm goes on until SQLite reuses its write-ahead log, as a server's soon does:
// while that file grows, each sync has its size to store too.
func warm(ctx context.Context, plan measure.Plan, db database, p *measure.Peer) error {
	const maxPasses = 8
	var size int64
	for range maxPasses {
		if err := plan.Warm(ctx, p); err != nil || db.Store != onSQLite {
			return err
		}
		log, err := os.Stat(db.Address + "-wal")
		if err != nil || log.Size() < size+size/50 {
			return err
		}
		size = log.Size()
	}
	return nil
}

func openPeers(ctx context.Context, o options, db database, system string) (_ []*measure.Peer, err error) {
	p := measure.Peer{Name: system, Store: db.Store, Agent: &measure.Agent{}}
	switch system {
	case steerwayName:
		p.System, err = openSteerway(ctx, db, p.Agent)
	case floorName:
		p.System, err = openFloor(ctx, db, p.Agent)
		p.KeepsRepeats = true
	case dbosName:
		d, err := openDBOS(ctx, db, p.Agent, o.dbosPool)
		extra := p
		p.System, extra.System = d, dbosNoInbox{d}
		extra.Suffix, extra.Only = noInbox, []string{"step_1", "step_64", "wake"}
		return []*measure.Peer{&p, &extra}, err
	}
	return []*measure.Peer{&p}, err
}
