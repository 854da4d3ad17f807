package store

import (
	"bytes"
	"testing"
)

// FuzzFile reads any bytes as a file, and as the keys and bodies of a block with right checksums.
func FuzzFile(f *testing.F) {
	f.Add([]byte("\x02\x00ab\x00\x01c\x00\x01\x00\x01\x00\x01\x02"), []byte("xyz"))
	f.Fuzz(func(t *testing.T, keys, bodies []byte) {
		_, _ = Open(bytes.NewReader(keys), "test", int64(len(keys)), func(*Decoder, uint32) {})
		data := assemble(nil, []*outBlock{{frames: [2]outFrame{pack(keys), pack(bodies)}}})
		file, err := Open(bytes.NewReader(data), "test", int64(len(data)), func(*Decoder, uint32) {})
		if err != nil {
			t.Fatal(err)
		}
		b, all := &file.Blocks[0], ""
		table, _ := b.Keys()
		for i := range table {
			body, err := b.Body(i)
			if all += body; err != nil || !b.Contains(b.Name(i)) || !bytes.HasPrefix(bodies, []byte(all)) {
				t.Fatalf("record %d has %q, %v", i, body, err)
			}
		}
	})
}
