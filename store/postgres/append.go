package postgres

import (
	"fmt"
	"slices"
	"strings"
	"sync"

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
			UPDATE steerway_sessions s SET seq = w.seq, updated = w.updated, %s
			FROM (SELECT %s) w (%s)
			WHERE s.id = ANY (ARRAY[w.id]) AND s.log - w.log = 0 AND s.seq - w.expect = 0
			RETURNING w.tx, w.log, w.expect, w.events),
		added AS (INSERT INTO steerway_events SELECT log, expect, events FROM moved)
		%s SELECT tx FROM moved`
	setWholeHead = `agent = w.agent, status = w.status, owner = w.owner, due_at = w.due, overview = w.overview, wake_at = w.wake_at,
		rested = steerway_rested(w.owner, w.updated), attention = w.attention, tenant = w.tenant, title = w.title`
	setSameHead = "rested = steerway_rested(s.owner, w.updated)"
	putValues   = `, put AS (
		INSERT INTO steerway_values SELECT log, key, value
		FROM (SELECT %s) v (tx, log, key, value)
		WHERE tx = ANY (ARRAY(SELECT tx FROM moved)) ON CONFLICT (log, key) DO UPDATE SET value = excluded.value)`
	// The condition needs the heads moved, so arrivals are drawn with the sessions locked.
	addChanges = `, noted AS (
		INSERT INTO steerway_new_changes (session, data) SELECT session, data
		FROM (SELECT %s) c (tx, session, data)
		WHERE tx = ANY (ARRAY(SELECT tx FROM moved)))`
)

// A shape is what decides the statement for a group of plain appends.
type shape struct{ isOne, sameHeads, hasValues, hasChanges bool }

// appendStatements has the statement of each shape that has come up.
var appendStatements sync.Map

func (s shape) statement() string {
	if kept, found := appendStatements.Load(s); found {
		sql, _ := kept.(string)
		return sql
	}
	form, number := "unnest($%d::%s[])", 0
	if s.isOne {
		form = "$%d::%s"
	}
	params := func(types string) string {
		list := strings.Fields(types)
		for i, kind := range list {
			number++
			list[i] = fmt.Sprintf(form, number, kind)
		}
		return strings.Join(list, ", ")
	}
	set, names, heads := setSameHead, "tx, id, log, expect, seq, updated, events", params("bigint text bigint bigint bigint timestamptz bytea")
	if !s.sameHeads {
		set, names = setWholeHead, names+", agent, status, owner, due, overview, wake_at, attention, tenant, title"
		heads += ", " + params("text text text timestamptz bytea timestamptz boolean text text")
	}
	var more string
	if s.hasValues {
		more += fmt.Sprintf(putValues, params("bigint bigint bytea bytea"))
	}
	if s.hasChanges {
		more += fmt.Sprintf(addChanges, params("bigint text bytea"))
	}
	sql := fmt.Sprintf(appendEvents, set, heads, names, more)
	appendStatements.Store(s, sql)
	return sql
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
	s := shape{sameHeads: true}
	for _, i := range order {
		b.add(i, &txs[i][0])
		s.sameHeads = s.sameHeads && txs[i][0].SameHead
	}
	columns = []*column{&b.tx, &b.id, &b.log, &b.expect, &b.seq, &b.updated, &b.rowEvents}
	if !s.sameHeads {
		columns = append(columns, &b.agent, &b.status, &b.owner, &b.due, &b.overview, &b.wakeAt, &b.attention, &b.tenant, &b.title)
	}
	if s.hasValues = b.value.length > 0; s.hasValues {
		columns = append(columns, &b.valueTx, &b.valueLog, &b.valueKey, &b.value)
	}
	if s.hasChanges = b.change.length > 0; s.hasChanges {
		columns = append(columns, &b.changeTx, &b.changeSession, &b.change)
	}
	s.isOne = len(txs) == 1 && !s.hasValues && !s.hasChanges
	return s.statement(), columns
}
