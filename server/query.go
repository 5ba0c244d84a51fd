package server

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
)

// param is a value in a query: a whole number if it has a max, true or false if it is
// a flag, and else a word for the runtime to judge.
type param struct {
	name, about         string
	min, max, byDefault int64
	isFlag              bool
}

// readQuery refuses a name that the route does not take: "?mode=steer" must not
// go unnoticed. An empty value is as none.
func (x *exchange) readQuery(params []param) error {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return errMalformed.Errorf("the query cannot be read (%v); percent-encode its values", err)
	}
	var names []string
	for _, p := range params {
		names = append(names, p.name)
	}
	for name, given := range values {
		if !slices.Contains(names, name) {
			return event.ErrInvalid.Errorf("%.60q is not a query parameter of this route; %s", name, choices(names))
		}
		if len(given) > 1 {
			return event.ErrInvalid.Errorf("the query has %q more than once; keep one", name)
		}
	}
	x.words, x.numbers, x.flags = map[string]string{}, map[string]int64{}, map[string]bool{}
	for _, p := range params {
		switch text := values.Get(p.name); {
		case p.isFlag:
			x.flags[p.name], err = p.flag(text)
		case p.max != 0:
			x.numbers[p.name], err = p.number(text)
		default:
			x.words[p.name] = text
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p param) flag(text string) (bool, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word != "" && word != "true" && word != "false" {
		return false, event.ErrInvalid.Errorf("%s is %.40q; use true or false", p.name, text)
	}
	return word == "true", nil
}

func (p param) number(text string) (int64, error) {
	if text == "" {
		return p.byDefault, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < p.min || n > p.max {
		return 0, event.ErrInvalid.Errorf("%s is %.40q; use a whole number from %d to %d", p.name, text, p.min, p.max)
	}
	return n, nil
}

func choices(names []string) string {
	if len(names) == 0 {
		return "it takes none"
	}
	return "use one of: " + strings.Join(names, ", ")
}
