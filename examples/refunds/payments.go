package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	_ "modernc.org/sqlite" // the driver of the ledger
)

var orders = map[string]struct {
	customer string
	cents    int
}{
	"A-1": {"alice", 40_00},
	"A-2": {"alice", 300_00},
	"B-1": {"bob", 25_00},
}

// payments stands in for a payment service. Like a real one, it has a ledger of
// its own, which shares no transaction with the agent's store.
type payments struct{ *sql.DB }

func openPayments(ctx context.Context, path string) (payments, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return payments{}, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id TEXT, cents INTEGER)`); err != nil {
		return payments{}, errors.Join(fmt.Errorf("opening the ledger %s: %w", path, err), db.Close())
	}
	return payments{db}, nil
}

// pay moves the money, unless it has already done so under this key.
func (p payments) pay(ctx context.Context, key, customer string, r refund) error {
	order, known := orders[r.Order]
	if !known || order.customer != customer {
		return fmt.Errorf("this customer has no order %q", r.Order)
	}
	tx, err := p.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // harmless after the commit

	var repeat bool
	var refunded int
	err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM refunds WHERE key = ?), coalesce(sum(cents), 0) FROM refunds WHERE order_id = ?`,
		key, r.Order).Scan(&repeat, &refunded)
	if err != nil || repeat {
		return err
	}
	if left := order.cents - refunded; r.Cents < 1 || r.Cents > left {
		return fmt.Errorf("a refund must be above zero, and order %s has %s left", r.Order, dollars(left))
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO refunds VALUES (?, ?, ?)`, key, r.Order, r.Cents); err != nil {
		return err
	}
	return tx.Commit()
}
