// Package lists has what the standard library's slices lacks.
package lists

// GroupBy splits a list by key, keeping the order of first appearance.
// A group whose items stand together is a part of the list, and no copy.
func GroupBy[T any, K comparable](list []T, key func(T) K) [][]T {
	var groups [][]T
	at := map[K]int{}
	for start, end := 0, 0; start < len(list); start = end {
		k := key(list[start])
		for end = start + 1; end < len(list) && key(list[end]) == k; {
			end++
		}
		if n, ok := at[k]; ok {
			groups[n] = append(groups[n], list[start:end]...)
		} else {
			at[k], groups = len(groups), append(groups, list[start:end:end])
		}
	}
	return groups
}
