package event

var fileBodies = []Body{
	&FileSaved{}, &FileKnown{},
}

// FileChange is what a call did to one file, for a person to read.
type FileChange struct {
	// Path is as the tool names it to the model.
	Path   string     `json:"path"`
	Change ChangeKind `json:"change"`
	// Diff is in the unified format. A long one is cut, and says so.
	Diff string `json:"diff,omitempty"`
}

// ChangeKind tells a new file from one that was there before.
type ChangeKind string

// The kinds of change.
const (
	FileCreated  ChangeKind = "created"
	FileModified ChangeKind = "modified"
)

// FileSaved says that a call is about to change a file, and that the file's content
// before and after is stored. It is on disk before the file changes, so the change may
// never have been made.
type FileSaved struct {
	Call string `json:"call"`
	Turn int    `json:"turn"`
	// Path is absolute, and free of links. Name is the path as a person is shown it.
	Path string `json:"path"`
	Name string `json:"name,omitempty"`
	// Before and After are the SHA-256 of each content, in hex. Before is empty for a
	// file that did not exist.
	Before string `json:"before,omitempty"`
	After  string `json:"after"`
	// Mode holds the permission bits that the file had.
	Mode uint32 `json:"mode,omitempty"`
}

// Type implements [Body].
func (*FileSaved) Type() string { return "file.saved" }

// FileKnown says how much of a file's content the model has been shown, or has written.
type FileKnown struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
	// Whole says that the model knows all of the content. Otherwise it knows Ranges.
	Whole  bool        `json:"whole,omitempty"`
	Ranges []ByteRange `json:"ranges,omitempty"`
	// Turn and Step are those of the read. The model has its result from the next
	// step on. They are 0 for content that the model wrote itself.
	Turn int `json:"turn,omitempty"`
	Step int `json:"step,omitempty"`
}

// Type implements [Body].
func (*FileKnown) Type() string { return "file.known" }

// ByteRange is the bytes of a file from From up to, but without, To.
type ByteRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}
