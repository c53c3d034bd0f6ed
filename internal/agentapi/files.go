package agentapi

import "time"

// The file calls. In each, a path is written ENDPOINT/path.
const (
	FileReadPath   = Prefix + "files/read"
	FileListPath   = Prefix + "files/list"
	FileStatPath   = Prefix + "files/stat"
	FileGlobPath   = Prefix + "files/glob"
	FileWritePath  = Prefix + "files/write" // takes a [FileWrite] as its query, and the content as its body
	LocalWritePath = Prefix + "files/judge"
)

const (
	// MaxReplyBytes is the most content, and about the most entries, that one reply has.
	MaxReplyBytes = 512 << 10

	// MaxWriteBytes is the most that one write has.
	MaxWriteBytes = 100 << 20
)

// A Receipt is part of the reply to every call that a backend carried out.
type Receipt struct {
	AuditID string `json:"audit_id,omitempty"`

	// Note is what the agent's owner has left for it. It is delivered once.
	Note string `json:"note,omitempty"`
}

// A FileRead asks for a file's content. A Length of zero means all that fits.
type FileRead struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset,omitempty"`
	Length int64  `json:"length,omitempty"`
}

// FileContent answers a [FileRead].
type FileContent struct {
	Receipt
	Content  []byte    `json:"content"`
	Size     int64     `json:"size"` // of the whole file
	Modified time.Time `json:"modified"`

	// Truncated means that the reply's limit left out some of what was asked for.
	Truncated bool `json:"truncated"`

	// Redacted means that a configured secret is masked, byte for byte.
	Redacted bool `json:"redacted,omitempty"`

	// SHA256 is set, in hex, when Content is exactly the whole file.
	SHA256 string `json:"sha256,omitempty"`
}

// A FileList asks what is in a folder. A Depth of zero means one level.
type FileList struct {
	Path  string `json:"path"`
	Depth int    `json:"depth,omitempty"`
	After string `json:"after,omitempty"` // the Next of the page before
}

// A FileGlob asks for what matches a pattern: * ? and [a-z] within a name, ** across names.
type FileGlob struct {
	Pattern string `json:"pattern"`
	After   string `json:"after,omitempty"` // the Next of the page before
}

// FileEntries answer a [FileList] or a [FileGlob]: by name, each folder before what is in it.
type FileEntries struct {
	Receipt
	Entries   []FileEntry `json:"entries"`
	Truncated bool        `json:"truncated"`
	Next      string      `json:"next,omitempty"` // set when Truncated is
}

// A FileType is what a path leads to.
type FileType string

// Links and special files are listed, but cannot be opened.
const (
	TypeFile    FileType = "file"
	TypeFolder  FileType = "folder"
	TypeLink    FileType = "link"
	TypeSpecial FileType = "special"
)

// A FileEntry describes a file or folder.
type FileEntry struct {
	Path     string    `json:"path"`
	Type     FileType  `json:"type"`
	Size     int64     `json:"size"`
	Mode     string    `json:"mode"` // in octal
	Modified time.Time `json:"modified"`
}

// A FileStat asks for one [FileEntry].
type FileStat struct {
	Path string `json:"path"`
}

// FileInfo answers a [FileStat].
type FileInfo struct {
	Receipt
	FileEntry
}

// A WriteMode says what becomes of a file that is already there.
type WriteMode string

// The default is Replace.
const (
	Replace WriteMode = "replace"
	Append  WriteMode = "append"
	Create  WriteMode = "create" // fails if the file exists
)

// A FileWrite writes a file, and makes the folders that lead to it.
type FileWrite struct {
	Path string    `json:"path"`
	Mode WriteMode `json:"mode,omitempty"`

	// IfSHA256, if set, makes the write fail unless the file has this content.
	IfSHA256 string `json:"if_sha256,omitempty"`
}

// FileWritten answers a [FileWrite].
type FileWritten struct {
	Receipt
	Size    int64 `json:"size"` // of the whole file
	Created bool  `json:"created"`
}

// A LocalWrite asks whether the agent's own tool may write a file on the agent's
// machine. It is judged, held and recorded, but not carried out.
type LocalWrite struct {
	Path   string `json:"path"` // absolute, with links resolved
	Tool   string `json:"tool"`
	Change string `json:"change"` // a diff or the new content, for the approver
}

// Judged says that a [LocalWrite] is not refused. Its Endpoint is empty if the
// path is below no root, so that no rule had a say.
type Judged struct {
	Receipt
	Endpoint string `json:"endpoint"`
}
