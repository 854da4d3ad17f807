package report

import "github.com/depcheck/depcheck/corpus"

// schemaVersion is the "schema" of every JSON document.
const schemaVersion = 1

// KernelJSON is an entry of the "kernels" array that every JSON document has.
type KernelJSON struct {
	ID      string `json:"id"`
	Release string `json:"release"`
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Flavour string `json:"flavour"`
}

// KernelsJSON makes the "kernels" array. It is never nil.
func KernelsJSON(kernels []*corpus.Kernel) []KernelJSON {
	list := make([]KernelJSON, len(kernels))
	for i, k := range kernels {
		list[i] = KernelJSON{k.ID, k.Release, k.Version.String(), k.Arch, k.Flavour}
	}
	return list
}
