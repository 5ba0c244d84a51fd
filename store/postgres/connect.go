package postgres

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A commit must see what was written while it waited for its locks, must be durable, and
// must hear the warning if it is not. Plans are kept, and may have been made while the
// tables were small.
const settings = `SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
	SET client_min_messages = warning;
	SET lock_timeout = '10s'; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_sort = off; SET jit = off`

// parse returns the URL's search_path apart, since PgBouncer refuses a connection that
// asks for one as it starts.
func parse(url string) (_ *pgxpool.Config, searchPath string, _ error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(url), "://")
	if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" {
		return nil, "", errURL
	}
	config, err := pgxpool.ParseConfig(scheme + "://" + rest)
	if err != nil {
		return nil, "", unparsed(err)
	}
	conn := config.ConnConfig
	// That is the end of a password, which later errors would repeat.
	if strings.Contains(conn.Host+conn.Database, "@") {
		return nil, "", errURL
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, answerWithin)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "steerway")
	conn.OnNotice = noteCancelledWait
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.PingTimeout = cmp.Or(config.PingTimeout, answerWithin)
	searchPath = conn.RuntimeParams["search_path"]
	delete(conn.RuntimeParams, "search_path")
	return config, searchPath, nil
}

// prepare sets up a new connection of a pool, and notes which server it has reached.
func (s *Store) prepare(ctx context.Context, conn *pgx.Conn, searchPath string) error {
	ctx, cancel := context.WithTimeout(ctx, callWithin)
	defer cancel()
	if _, err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	const describe = `SELECT pg_postmaster_start_time(), ` + hasStandby + `,
		set_config('search_path', coalesce(nullif($1, ''), current_setting('search_path')), false)`
	var started time.Time
	var replicated bool
	if err := conn.QueryRow(ctx, describe, pgx.QueryExecModeExec, searchPath).Scan(&started, &replicated, nil); err != nil {
		return err
	}
	if s.server.reach(conn.PgConn(), started) {
		s.reconnect()
	}
	s.server.replicated.Store(replicated)
	return nil
}

// reconnect drops the pools' connections. Those in use are dropped when their calls end.
func (s *Store) reconnect() {
	s.pool.Reset()
	s.owners.Reset()
}

// checkPooler refuses a pooler that lends a server process for one transaction at a time,
// since settings, prepared statements and LISTEN all belong to the process. It changes
// no setting, which such a pooler would pass on to other programs.
func checkPooler(ctx context.Context, config *pgx.ConnConfig) error {
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(first)
	// Only a pooler greets a client with a process id that is not the server's.
	firstProcess, err := processOf(ctx, first)
	if err != nil || firstProcess == first.PgConn().PID() {
		return err
	}
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(second)
	secondProcess, err := processOf(ctx, second)
	if err != nil {
		return err
	}
	// In session mode, each client keeps a process of its own. A pooler that is busy, or
	// that lends its processes in turn, can look like that for a query or two.
	kept := map[*pgx.Conn]uint32{first: firstProcess, second: secondProcess}
	for _, conn := range []*pgx.Conn{second, first, first, second, first, second, second, first} {
		process, err := processOf(ctx, conn)
		if err != nil {
			return err
		}
		if process != kept[conn] || firstProcess == secondProcess {
			return errPooler
		}
	}
	return nil
}

// processOf prepares no statement, which a pooler could lose. It uses the connection
// directly, since pgx refuses a simple query unless the encoding is UTF-8.
func processOf(ctx context.Context, conn *pgx.Conn) (uint32, error) {
	ctx, cancel := context.WithTimeout(ctx, callWithin)
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(string(results[0].Rows[0][0]), 10, 32)
	return uint32(id), err
}
