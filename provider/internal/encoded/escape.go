package encoded

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

const longestEscape = len(`\u0000`)

type text interface{ ~string | ~[]byte }

// escapes has what stands in a JSON string for each byte that cannot stand for itself.
var escapes = func() (all [256]string) {
	for c := range ' ' {
		all[c] = fmt.Sprintf(`\u%04x`, c)
	}
	all['"'], all['\\'], all['\n'], all['\r'], all['\t'], all['\b'], all['\f'] = `\"`, `\\`, `\n`, `\r`, `\t`, `\b`, `\f`
	return all
}()

func escapedLen[T text](s T) int {
	n := len(s)
	for i := range len(s) {
		n += max(len(escapes[s[i]])-1, 0)
	}
	return n
}

// appendEscaped adds s as it stands between the quotes of a JSON string. Every request
// passes its whole history through here, so it looks at eight bytes at a time.
func appendEscaped[T text](to []byte, s T) []byte {
	n, i := len(to), 0
	to = slices.Grow(to, longestEscape*len(s))
	to = to[:cap(to)]
	for i+8 <= len(s) {
		b := s[i : i+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		binary.LittleEndian.PutUint64(to[n:n+8], word)
		found := needEscapes(word)
		if found == 0 {
			n, i = n+8, i+8
			continue
		}
		plain := bits.TrailingZeros64(found) / 8
		n, i = n+plain, i+plain+1
		if escape := escapes[s[i-1]]; len(escape) == 2 {
			to[n], to[n+1] = escape[0], escape[1]
			n += 2
		} else {
			n += copy(to[n:], escape)
		}
	}
	for to = to[:n]; i < len(s); i++ {
		if escape := escapes[s[i]]; escape != "" {
			to = append(to, escape...)
		} else {
			to = append(to, s[i])
		}
	}
	return to
}

// needEscapes returns 0 if no byte of word needs an escape. Otherwise its lowest set bit is in
// the first byte that does. A subtraction from each byte sets the high bit of one that is too small.
func needEscapes(word uint64) uint64 {
	const each = 0x0101010101010101
	control, quote, backslash := word-each*' ', (word^each*'"')-each, (word^each*'\\')-each
	return (control | quote | backslash) &^ word & (each * 0x80)
}
