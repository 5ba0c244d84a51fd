package main

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/steerway/steerway/internal/cli/config"
)

// valueReaders read flags' values as people type them.
var valueReaders = []kong.Option{
	kong.NamedMapper("path", reader(parsePath)),
	kong.NamedMapper("age", reader(config.ParseAge)),
	kong.NamedMapper("memory", reader(parseMemory)),
	kong.NamedMapper("word", reader(func(text string) (string, error) { return tidy(text), nil })),
	kong.TypeMapper(reflect.TypeFor[time.Duration](), reader(parseDuration)),
	kong.TypeMapper(reflect.TypeFor[time.Time](), reader(parseTime)),
	kong.TypeMapper(reflect.TypeFor[slog.Level](), reader(parseLevel)),
}

// reader returns a mapper that parses a flag into a T, or appends it to a list of them.
func reader[T any](parse func(string) (T, error)) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		var text string
		if err := ctx.Scan.PopValueInto("its", &text); err != nil {
			return err
		}
		parsed, err := parse(text)
		value := reflect.ValueOf(parsed)
		if target.Kind() == reflect.Slice {
			value = reflect.Append(target, value)
		}
		target.Set(value)
		return err
	}
}

func tidy(text string) string { return strings.ToLower(strings.ReplaceAll(text, " ", "")) }

// parsePath refuses an empty path. An unset variable leaves one, and it would name the current folder.
func parsePath(path string) (string, error) {
	if path == "" {
		return "", errors.New(`the path is empty; write "." for the current folder`)
	}
	return kong.ExpandPath(path), nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := config.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time; give one with its unit, such as 10s or 2m", text)
	}
	return d, nil
}

// parseTime reads a date and a time with a zone, without which it could mean this machine's or the server's.
func parseTime(text string) (time.Time, error) {
	typed := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, strings.ReplaceAll(afterDate.ReplaceAllString(typed, "${1}T"), " ", "")); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date and time with a zone; give one such as 2030-01-31T09:00Z or 2030-01-31T09:00%s", text, time.Now().Format("-07:00"))
}

var afterDate = regexp.MustCompile(`^([\d-]{10}) `)

func parseLevel(text string) (level slog.Level, _ error) {
	if level.UnmarshalText([]byte(strings.Replace(tidy(text), "warning", "warn", 1))) != nil {
		return 0, fmt.Errorf("%q is not a level; use debug, info, warn or error", text)
	}
	return level, nil
}
