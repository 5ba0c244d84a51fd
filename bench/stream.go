package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	// Steers and stops each leave at this rate, whether or not the last has its answer.
	probesPerSecond = 50
	spareFiles      = 1000
)

// A crowd is sessions that stream, each to a watcher, from a server in another process.
type crowd struct {
	url, token string
	pid        int
	api        *client.Client
	http       *http.Client
	// tokens counts what each session's watcher has seen.
	tokens []atomic.Int64
	// free holds the sessions that no probe is using.
	free chan *client.Session
	// fail ends the run with an error from the background.
	fail context.CancelCauseFunc
}

// streams times steers and stops among g.size streaming sessions: as they are,
// beside a large message, and beside a stuck watcher.
func streams(ctx context.Context, g growth) (figures []figure, err error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	if need := uint64(g.size + spareFiles); files.Cur < need {
		fmt.Fprintf(os.Stderr, "skipping %d streams: they need ulimit -n %d, and it is %d\n", g.size, need, files.Cur)
		return nil, nil
	}
	c := &crowd{
		token: rand.Text(), http: &http.Client{Transport: &http.Transport{}},
		tokens: make([]atomic.Int64, g.size), free: make(chan *client.Session, g.size),
	}
	stopServer, err := c.startServer(ctx, g)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopServer()) }()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)

	if err := c.gather(ctx); err != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	for _, condition := range []struct {
		prefix string
		begin  func(context.Context) (end func() ([]figure, error), err error)
	}{{"", undisturbed}, {"stuck_", c.stickWatcher}, {"large_", c.sendLarge}} {
		end, err := condition.begin(ctx)
		if err != nil {
			return nil, err
		}
		probed, probeErr := c.probe(ctx, g.phase)
		more, endErr := end()
		if err := cmp.Or(context.Cause(ctx), probeErr, endErr); err != nil {
			return nil, err
		}
		for _, f := range append(probed, more...) {
			f.name = condition.prefix + f.name
			figures = append(figures, f)
		}
	}
	return figures, nil
}

func (c *crowd) startServer(ctx context.Context, g growth) (stop func() error, err error) {
	db, err := g.dbs.create(ctx, g.store)
	if err != nil {
		return nil, err
	}
	cmd, err := job{Kind: "serve", Database: db, Token: c.token, CPUProfile: g.cpuProfile}.command(ctx)
	if err != nil {
		return nil, err
	}
	leash, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() error { return errors.Join(leash.Close(), cmd.Wait()) }
	var address string
	if _, err = fmt.Fscanln(out, &address); err == nil {
		c.url, c.pid = "http://"+address, cmd.Process.Pid
		c.api, err = client.New(c.url, c.token)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the server: %w", err), stop())
	}
	return stop, nil
}

func streamID(i int) string { return "s" + strconv.Itoa(i) }

// request returns the body of a reply that is no refusal.
func (c *crowd) request(ctx context.Context, method, path string, body []byte, header http.Header) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	res, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode >= http.StatusMultipleChoices {
		defer res.Body.Close()
		problem, _ := io.ReadAll(res.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, res.Status, problem)
	}
	return res.Body, nil
}

// gather returns once every session streams and its watcher has seen that.
func (c *crowd) gather(ctx context.Context) error {
	const starters = 32
	err := measure.Together(starters, func(i int) error {
		for ; i < len(c.tokens); i += starters {
			s := c.api.Session(streamID(i))
			if _, err := s.Followup(ctx, measure.Text); err != nil {
				return err
			}
			events, err := c.request(ctx, http.MethodGet, "/v1/sessions/"+s.ID()+"/events", nil, nil)
			if err != nil {
				return err
			}
			go c.watch(events, &c.tokens[i])
			c.free <- s
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.flowing(ctx)
}

// watch decodes nothing, to leave the processors to the server.
func (c *crowd) watch(events io.ReadCloser, tokens *atomic.Int64) {
	defer events.Close()
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 4<<20)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), []byte(`"type":"delta"`)) {
			tokens.Add(int64(bytes.Count(lines.Bytes(), []byte(token))))
		}
	}
	c.fail(fmt.Errorf("a watcher was cut off: %w", cmp.Or(lines.Err(), io.EOF)))
}

func (c *crowd) seen() (each []int64, total int64) {
	for i := range c.tokens {
		each = append(each, c.tokens[i].Load())
		total += each[i]
	}
	return each, total
}

// flowing returns once every watcher has seen one more token.
func (c *crowd) flowing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	before, _ := c.seen()
	for i := range before {
		for c.tokens[i].Load() == before[i] {
			if ctx.Err() != nil {
				return fmt.Errorf("the watcher of %s gets no tokens: %w", streamID(i), context.Cause(ctx))
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

// probe steers and stops sessions in rotation.
func (c *crowd) probe(ctx context.Context, duration time.Duration) ([]figure, error) {
	n := max(1, int(duration.Seconds()*probesPerSecond))
	steers, stops := make([]float64, n), make([]float64, n)
	_, before := c.seen()
	began := time.Now()
	var probes sync.WaitGroup
	for i := 0; i < 2*n && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / (2 * probesPerSecond))))
		probes.Go(func() {
			s := <-c.free
			defer func() { c.free <- s }()
			var err error
			if i%2 == 0 {
				steers[i/2], err = timeSteer(ctx, s)
			} else {
				stops[i/2], err = timeStop(ctx, s)
			}
			if err != nil {
				c.fail(err)
			}
		})
	}
	probes.Wait()
	_, after := c.seen()
	rate := float64(after-before) / time.Since(began).Seconds() / float64(len(c.tokens))
	memory, err := resident(c.pid)
	return []figure{
		{"steer_p50", "µs", measure.Median(steers), nil},
		{"steer_p99", "µs", measure.Quantile(steers, 0.99), nil},
		{"stop_p50", "µs", measure.Median(stops), nil},
		{"stop_p99", "µs", measure.Quantile(stops, 0.99), nil},
		{"tokens_per_watcher", "/s", rate, nil},
		{"resident", "MiB", memory / (1 << 20), nil},
	}, errors.Join(err, c.flowing(ctx))
}

func timeSteer(ctx context.Context, s *client.Session) (float64, error) {
	began := time.Now()
	r, err := s.Steer(ctx, measure.Text)
	took := time.Since(began)
	if err == nil && (r.Seq == 0 || r.Mode != event.Steer) {
		err = fmt.Errorf("a steer got the receipt %+v", r)
	}
	return measure.Micros(took), err
}

// timeStop runs until the turn has ended, and then starts another.
func timeStop(ctx context.Context, s *client.Session) (float64, error) {
	began := time.Now()
	report, err := s.Interrupt(ctx, event.Stop{})
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	if report.Outcome != event.Interrupted {
		return 0, fmt.Errorf("a stop found no turn to end in session %s", s.ID())
	}
	_, err = s.Followup(ctx, measure.Text)
	return measure.Micros(took), err
}
