package config

import (
	"os"
	"path/filepath"
)

// UserPaths returns the places of the user's own config file: the one under
// XDG_CONFIG_HOME, then the one under the home folder. Only the first is read. A
// variable that holds a relative path is passed over, as it would lead into the workspace.
func UserPaths() (paths []string) {
	home, _ := os.UserHomeDir() // without one, there is no such place
	for _, folder := range []string{os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")} {
		if filepath.IsAbs(folder) {
			paths = append(paths, filepath.Join(folder, "steerway", "config.yaml"))
		}
	}
	return paths
}

// UserFile returns the path of the user's own config file, or "" if they have none.
func UserFile() string {
	paths := UserPaths()
	if len(paths) == 0 {
		return ""
	}
	if _, err := os.Lstat(paths[0]); err != nil {
		return ""
	}
	return paths[0]
}
