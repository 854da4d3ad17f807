package termtext

import (
	"bytes"
	"io"
)

// Inert returns a writer that keeps a CI service from taking a name for one of
// its commands: GitHub obeys a line that starts with "::" or holds "##[", and
// Azure one that holds "##vso[". It spells the last character of each as JSON
// would, so JSON keeps its meaning.
func Inert(w io.Writer) io.Writer { return &inertWriter{w: w} }

const azure = "##vso"

type inertWriter struct {
	w io.Writer
	// colons is how many the line starts with after its spaces, or -1 once something else has come.
	colons int
	// recent are the last bytes written.
	recent [len(azure)]byte
}

func (i *inertWriter) Write(p []byte) (int, error) {
	done := 0
	for at, c := range p {
		escape := ""
		switch {
		case c == '\n':
			i.colons = 0
		case c == ':' && i.colons == 1:
			i.colons, escape = -1, `\u003a`
		case c == ':' && i.colons == 0:
			i.colons = 1
		case c == '[' && i.opensCommand(p[:at]):
			i.colons, escape = -1, `\u005b`
		case c != ' ' && c < 0x80 || i.colons > 0: // some spaces lie beyond ASCII
			i.colons = -1
		}
		if escape != "" {
			if _, err := io.WriteString(i.w, string(p[done:at])+escape); err != nil {
				return done, err
			}
			done = at + 1
		}
	}
	i.recent = i.lastOf(p)
	n, err := i.w.Write(p[done:])
	return done + n, err
}

// lastOf returns the last bytes written, once p has been too.
func (i *inertWriter) lastOf(p []byte) (last [len(azure)]byte) {
	p = p[max(0, len(p)-len(last)):]
	copy(last[copy(last[:], i.recent[len(p):]):], p)
	return last
}

func (i *inertWriter) opensCommand(p []byte) bool {
	last := i.lastOf(p)
	return bytes.HasSuffix(last[:], []byte("##")) || string(last[:]) == azure
}
