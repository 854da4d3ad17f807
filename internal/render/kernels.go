package render

import "github.com/depcheck/depcheck/corpus"

// schemaVersion is the "schema" of every JSON document.
const schemaVersion = 1

// kernelJSON is an entry of the "kernels" array that every JSON document has.
type kernelJSON struct {
	ID      string `json:"id"`
	Release string `json:"release"`
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Flavour string `json:"flavour"`
	Distro  string `json:"distro"`
}

// kernelsJSON makes the "kernels" array. It is never nil.
func kernelsJSON(kernels []*corpus.Kernel) []kernelJSON {
	list := make([]kernelJSON, len(kernels))
	for i, k := range kernels {
		list[i] = kernelJSON{k.ID, k.Release, k.Version.String(), k.Arch, k.Flavour, k.Distro}
	}
	return list
}
