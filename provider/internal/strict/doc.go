// Package strict holds only tests. They run the runtime and the providers against
// loopback servers that refuse what each vendor is documented to refuse.
package strict
