package apt

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/depcheck/depcheck/internal/sync/download"
)

// ErrUntrusted means that a Release file has no good signature by a trusted key.
var ErrUntrusted = errors.New("is not signed by a trusted key")

// ReadKeyring reads OpenPGP public keys, as gpg --export writes them with or without --armor.
func ReadKeyring(path string) (openpgp.EntityList, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeys(data)
	if err != nil || len(keys) == 0 {
		return nil, fmt.Errorf("%s is no keyring; make one with gpg --export", path)
	}
	return keys, nil
}

const armorStart = "-----BEGIN PGP "

func parseKeys(data []byte) (openpgp.EntityList, error) {
	blocks := bytes.Split(data, []byte(armorStart))[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	var all openpgp.EntityList
	for _, block := range blocks {
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armorStart), block...)))
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

// fetchSigned returns the signed text of InRelease, or else of Release with Release.gpg.
func fetchSigned(ctx context.Context, client *download.Client, dir *url.URL, keys openpgp.EntityList) ([]byte, error) {
	var text []byte
	var signatures io.Reader = &bytes.Buffer{}
	data, err := client.Bytes(ctx, download.Join(dir, "InRelease"), maxReleaseSize)
	switch {
	case err == nil:
		// Only the text inside the signed block is used, whatever surrounds it.
		if block, _ := clearsign.Decode(data); block != nil {
			text, signatures = block.Bytes, block.ArmoredSignature.Body
		}
	case errors.Is(err, download.ErrNotFound):
		if text, err = client.Bytes(ctx, download.Join(dir, "Release"), maxReleaseSize); err != nil {
			return nil, err
		}
		if data, err = client.Bytes(ctx, download.Join(dir, "Release.gpg"), maxReleaseSize); err == nil {
			signatures = bytes.NewReader(data)
		} else if !errors.Is(err, download.ErrNotFound) {
			return nil, err
		}
		if block, err := armor.Decode(bytes.NewReader(data)); err == nil {
			signatures = block.Body
		}
	default:
		return nil, err
	}
	if err := verify(text, signatures, keys); err != nil {
		return nil, fmt.Errorf("the Release file of %s %w (%w)", download.Public(dir), ErrUntrusted, err)
	}
	return text, nil
}

// verify wants one good signature, as apt does. Debian signs with several keys,
// and the library would judge only the first that it knows.
func verify(text []byte, signatures io.Reader, keys openpgp.EntityList) error {
	const maxSignatures = 32
	fault, known := errors.New("it has no signature"), false
	packets := packet.NewOpaqueReader(signatures)
	for range maxSignatures {
		p, err := packets.Next()
		var one bytes.Buffer
		if err != nil || p.Serialize(&one) != nil {
			break
		}
		signature, _, err := openpgp.VerifyDetachedSignature(keys, bytes.NewReader(text), &one, nil)
		switch {
		case errors.Is(err, pgperrors.ErrUnknownIssuer):
			if !known {
				fault = errors.New("no key that signed it is in the keyring")
			}
		case err != nil:
			fault, known = err, true
		case signature.Hash == crypto.SHA1 || signature.Hash == crypto.MD5 || signature.Hash == crypto.RIPEMD160:
			fault, known = fmt.Errorf("its signature uses %s, which can be forged", signature.Hash), true
		default:
			return nil
		}
	}
	return fault
}
