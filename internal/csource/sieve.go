package csource

import (
	"bytes"
	"iter"
)

// stretches yields the starts and ends of the parts of text that may use a
// picked name, so that most functions of most files need not be scanned.
//
// Text is cut only at a seam: a line that is just "}" or "};", with an empty
// one after it. As C is written, that ends a definition at the top level. Each
// cut is certain to lie outside comments and strings, so no use is lost or gained.
func (q Query) stretches(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		at := q.next(text, 0)
		if at < 0 {
			return
		}
		if q.Contains == "" || bytes.Contains(text, []byte(`R"`)) { // a raw string may span lines
			yield(0, len(text))
			return
		}
		for done := 0; at >= 0; at = q.next(text, done) {
			start, end := seamBefore(text, done, at), seamAfter(text, at)
			if mayEndInComment(text[done:start]) {
				start = done
			}
			if mayEndInComment(text[start:end]) {
				end = len(text)
			}
			if done = end; !yield(start, end) {
				return
			}
		}
	}
}

// next returns the first offset from here on at which a picked name may have its text, or -1.
func (q Query) next(text []byte, from int) int {
	for {
		i := bytes.Index(text[from:], []byte(q.Contains))
		if i < 0 {
			return -1
		}
		start, end := from+i, from+i+len(q.Contains)
		if !q.Whole || start == end || (start == 0 || !isWord[text[start-1]]) && (end == len(text) || !isWord[text[end]]) {
			return start
		}
		from = end
	}
}

// mayEndInComment takes text that starts outside comments. If it ends in one,
// no "*/" can follow its last "/*".
func mayEndInComment(text []byte) bool {
	last := bytes.LastIndex(text, []byte("/*"))
	return last >= 0 && !bytes.Contains(text[last+2:], []byte("*/"))
}

// seamEnd returns the end of the seam whose brace is at i, or 0 if it is none.
func seamEnd(text []byte, i int) int {
	if i == 0 || text[i-1] != '\n' {
		return 0
	}
	rest := bytes.TrimPrefix(text[i+1:], []byte(";"))
	for range 2 {
		var ended bool
		if rest, ended = bytes.CutPrefix(bytes.TrimPrefix(rest, []byte("\r")), []byte("\n")); !ended {
			return 0
		}
	}
	return len(text) - len(rest)
}

// seamBefore returns the end of the last seam between two offsets, or else the first offset.
func seamBefore(text []byte, from, to int) int {
	for i := to; ; {
		if i = from + bytes.LastIndexByte(text[from:i], '}'); i < from {
			return from
		} else if end := seamEnd(text[:to], i); end > 0 {
			return end
		}
	}
}

// seamAfter returns the end of the first seam after an offset, or else of the text.
func seamAfter(text []byte, i int) int {
	for ; ; i++ {
		n := bytes.IndexByte(text[i:], '}')
		if n < 0 {
			return len(text)
		}
		if i += n; seamEnd(text, i) > 0 {
			return seamEnd(text, i)
		}
	}
}
