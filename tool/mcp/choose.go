package mcp

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// matches reports whether a tool's name fits a pattern of Include or Exclude.
func matches(pattern, name string) bool {
	// A slash is an ordinary character in a name, which "*" must match too.
	plain := func(text string) string {
		return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "/", "\x00")
	}
	matched, _ := path.Match(plain(pattern), plain(name)) // Connect has checked the pattern
	return matched
}

func (o Options) chooses(name string) bool {
	fits := func(pattern string) bool { return matches(pattern, name) }
	return (o.Include == nil || slices.ContainsFunc(o.Include, fits)) && !slices.ContainsFunc(o.Exclude, fits)
}

func unmatched(patterns, names []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) })
	})
}

// checkNames refuses a rule or an excluded name that fits no tool, since a misspelling
// there would leave a tool less guarded than was meant.
func (o Options) checkNames(listed listing) error {
	if len(listed) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(listed))
	for _, name := range slices.Sorted(maps.Keys(o.Tools)) {
		if name != otherwise && !slices.Contains(names, name) {
			return fmt.Errorf("there is a rule for %q, but no such tool: its tools are %s", name, quoteNames(names))
		}
	}
	for _, name := range unmatched(o.Exclude, names) {
		if !strings.Contains(name, "*") {
			return fmt.Errorf("exclude names %q, but there is no such tool: its tools are %s. For a tool that may come later, write %q",
				name, quoteNames(names), name+"*")
		}
	}
	return nil
}

func quoteNames(names []string) string { return clip(fmt.Sprintf("%.128q", names), maxRemark) }
