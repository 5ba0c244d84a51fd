//go:build unix

package postgres_test

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
)

// Each transaction is half a step of a running turn, with two events of the usual size. The
// processor time is this process's, and the bytes are those of the server's write-ahead log.
func BenchmarkStep(b *testing.B) {
	body := bytes.Repeat([]byte("x"), 150)
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprint(n, "txs"), func(b *testing.B) {
			url, ctx := pgtest.URL(b), b.Context()
			s, conn := must(postgres.Open(ctx, url)), must(pgx.Connect(ctx, url))
			defer s.Close()
			defer conn.Close(ctx)
			spent := func() (cpu, logged float64) {
				var usage syscall.Rusage
				err := conn.QueryRow(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::float8").Scan(&logged)
				if err = errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &usage)); err != nil {
					b.Fatal(err)
				}
				return float64(usage.Utime.Nano() + usage.Stime.Nano()), logged
			}
			txs := make([][]store.Write, n)
			for i := range txs {
				head := store.Head{
					ID: fmt.Sprint("session-", i), Log: int64(i + 1), Agent: "main", Status: "running", Owner: "node",
					Due: time.Now(), Overview: body[:130], Title: string(body[:80]),
				}
				txs[i] = []store.Write{{Head: head, Events: [][]byte{body, body}}}
			}
			cpuBefore, loggedBefore := spent()
			for round := int64(0); b.Loop(); round++ {
				for _, tx := range txs {
					tx[0].Expect, tx[0].Head.Updated, tx[0].SameHead = 2*round, time.Unix(round, 0), round > 0
				}
				if err := errors.Join(must(s.Commit(ctx, txs))...); err != nil {
					b.Fatal(err)
				}
			}
			cpu, logged := spent()
			b.ReportMetric((cpu-cpuBefore)/float64(n*b.N), "cpu-ns/tx")
			b.ReportMetric((logged-loggedBefore)/float64(n*b.N), "wal-B/tx")
		})
	}
}
