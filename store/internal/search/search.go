// Package search has the parts of a store's searches that do not depend on the database.
package search

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/steerway/steerway/store"
)

// Of returns the search for the page that q asks for.
func Of(q store.Query) store.Search {
	return store.Search{Status: q.Status, Prefix: q.Prefix, Recent: q.Recent, After: store.Position{ID: q.After}, Limit: q.Limit}
}

// ShouldWalk chooses between the two ways to a recent-first page: to walk all root
// sessions from the latest, or to sort those that q's indexed fields select. The first
// is slow for a selection that is all old, and the second for a large one. So it asks
// of ever larger n whether the selection has more than n sessions, and whether the
// latest n fill the page. That costs a few times what the cheaper way does.
func ShouldWalk(q store.Search, selectsMore, latestFill func(n int) (bool, error)) (bool, error) {
	if q.Status == "" && q.Prefix == "" && !q.Attention {
		return true, nil
	}
	for n := 1000; ; n *= 4 {
		if more, err := selectsMore(n); err != nil || !more {
			return false, err
		}
		if filled, err := latestFill(n); err != nil || filled {
			return filled, err
		}
	}
}

// Due returns a page of at most limit due sessions, in which tenants take turns. read
// returns such a page from only the first sessions of each tenant. Due asks for ever more
// of each until the page is full, so that many tenants' backlogs are not all read.
func Due(limit int, read func(each int) ([]store.Head, error)) ([]store.Head, error) {
	if limit == 0 {
		return read(math.MaxInt32)
	}
	for each := 16; ; each *= 8 {
		heads, err := read(min(each, limit))
		if err != nil || len(heads) == limit || len(heads) < each {
			return heads, err
		}
	}
}

// Text returns s as every database can keep it in a column of text.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Patterns turns each word into a pattern that matches it in any letter case. anyOf
// writes the pattern for one character, given all its cases. The databases' own
// case folding covers only ASCII, or depends on their locale.
func Patterns(words []string, anyOf func(cases []rune) string) ([]string, error) {
	var patterns []string
	size := 0
	for _, word := range words {
		if size += len(word); size > store.MaxSearchBytes {
			return nil, fmt.Errorf("the words to search for have more than %d bytes; use fewer", store.MaxSearchBytes)
		}
		var pattern strings.Builder
		for _, first := range Text(word) {
			cases := []rune{first}
			for r := unicode.SimpleFold(first); r != first; r = unicode.SimpleFold(r) {
				cases = append(cases, r)
			}
			pattern.WriteString(anyOf(cases))
		}
		if pattern.Len() > 0 {
			patterns = append(patterns, pattern.String())
		}
	}
	return patterns, nil
}
