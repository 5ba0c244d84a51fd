// Package search has the parts of [store.Catalog.Find] that do not depend on the
// database.
package search

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/steerway/steerway/store"
)

// SortUpTo is the largest selection that a recent-first page sorts whole. For a
// larger one it walks all root sessions from the latest, and soon has enough.
const SortUpTo = 1000

// Of returns the search for the page that q asks for.
func Of(q store.Query) store.Search {
	return store.Search{Status: q.Status, Prefix: q.Prefix, Recent: q.Recent, After: store.Position{ID: q.After}, Limit: q.Limit}
}

// IsNarrowed reports whether an index can select fewer than all root sessions for q.
func IsNarrowed(q store.Search) bool { return q.Status != "" || q.Prefix != "" || q.Attention }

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
