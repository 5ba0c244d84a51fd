package process

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	namespaces method = "namespaces"
	landlocked method = "Landlock"
)

// Landlock comes second because it can only allow, not deny: a folder that holds
// a protected path cannot take new files.
var methods = []method{namespaces, landlocked}

// attributes are those of the supervisor. Root gets no user namespace, in which it
// could neither bind a low port nor act as other users.
func (m method) attributes() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if m != namespaces {
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
	return attr
}

// confine restricts what the children of this thread can do.
func (p *plan) confine(confined *confinement) error {
	if p.Method == unconfinedMethod {
		return nil
	}
	targets, steps, err := p.routes()
	if err != nil {
		return err
	}
	if p.Method == namespaces {
		err = hide(targets, steps, confined)
	} else {
		err = p.landlock(targets)
	}
	if err != nil {
		return err
	}
	// The supervisor keeps its capabilities, so the program must not trace it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	return dropCapabilities()
}

// dropCapabilities keeps the program from undoing its mounts or reading around
// them. It also closes /proc/PID/environ, mem and root of unconfined processes:
// Linux opens those only to a process of the same user namespace that has every
// capability of their owner.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	// This empties the ambient set too, which is all that a user's program would get.
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	if err := unix.Capset(&header, &sets[0]); err != nil || os.Geteuid() != 0 {
		return err
	}
	for _, capability := range []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_DAC_READ_SEARCH, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_PERFMON, unix.CAP_BPF,
	} {
		// An older kernel does not know the last two.
		if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0); held != 1 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	return nil
}
