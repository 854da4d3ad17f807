package termtext

import "github.com/depcheck/depcheck/corpus"

// LineOf numbers the lines within which kernels form ranges.
func (l *Labels) LineOf(k *corpus.Kernel) int { return l.places[k].line }
