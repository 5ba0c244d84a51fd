package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/bench/internal/measure"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// figures runs the command on SQLite, and returns its values by "measure system".
func figures(t *testing.T, args string, more ...string) map[string]float64 {
	t.Helper()
	var out bytes.Buffer
	if err := run(t.Context(), append(strings.Fields("-json -stores sqlite "+args), more...), &out, &out); err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for line := range strings.Lines(out.String()) {
		var fields map[string]any
		if err := json.Unmarshal([]byte(line), &fields); err != nil || len(fields) != 4 || fields["store"] != "sqlite" {
			t.Fatalf("%q is no figure: %v", line, err)
		}
		values[fields["measure"].(string)+" "+fields["system"].(string)] = fields["value"].(float64)
	}
	return values
}

func wantPositive(t *testing.T, values map[string]float64, system string, names ...string) {
	t.Helper()
	for _, name := range names {
		if values[name+" "+system] <= 0 {
			t.Errorf("%s of %s is missing from %v", name, system, values)
		}
	}
}

func TestEveryMeasureOfEverySystem(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	values := figures(t, "-rounds 1 -duration 5ms -chart", chart)
	for _, system := range []string{"steerway", "dbos", "floor"} {
		wantPositive(t, values, system, "accept_1", "accept_64", "step_1", "step_64", "wake", "stop")
	}
	wantPositive(t, values, "dbos", "step_1_no_inbox", "step_64_no_inbox", "wake_no_inbox")

	drawn, err := os.ReadFile(chart)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawn, &svg); err != nil || len(svg.Bars) != 3+6*3 {
		t.Errorf("the chart has %d bars and keys: %v", len(svg.Bars), err)
	}
}

func TestGrowth(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("resident memory is read from /proc")
	}
	wantPositive(t, figures(t, "-growth -scale 0.002 -phase 100ms -settle 0s"), "steerway",
		"long_200_send_ratio", "long_200_receipt_ratio", "long_200_step_ratio", "long_200_open_bytes_read",
		"idle_200_resident", "idle_200_startup_ratio", "parked_200_resident", "parked_200_startup_ratio",
		"stream_4_resident", "stream_4_steer_p99", "stream_4_stuck_stop_p99", "stream_4_large_stop_p99",
		"steer_1_median", "steer_1_worst", "timers_200_resident", "due_20_last", "outbox_1_ratio", "worker_1_ratio",
		"history_200_anthropic_cpu_ratio", "history_200_responses_cpu_ratio", "history_200_chat_cpu_ratio", "running_200_chat_process")
}

func TestSharedServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("memory and CPU are read from /proc")
	}
	binary, err := buildSteerway(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range sharedRows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			var out bytes.Buffer
			args := []string{"-shared", "-smoke", "-binary", binary, "-rows", row.name, "-stores", cmp.Or(row.only, onSQLite)}
			// The heading and the load average are two lines, and figures follow.
			if err := run(t.Context(), args, &out, &out); err != nil || strings.Count(out.String(), "\n") < 4 {
				t.Errorf("%v\n%s", err, &out)
			}
		})
	}
}

func TestASharedRowFailsWhenItsServerDies(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the load average is read from /proc")
	}
	args := strings.Fields("-shared -smoke -binary false -rows inbox -stores sqlite")
	if err := run(t.Context(), args, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "inbox on sqlite: the server died") {
		t.Error(err)
	}
}

// forgetful loses the last message of each session.
type forgetful struct{ measure.System }

func (f forgetful) Stored(ctx context.Context, session string) (measure.Tally, error) {
	tally, err := f.System.Stored(ctx, session)
	tally.Messages--
	return tally, err
}

func TestWorkThatWasNotStoredGivesNoFigure(t *testing.T) {
	agent := &measure.Agent{}
	system, err := openFloor(t.Context(), database{onSQLite, filepath.Join(t.TempDir(), "floor.db")}, agent)
	if err != nil {
		t.Fatal(err)
	}
	defer system.Close()
	peers := []*measure.Peer{{System: forgetful{system}, Agent: agent, KeepsRepeats: true}}
	for _, name := range measure.Names() {
		plan := measure.Plan{Measures: []string{name}, Rounds: 1, Duration: time.Millisecond, Progress: io.Discard}
		if _, err := plan.Run(t.Context(), peers); err == nil || !strings.Contains(err.Error(), "was timed") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheTableJudgesTimesAndRates(t *testing.T) {
	var results []measure.Result
	for _, name := range []string{"accept_1", "accept_64"} {
		for system, value := range map[string]float64{"steerway": 1000, "dbos": 2000, "floor": 500} {
			results = append(results, measure.Result{Measure: name, Store: "sqlite", System: system, Value: value})
		}
	}
	var out bytes.Buffer
	if err := writeTable(&out, []string{"sqlite"}, results); err != nil {
		t.Fatal(err)
	}
	table := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"2.00× 1.5× yes 0.50×", "0.50× 7× NO 2.00×"} {
		if !strings.Contains(table, want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
}
