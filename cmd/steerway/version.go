package main

import (
	"fmt"
	"runtime/debug"
	"strings"
)

const (
	// sourceVersion is that of a build which knows no other. scripts/release
	// reads it too.
	sourceVersion = "0.1.0"
	// formatVersion is that of what is stored: the number of the stores' latest
	// migration.
	formatVersion = 1
)

// releaseVersion is set by scripts/release.
var releaseVersion string

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c versionCommand) Run() error {
	if c.JSON {
		return printJSON(struct {
			Version string `json:"version"`
			Format  int    `json:"format"`
		}{version(), formatVersion})
	}
	_, err := fmt.Printf("steerway %s (format %d)\n", version(), formatVersion)
	return err
}

// versionFlag is --version.
type versionFlag bool

// BeforeReset runs before kong finds that there is no command.
func (versionFlag) BeforeReset() error {
	exit(versionCommand{}.Run())
	return nil
}

func version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if build, known := debug.ReadBuildInfo(); known {
		if number, has := strings.CutPrefix(build.Main.Version, "v"); has {
			return number
		}
	}
	return sourceVersion
}
