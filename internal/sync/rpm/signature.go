package rpm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sassoftware/go-rpmutils"

	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

// Verify reads a package, and fails unless one of the keys signed it and it is the
// one that the index promised. The signature covers the header, which has the sum of the files.
// [rpmutils.Verify] would pass a package with no signature, and refuse one of version 3.
func Verify(r io.Reader, want catalog.Package, keys pgp.Keys) error {
	var start bytes.Buffer
	in := bufio.NewReader(r)
	header, err := rpmutils.ReadHeader(io.TeeReader(in, &start))
	if err != nil {
		return err
	}
	byRSA, _ := header.GetBytes(rpmutils.SIG_RSA)
	byOther, _ := header.GetBytes(rpmutils.SIG_DSA)
	signatures := append(bytes.Clone(byRSA), byOther...)
	if err := keys.Verify(start.Bytes()[header.GetRange().Start:], signatures); err != nil {
		return fmt.Errorf("its repository has no signature, and it %w", err)
	}
	got, err := header.GetNEVRA()
	if err != nil {
		return err
	}
	if version := spellVersion(got.Epoch, got.Version, got.Release); got.Name != want.Name || version != want.Version {
		return fmt.Errorf("it is %s %s, but should be %s %s", got.Name, version, want.Name, want.Version)
	}
	digits, _ := header.GetString(rpmutils.PAYLOADDIGEST)
	digest := download.NewDigest("sha256", digits)
	if digest == (download.Digest{}) {
		return errors.New("its signature does not cover its files, as that of rpm 4.14 and later does; sign the repository")
	}
	if err := digest.Check(in); err != nil {
		return fmt.Errorf("its files have changed since it was signed: %w", err)
	}
	return nil
}
