package btfscan_test

import (
	"fmt"
	"log"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/depcheck/depcheck/btfscan"
)

func ExampleReadBTF() {
	// Raw BTF is what /sys/kernel/btf/vmlinux holds. This copy is compressed.
	packed, err := os.ReadFile("../testdata/btf/6.1.0-50-amd64/vmlinux.zst")
	if err != nil {
		log.Fatal(err)
	}
	unpack, _ := zstd.NewReader(nil)
	raw, _ := unpack.DecodeAll(packed, nil)

	table, err := btfscan.ReadBTF(raw)
	if err != nil {
		log.Fatal(err)
	}
	port, _ := table.First(btfscan.Struct, "rdma_counter").Field("port")
	fmt.Println(port.Type.Declare(port.Name), "at byte", port.Offset.Bytes())
	// Output: u32 port at byte 144
}
