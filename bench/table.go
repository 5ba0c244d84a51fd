package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/steerway/steerway/bench/internal/measure"
)

// find returns a result, or one whose Value is 0 if it was not measured.
func find(results []measure.Result, name, store, system string) measure.Result {
	for _, r := range results {
		if r.Measure == name && r.Store == store && r.System == system {
			return r
		}
	}
	return measure.Result{}
}

func writeTable(out io.Writer, stores []string, results []measure.Result) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "store\tmeasure\tunit\tsteerway\tdbos\tfloor\tvs dbos\ttarget\tmet\tvs floor")
	for _, store := range stores {
		for _, suffix := range []string{"", noInbox} {
			for _, m := range measure.All {
				ours, floor := find(results, m.Name, store, steerwayName), find(results, m.Name, store, floorName)
				dbos := find(results, m.Name+suffix, store, dbosName)
				if dbos.Value == 0 && (suffix != "" || ours.Value+floor.Value == 0) {
					continue
				}
				target, met := "-", "-"
				if suffix == "" {
					target = fmt.Sprintf("%g×", m.Targets[store])
					if ours.Value > 0 && dbos.Value > 0 {
						met = yesNo(m.Speedup(ours.Value, dbos.Value) >= m.Targets[store])
					}
				}
				fmt.Fprintln(w, strings.Join([]string{
					store, m.Name + suffix, m.Unit(), cell(ours), cell(dbos), cell(floor),
					ratio(m, ours, dbos), target, met, ratio(m, ours, floor),
				}, "\t"))
			}
		}
	}
	fmt.Fprintln(w, "\nMedians, ± half the range of the rounds. A ratio is Steerway's speed over the other's: above 1, Steerway is faster.")
	fmt.Fprintln(w, "In a _no_inbox row only DBOS goes without its inbox.")
	return w.Flush()
}

func cell(r measure.Result) string {
	if r.Value == 0 {
		return "-"
	}
	return fmt.Sprintf("%s ±%.0f%%", number(r.Value), 50*r.Spread)
}

func ratio(m measure.Measure, ours, other measure.Result) string {
	if ours.Value == 0 || other.Value == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f×", m.Speedup(ours.Value, other.Value))
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "NO"
}

// number keeps three digits of a small value, and groups those of a large one.
func number(value float64) string {
	if value < 999.5 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
