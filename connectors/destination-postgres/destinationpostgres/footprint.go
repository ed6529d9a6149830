package destinationpostgres

import (
	"hash/maphash"
	"slices"
)

// footprint is the rows that a batch may touch.
type footprint struct {
	// keys holds hashes. Two keys with the same one only make a batch wait. All
	// rows of a table with no key have the empty one, and so keep their order.
	keys []uint64
	// tables is true of a table where the keys do not tell all: it is swept.
	tables map[*loader]bool
}

func newFootprint(rows int) *footprint {
	return &footprint{keys: make([]uint64, 0, rows), tables: map[*loader]bool{}}
}

func (f *footprint) addKey(l *loader, key []byte) {
	f.keys = append(f.keys, maphash.Bytes(l.seed, key))
}

func (f *footprint) addTable(p part) {
	f.tables[p.loader] = slices.ContainsFunc(p.steps, func(s step) bool { return len(s.sweeps) > 0 })
}

// meets reports whether the order of two batches can matter.
func (f *footprint) meets(other *footprint) bool {
	for l, whole := range f.tables {
		if otherWhole, both := other.tables[l]; both && (whole || otherWhole) {
			return true
		}
	}
	theirs := make(map[uint64]bool, len(other.keys))
	for _, key := range other.keys {
		theirs[key] = true
	}
	return slices.ContainsFunc(f.keys, func(key uint64) bool { return theirs[key] })
}
