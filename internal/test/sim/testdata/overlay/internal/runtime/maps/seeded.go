// The simulator adds this file to Go's maps. See overlay_test.go.

package maps

import (
	"internal/abi"
	"unsafe"
)

// StartOfRange says where a range over a map begins. Reading it uses up no random number, so
// a cache that only a process's first seed fills does not change that seed's course.
var StartOfRange uint64

// hasherOf gives one hash to all keys that may hold an address, since addresses differ from run
// to run. The order of such keys then follows from the order in which they were added.
func hasherOf(typ *abi.MapType) func(unsafe.Pointer, uintptr) uintptr {
	if typ.Key.Pointers() && typ.Key.Kind() != abi.String {
		return sameHash
	}
	return typ.Hasher
}

func sameHash(unsafe.Pointer, uintptr) uintptr { return 0 }
