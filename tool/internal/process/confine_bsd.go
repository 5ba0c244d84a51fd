//go:build unix && !linux

package process

import (
	"fmt"
	"slices"
	"syscall"
)

const sandboxExec method = "/usr/bin/sandbox-exec"

var methods = []method{sandboxExec}

// baseProfile allows all but a look into processes outside the sandbox.
const baseProfile = `(version 1)
(allow default)
(deny process-info-pidinfo process-info-pidfdinfo)
(allow process-info-pidinfo process-info-pidfdinfo (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
`

func (method) attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func (method) exposure(string, []string) string { return "" }

// confine puts sandbox-exec in front of the program. Paths go in as parameters,
// so that none can be read as a part of the profile.
func (p *plan) confine(*confinement) error {
	if p.Method == unconfinedMethod {
		return nil
	}
	targets, steps, err := p.routes()
	if err != nil {
		return err
	}
	args, profile := []string{string(sandboxExec)}, baseProfile
	deny := func(operations, filter string, paths []string) {
		for _, path := range paths {
			name := fmt.Sprint("PATH", len(args))
			args = append(args, "-D", name+"="+path)
			profile += fmt.Sprintf("(deny %s (%s (param %q)))\n", operations, filter, name)
		}
	}
	deny("file-read* file-write*", "subpath", targets)
	// Renaming a folder above a protected path would move it out of the rule.
	deny("file-write-unlink", "literal", steps)
	p.Path, p.Args = args[0], slices.Concat(args, []string{"-p", profile, p.Path}, p.Args[1:])
	return nil
}
