// Package version names this build of Steerway, to a person and to a peer.
package version

import (
	"runtime/debug"
	"strings"
)

const (
	// source is the version of a build which knows no other. scripts/release reads
	// it too.
	source = "0.2.0"
	// Format is the version of what is stored: the number of the stores' latest
	// migration.
	Format = 2

	module = "github.com/steerway/steerway"
)

// release is set by scripts/release.
var release string

// String is Steerway's version, also in a program that imports it.
func String() string {
	if release != "" {
		return release
	}
	if build, known := debug.ReadBuildInfo(); known {
		for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
			if number, has := strings.CutPrefix(m.Version, "v"); has && m.Path == module && m.Replace == nil {
				return number
			}
		}
	}
	return source
}
