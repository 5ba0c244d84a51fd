package main

import (
	"fmt"

	"github.com/steerway/steerway/internal/version"
)

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c versionCommand) Run() error {
	if c.JSON {
		return printJSON(struct {
			Version string `json:"version"`
			Format  int    `json:"format"`
		}{version.String(), version.Format})
	}
	_, err := fmt.Printf("steerway %s (format %d)\n", version.String(), version.Format)
	return err
}

// versionFlag is --version.
type versionFlag bool

// BeforeReset runs before kong finds that there is no command.
func (versionFlag) BeforeReset() error {
	exit(versionCommand{}.Run())
	return nil
}
