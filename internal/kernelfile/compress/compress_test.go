package compress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// sample mixes text, noise, runs and the opcodes that xz's filters look for.
func sample(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	opcodes := []byte{0xe8, 0xe9, 0, 0xff, 0xeb, 0x48, 1, 0xf0, 0xf8, 0x94, 0x90, 0xef, 0x17, 0x31, 0x97, 0x80, 0xe7}
	var b []byte
	for len(b) < size {
		switch n := random.IntN(200); random.IntN(6) {
		case 0:
			b = append(b, "struct task_struct {"...)
		case 1:
			b = append(b, bytes.Repeat([]byte{byte(n), 0, 7}[:1+n%3], n)...)
		case 2:
			from := random.IntN(len(b) + 1)
			b = append(b, b[from:min(from+n, len(b))]...)
		case 3:
			b = binary.LittleEndian.AppendUint64(b, random.Uint64())
		default:
			for range n {
				b = append(b, opcodes[random.IntN(len(opcodes))])
			}
		}
	}
	return b[:size]
}

func pack(t testing.TB, command string, plain []byte) []byte {
	t.Helper()
	words := strings.Fields(command)
	cmd := exec.Command(testenv.Tool(t, words[0]), append(words[1:], "-c")...)
	cmd.Stdin = bytes.NewReader(plain)
	packed, err := cmd.Output()
	if err != nil {
		t.Skipf("%s: %v", command, err) // an older tool lacks some filters
	}
	return packed
}

func checkEveryWay(t *testing.T, packed, plain []byte) {
	t.Helper()
	check := func(way string, got []byte, err error) {
		t.Helper()
		if err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%s gives %d bytes and %v, want the %d that were packed", way, len(got), err, len(plain))
		}
	}
	got, err := Bytes(packed, int64(len(plain)))
	check("Bytes", got, err)
	got, err = Into(bytes.Repeat([]byte{0xaa}, 100), packed, 1<<30)
	check("Into", got, err)
	r, err := NewReader(iotest.HalfReader(bytes.NewReader(packed)))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	got, err = io.ReadAll(r)
	check("NewReader", got, err)
}

var tools = map[string]Format{
	"gzip": Gzip, "xz": Xz, "zstd": Zstd, "zstd --long=27": Zstd, "lz4": Lz4, "lz4 -l": Lz4, "bzip2": Bzip2,
}

func TestFormats(t *testing.T) {
	plain := sample(200_000)
	for command, format := range tools {
		t.Run(command, func(t *testing.T) {
			packed := pack(t, command, plain)
			if got := Detect(packed); got != format {
				t.Errorf("Detect = %v, want %v", got, format)
			}
			checkEveryWay(t, packed, plain)
			checkEveryWay(t, slices.Concat(packed, packed), slices.Concat(plain, plain))

			// A kernel's build appends the unpacked size, and a zImage goes on with code.
			trailer := append(binary.LittleEndian.AppendUint32(nil, uint32(len(plain))), "more code"...)
			if got, err := First(slices.Concat(packed, trailer), 1<<20); err != nil || !bytes.Equal(got, plain) {
				t.Errorf("First gives %d bytes and %v", len(got), err)
			}
			if _, err := Bytes(packed, int64(len(plain))-1); !errors.Is(err, ErrTooLarge) {
				t.Errorf("over the limit: %v", err)
			}
			for _, size := range []int{HeadSize, len(packed) / 2, len(packed) - 1} {
				if _, err := Bytes(packed[:size], 1<<20); err == nil || !strings.Contains(err.Error(), "cut short") {
					t.Errorf("cut to %d bytes: %v", size, err)
				}
			}
			if packed[len(packed)/2] ^= 0x10; command != "lz4 -l" { // which has no checksum
				if _, err := Bytes(packed, 1<<20); err == nil || !strings.Contains(err.Error(), "damaged") {
					t.Errorf("with a bit flipped: %v", err)
				}
			}
		})
	}
}

func TestPlainDataPassesThrough(t *testing.T) {
	for _, plain := range []string{"", "x", "BZh is how this text starts"} {
		checkEveryWay(t, []byte(plain), []byte(plain))
	}
}

func TestXZOptions(t *testing.T) {
	plain := sample(150_001)
	for _, options := range []string{
		"-0", "-9e", "--check=none", "--check=crc32", "--check=sha256", "--block-size=9999", "-T2 --block-size=50000",
		"--lzma2=lc=0,lp=4,pb=0", "--lzma2=lc=4,pb=4", "--lzma2=dict=4KiB", "--x86 --lzma2", "--x86=start=1234 --lzma2",
		"--x86 --lzma2 --block-size=7777", "--powerpc --lzma2", "--arm --lzma2", "--armthumb --lzma2", "--arm64 --lzma2", "--riscv --lzma2",
	} {
		t.Run(options, func(t *testing.T) { checkEveryWay(t, pack(t, "xz "+options, plain), plain) })
	}
	t.Run("empty", func(t *testing.T) { checkEveryWay(t, pack(t, "xz", nil), nil) })
	t.Run("padded", func(t *testing.T) { checkEveryWay(t, append(pack(t, "xz", plain), 0, 0, 0, 0), plain) })
}

// The files are sample(6000), packed by xz 5.8 with --arm64 and --riscv, which older versions lack.
func TestXZNewFilters(t *testing.T) {
	for _, name := range []string{"arm64.xz", "riscv.xz"} {
		packed, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		checkEveryWay(t, packed, sample(6000))
	}
}

func TestXZStreamOutgrowsItsWindow(t *testing.T) {
	noise := make([]byte, 300_000) // is stored, not packed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	plain := slices.Concat(sample(2<<20+3), noise, sample(3<<20))
	for _, options := range []string{"--lzma2=preset=0,dict=64KiB,lp=2,lc=2", "-0 --block-size=1500001", "--x86 --lzma2=preset=0 --block-size=1500001"} {
		checkEveryWay(t, pack(t, "xz "+options, plain), plain)
	}
}

func TestXZNoticesEveryFlippedBit(t *testing.T) {
	packed := pack(t, "xz", sample(600))
	for i := 8 * len(xzMagic); i < 8*len(packed); i++ {
		damaged := slices.Clone(packed)
		damaged[i/8] ^= 1 << (i % 8)
		if _, err := Bytes(damaged, 1<<22); err == nil {
			t.Errorf("bit %d of %d bytes went unnoticed", i, len(packed))
		}
	}
}

func TestHugeWindowsAreRefused(t *testing.T) {
	for _, command := range []string{"xz --lzma2=preset=0,dict=512MiB", "zstd --long=30"} {
		t.Run(command, func(t *testing.T) {
			if _, err := Bytes(pack(t, command, sample(300_000)), 1<<20); !errors.Is(err, errWindow) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func FuzzXZ(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.xz")
	for _, path := range paths {
		packed, _ := os.ReadFile(path)
		f.Add(packed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		whole, err := Bytes(packed, 4<<20)
		if err == nil && Detect(packed) == Xz {
			checkEveryWay(t, packed, whole)
		}
	})
}

func BenchmarkXZ(b *testing.B) {
	plain := sample(4 << 20)
	packed := pack(b, "xz -1", plain)
	b.SetBytes(int64(len(plain)))
	b.ReportAllocs()
	var buf []byte
	for b.Loop() {
		var err error
		if buf, err = Into(buf, packed, 1<<30); err != nil {
			b.Fatal(err)
		}
	}
}
