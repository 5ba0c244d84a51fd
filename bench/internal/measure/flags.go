package measure

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Flags lets the command line set the plan.
func (plan *Plan) Flags(flags *flag.FlagSet, duration time.Duration) {
	Choice(flags, &plan.Measures, "measures", Names())
	flags.IntVar(&plan.Rounds, "rounds", 3, "how often to take each measure")
	flags.DurationVar(&plan.Duration, "duration", duration, "how long to time one measure of one system")
}

// Check refuses a plan that would time nothing.
func (plan Plan) Check() error {
	if plan.Rounds < 1 || plan.Duration <= 0 {
		return errors.New("-rounds and -duration must be above 0")
	}
	return nil
}

// Choice adds a flag that picks some of all, which is its default.
func Choice(flags *flag.FlagSet, chosen *[]string, name string, all []string) {
	*chosen = all
	flags.Func(name, "a comma-separated `list` (default "+strings.Join(all, ",")+")", func(list string) error {
		*chosen = nil
		for word := range strings.SplitSeq(strings.ToLower(list), ",") {
			if word = strings.TrimSpace(word); !slices.Contains(all, word) {
				return fmt.Errorf("%q is not one of %s", word, strings.Join(all, ", "))
			}
			if !slices.Contains(*chosen, word) {
				*chosen = append(*chosen, word)
			}
		}
		return nil
	})
}
