package termtext

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestInert(t *testing.T) {
	const text, want = "::error::a\n \u00a0::b\nc::d x[1] ##[group] ##vso[task]\n: :", `:\u003aerror::a` + "\n \u00a0:\\u003ab\n" + `c::d x[1] ##\u005bgroup] ##vso\u005btask]` + "\n: :"
	for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var got strings.Builder
		if _, err := io.Copy(Inert(&got), r); err != nil || got.String() != want {
			t.Errorf("got %q, %v", &got, err)
		}
	}
}
