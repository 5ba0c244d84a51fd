package host

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// ErrNoServer says that no server is running on a data folder.
var ErrNoServer = errors.New("no server is running")

// Owner is what a running server says about itself in its data folder.
type Owner struct {
	// ID is made anew at each start, and Started is that time in Unix nanoseconds.
	ID      string `json:"id"`
	Started int64  `json:"started"`
	// URL is empty while the server of a Command starts or shuts down, and for a private one.
	URL string `json:"url"`
	PID int    `json:"pid"`
	// Command is chat, run or acp for a server that ends with that command and runs
	// only its Sessions. It is empty for `steerway serve`, which runs them all.
	Command  string   `json:"command,omitempty"`
	Sessions []string `json:"sessions,omitempty"`
	// Database names the PostgreSQL database, if any, without its password.
	Database string `json:"database,omitempty"`
	// Agent is the default one, and Model is its model.
	Agent string `json:"agent"`
	Model string `json:"model"`
	// Models has the agents whose turns the server runs, in the order of the config file.
	Models []AgentModel `json:"models,omitempty"`
	// Demos has the agents whose model is the demo, each with whether it was asked for by name.
	Demos map[string]bool `json:"demos,omitempty"`
	// External has the agents whose turns workers run, through any server.
	External []string `json:"external,omitempty"`
	// Workspace is the folder of the sessions that name none, and the start of a relative one.
	Workspace string `json:"workspace,omitempty"`
	// AutoApprove says that its calls run without approval.
	AutoApprove bool `json:"auto_approve,omitempty"`
	// TokenIsGiven says that its token came from the environment, not from the folder.
	TokenIsGiven bool `json:"token_is_given,omitempty"`
	// Settings has a digest of each flag's value, since a base URL may hold a password.
	Settings map[string]string `json:"settings,omitempty"`
}

// AgentModel names an agent and its model.
type AgentModel struct {
	Agent string `json:"agent"`
	Model string `json:"model"`
}

// Temporary reports whether the server ends with the command that started it.
func (o Owner) Temporary() bool { return o.Command != "" }

// String names the server for a person.
func (o Owner) String() string {
	return fmt.Sprintf("%s at %s (process %d)", o.startedBy(), o.URL, o.PID)
}

func (o Owner) startedBy() string { return "`steerway " + cmp.Or(o.Command, "serve") + "`" }

func (o Owner) has(session string) bool { return slices.Contains(o.Sessions, rootOf(session)) }

// settings returns a digest of the value of each flag that opts gives.
func (opts Options) settings() map[string]string {
	values := map[string]string{
		baseURLFlag: strings.TrimRight(strings.TrimSpace(opts.BaseURL), "/"), "--config": opts.Config, "--addr": opts.Addr,
		"--context-window": opts.ContextWindow, "--max-output": opts.MaxOutput, "--effort": strings.ToLower(opts.Effort),
		"--cors-origin": strings.Join(slices.Sorted(slices.Values(opts.CORSOrigins)), " "),
	}
	if strings.TrimSpace(opts.Model) != "" {
		values[modelFlag] = modelLabel(opts.Model)
	}
	if opts.Lease != 0 {
		values["--lease"] = opts.Lease.String()
	}
	if opts.Grace != nil {
		values["--grace"] = opts.Grace.String()
	}
	digests := map[string]string{}
	for flag, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			digests[flag] = fmt.Sprintf("%x", sha256.Sum256([]byte(value)))
		}
	}
	return digests
}

// checkHonours refuses the flags in opts that the server was not itself started with.
func (o Owner) checkHonours(opts Options) error {
	var refused []string
	for flag, digest := range opts.settings() {
		if o.Settings[flag] != digest {
			refused = append(refused, flag)
		}
	}
	if opts.AutoApprove && !o.AutoApprove {
		refused = append(refused, "--auto-approve")
	}
	if len(refused) == 0 {
		return nil
	}
	slices.Sort(refused)
	return fmt.Errorf("cannot honour %s: %v would do the work, with its own settings and the model %s; leave that out, stop that process, or give another --data",
		strings.Join(refused, ", "), o, o.Model)
}

// Owner returns the `steerway serve` that is listening for the folder now, or
// [ErrNoServer]. It changes nothing.
func (f Folder) Owner() (Owner, error) { return f.record(ownerFile, ownerLock) }

// servers returns those that listen for the folder now, the best for a request about
// session first. There is at least one, or else an error.
func (f Folder) servers(session string, tokenIsGiven bool) ([]Owner, error) {
	owner, absent := f.Owner()
	if !errors.Is(absent, ErrNoServer) {
		return []Owner{owner}, absent
	}
	live, _, err := f.processes()
	if live = slices.DeleteFunc(live, func(o Owner) bool { return o.URL == "" }); len(live) == 0 {
		return nil, cmp.Or(err, absent)
	}
	rank := func(o Owner) int {
		switch {
		case o.has(session):
			return 0
		case o.TokenIsGiven != tokenIsGiven:
			return 3
		case o.Command == RunCommand: // it may end at any moment
			return 2
		}
		return 1
	}
	slices.SortStableFunc(live, func(a, b Owner) int { return rank(a) - rank(b) })
	return live, nil
}

// listens reports whether a server still has the address in its record. One whose
// record cannot be read is not trusted.
func (f Folder) listens(server Owner) bool {
	name, lock := ownerFile, ownerLock
	if server.Temporary() {
		name, lock = processFile(server.ID, ".json"), processFile(server.ID, ".lock")
	}
	now, err := f.record(name, lock)
	return err == nil && now.ID == server.ID && now.URL == server.URL
}

// record reads a server's record, which is true only while its lock is held. The
// system releases the lock when a server dies.
func (f Folder) record(name, lockName string) (owner Owner, err error) {
	lock := flock.New(f.file(lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	var record []byte
	if err == nil && !free {
		record, err = os.ReadFile(f.file(name))
	}
	if free || errors.Is(err, fs.ErrNotExist) {
		return owner, fmt.Errorf("%w on the data folder %s; start one with `steerway serve`, or name another with --data or --url", ErrNoServer, f)
	}
	if err == nil {
		err = json.Unmarshal(record, &owner)
	}
	if err != nil {
		return owner, f.unusable(err)
	}
	return owner, nil
}

// announce records the folder's owner until withdraw is called or the process
// ends. The caller has found that there is none, within [Folder.exclusively].
func (f Folder) announce(owner Owner) (withdraw func(), err error) {
	var former Owner
	if record, err := os.ReadFile(f.file(ownerFile)); len(record) > 0 && err == nil && (json.Unmarshal(record, &former) != nil || former.PID == 0) {
		return nil, fmt.Errorf("%s is not Steerway's, and a server would replace it; move it, or choose another --data", f.file(ownerFile))
	}
	record, err := json.Marshal(owner)
	if err != nil {
		return nil, err
	}
	if err := f.write(ownerFile, string(record)); err != nil {
		return nil, err
	}
	lock, err := f.lock(ownerLock)
	if err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(f.file(ownerFile)) // a leftover is known to be stale
		_ = lock.Unlock()
	}, nil
}
