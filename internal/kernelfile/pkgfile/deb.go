package pkgfile

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const arMagic = "!<arch>\n"

// deb reads the ar archive of deb(5) up to its data.tar, after which dpkg too ignores the rest.
func (w *walker) deb(r io.Reader) error {
	r = unending{r}
	if _, err := io.CopyN(io.Discard, r, int64(len(arMagic))); err != nil {
		return err
	}
	for {
		name, size, err := readArHeader(r)
		if err != nil {
			return err
		}
		if strings.HasPrefix(name, "data.tar") {
			return unpack(io.LimitReader(r, size), w.tar)
		}
		if err := w.entry(name, size, false, nil); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, r, size+size%2); err != nil {
			return err
		}
	}
}

func readArHeader(r io.Reader) (name string, size int64, err error) {
	var header [60]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return "", 0, err
	}
	size, err = strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
	if err != nil || size < 0 || string(header[58:]) != "`\n" {
		return "", 0, fmt.Errorf("damaged member header %q", header[:16])
	}
	return strings.TrimRight(string(header[:16]), " /"), size, nil
}

func (w *walker) tar(r io.Reader) error {
	archive := tar.NewReader(unending{r})
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return drain(r)
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		regular := h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeGNUSparse || h.Typeflag == tar.TypeCont
		if err := w.entry(h.Name, h.Size, regular, archive); err != nil {
			return err
		}
	}
}
