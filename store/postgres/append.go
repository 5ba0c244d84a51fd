package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/packed"
)

// Most commits only add a few events to root sessions that exist. For those the
// update of the head is the check and the lock at once, so one plain statement does
// what steerway_commit would, at a fraction of its cost.
const (
	// No condition is one that a join can merge or hash on. That leaves the planner
	// one way, whatever it believes of the table: look up each id, in the order
	// given, which is the order in which every writer locks.
	appendEvents = `WITH moved AS (
			UPDATE steerway_sessions s SET agent = w.agent, status = w.status, owner = w.owner,
				seq = w.seq, due_at = w.due, updated = w.updated, overview = w.overview,
				wake_at = w.wake_at, rested = CASE w.owner WHEN '' THEN w.updated END,
				attention = w.attention, tenant = w.tenant, title = w.title
			FROM (SELECT %s) w (tx, id, log, expect, seq, agent, status, owner, due, updated, overview, wake_at, attention, tenant, title, events)
			WHERE s.id = ANY (ARRAY[w.id]) AND s.log - w.log = 0 AND s.seq - w.expect = 0
			RETURNING w.tx, w.log, w.expect, w.events),
		added AS (INSERT INTO steerway_events SELECT log, expect, events FROM moved)
		%s SELECT tx FROM moved`
	putValues = `, put AS (
		INSERT INTO steerway_values SELECT log, key, value
		FROM (SELECT unnest($17::bigint[]), unnest($18::bigint[]), unnest($19::bytea[]), unnest($20::bytea[])) v (tx, log, key, value)
		WHERE tx = ANY (ARRAY(SELECT tx FROM moved)) ON CONFLICT (log, key) DO UPDATE SET value = excluded.value)`
	// The condition needs the heads moved, so arrivals are drawn with the sessions locked.
	addChanges = `, noted AS (
		INSERT INTO steerway_new_changes (session, data) SELECT session, data
		FROM (SELECT unnest($%d::bigint[]), unnest($%d::text[]), unnest($%d::bytea[])) c (tx, session, data)
		WHERE tx = ANY (ARRAY(SELECT tx FROM moved)))`
)

var (
	appendOne         = appendStatement("$%d::%s", "")
	appendMany        = appendStatement("unnest($%d::%s[])", "")
	appendWithValues  = appendStatement("unnest($%d::%s[])", putValues)
	appendWithChanges = appendStatement("unnest($%d::%s[])", fmt.Sprintf(addChanges, 17, 18, 19))
	appendWithBoth    = appendStatement("unnest($%d::%s[])", putValues+fmt.Sprintf(addChanges, 21, 22, 23))
)

func appendStatement(param, more string) string {
	params := strings.Fields("bigint text bigint bigint bigint text text text timestamptz timestamptz bytea timestamptz boolean text text bytea")
	for i, kind := range params {
		params[i] = fmt.Sprintf(param, i+1, kind)
	}
	return fmt.Sprintf(appendEvents, strings.Join(params, ", "), more)
}

// plain fills the batch for one of those statements, if each of txs adds one row to
// a root session of its own that exists. Otherwise it returns no statement.
func (b *batch) plain(txs [][]store.Write) (sql string, columns []*column) {
	order := make([]int, len(txs))
	for i, tx := range txs {
		if len(tx) != 1 || tx[0].Expect == 0 || strings.Contains(tx[0].Head.ID, "~") || len(packed.Split(tx[0].Events)) != 1 {
			return "", nil
		}
		order[i] = i
	}
	byID := func(i, j int) int { return strings.Compare(txs[i][0].Head.ID, txs[j][0].Head.ID) }
	slices.SortFunc(order, byID)
	if order = slices.CompactFunc(order, func(i, j int) bool { return byID(i, j) == 0 }); len(order) < len(txs) {
		return "", nil
	}
	for _, i := range order {
		b.add(i, &txs[i][0])
	}
	columns = []*column{
		&b.tx, &b.id, &b.log, &b.expect, &b.seq, &b.agent, &b.status, &b.owner, &b.due, &b.updated, &b.overview,
		&b.wakeAt, &b.attention, &b.tenant, &b.title, &b.rowEvents,
	}
	values, changes := []*column{&b.valueTx, &b.valueLog, &b.valueKey, &b.value}, []*column{&b.changeTx, &b.changeSession, &b.change}
	switch {
	case b.value.length > 0 && b.change.length > 0:
		return appendWithBoth, slices.Concat(columns, values, changes)
	case b.value.length > 0:
		return appendWithValues, append(columns, values...)
	case b.change.length > 0:
		return appendWithChanges, append(columns, changes...)
	case len(txs) == 1:
		return appendOne, columns
	}
	return appendMany, columns
}
