package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	errClosed   = errors.New("the store is closed")
	errNoSchema = errors.New("no schema in its search_path exists and is open to this user; create one, or change search_path in the URL")
	errURL      = errors.New("the database's URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/NAME, check its parameters, and percent-encode any of @ / ? # % in the password")
	errPooler   = errors.New("it is behind a pooler in transaction mode, such as PgBouncer, which loses a connection's settings and LISTEN; use the database's direct address, or the pooler's session mode")

	errNotReplicated = errors.New("its wait for the synchronous standby was cancelled, so a failover may lose the commit; check the standby")
	errServerChanged = errors.New("it restarted or failed over meanwhile; try again")
)

// The SQLSTATEs that the store acts on.
const (
	readOnly = "25006"
	diskFull = "53100"
)

// codeOf returns the SQLSTATE of err, or "" if it has none.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// unparsed stands for the driver's error, which quotes the URL and cannot always
// tell where the password is in a malformed one.
func unparsed(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read a file that the database's URL names: %w", file)
	}
	return errURL
}

// causes says what a SQLSTATE means to whoever runs the program.
var causes = map[string]string{
	"22012":  "a newer version of Steerway has migrated it; stop this process, and upgrade it", // see endWrite
	readOnly: "it is read-only; connect to the primary",
	"28000":  "it does not admit this user; check the name, and pg_hba.conf",
	"28P01":  "it refused the password; check the user and the password",
	"3D000":  "it does not exist; create it with createdb",
	"42501":  "the user lacks a privilege; grant it CREATE on the schema, and the use of the steerway_ tables",
	diskFull: "its disk is full; free some space",
	"53300":  "it has too many connections; raise max_connections, or lower pool_max_conns in the URL",
	"55P03":  "another connection has held a lock for too long; look for it in pg_stat_activity",
	"57P01":  "it is shutting down",
	"57P03":  "it is starting or stopping",
}

// failed names the database and the cause in err, unless err is nil.
func (s *Store) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	cause := causes[codeOf(err)]
	if _, ok := errors.AsType[*net.OpError](err); ok && cause == "" {
		cause = "it is out of reach; check that PostgreSQL is running there"
	}
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		cause = causes[readOnly]
	}
	if cause != "" {
		return fmt.Errorf("%s database %s: %s (%w)", action, s.name, cause, err)
	}
	return fmt.Errorf("%s database %s: %w", action, s.name, err)
}
