package main

import "github.com/steerway/steerway/internal/cli/host"

type backupCommand struct {
	File string `arg:"" type:"path" help:"The file to make. It must not exist."`
	commonFlags
}

func (c backupCommand) Run(sig signals) error {
	folder, err := host.FolderAt(c.Data)
	if err != nil {
		return err
	}
	return folder.Backup(sig.first, c.File)
}
