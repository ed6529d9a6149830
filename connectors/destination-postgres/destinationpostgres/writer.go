package destinationpostgres

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk"
	"github.com/syncengine/sync-engine/sdk/table"
	"github.com/syncengine/sync-engine/sdk/utilpostgres"
)

type writer struct {
	db       *database
	loaders  []*loader // in the catalog's order, which is the order of locking
	byStream map[string]*loader

	connections int
	granted     atomic.Int64        // as many of those as the server seems to allow
	turns       *semaphore.Weighted // a share takes one while it has a connection
	running     sync.WaitGroup
	last        *footprint // of the batch that was prepared last, if the next may run beside it
}

func newWriter(db *database, c config, targets []*target) *writer {
	w := &writer{db: db, byStream: map[string]*loader{}, connections: c.Connections, turns: semaphore.NewWeighted(int64(c.Connections))}
	w.granted.Store(int64(c.Connections))
	for _, t := range targets {
		l := newLoader(t)
		w.loaders, w.byStream[t.stream.Name] = append(w.loaders, l), l
	}
	return w
}

// Limits makes batches large enough to keep several connections busy, and small
// enough that the three in flight fit in a few dozen megabytes.
func (w *writer) Limits() sdk.Limits {
	return sdk.Limits{Rows: 10_000, Bytes: 4 << 20, Age: 100 * time.Millisecond}
}

func (w *writer) Write(ctx context.Context, batch sdk.Batch) error {
	commit, err := w.Prepare(ctx, batch)
	if err != nil {
		return err
	}
	return commit(ctx)
}

// Prepare encodes a batch. A large one that has no row in common with the one
// before, which alone can be unfinished, starts at once on the connections that
// come free. That staggers the commits, so the server works while its disk does.
func (w *writer) Prepare(ctx context.Context, batch sdk.Batch) (func(context.Context) error, error) {
	parts, touched, err := w.encode(batch)
	if err != nil {
		return nil, err
	}
	width := w.granted.Load()
	f := &flight{writer: w, width: width, parts: parts, shares: shareOut(parts, int(width))}
	last := w.last
	w.last = nil
	if width > 1 && int(width) == w.connections && weightOf(parts) >= minShare {
		w.last = touched
		if last != nil && !touched.meets(last) {
			f.start(ctx)
		}
	}
	return f.commit, nil
}

func (w *writer) encode(batch sdk.Batch) (parts []part, touched *footprint, err error) {
	touched = newFootprint(len(batch))
	for _, l := range w.loadersOf(batch) {
		e := encoder{target: l.target}
		folded, err := table.Fold(l.layout, batch, func(row *table.Row) utilpostgres.Row {
			touched.addKey(l, row.Key)
			return e.encode(row)
		})
		if err != nil {
			return nil, nil, err
		}
		p := part{loader: l, rowWeight: mergeWeight, replaced: e.replaced}
		if l.copies() {
			p.rowWeight = copyWeight
		}
		for _, s := range folded {
			sweeps, err := l.groupSweeps(s.Sweeps)
			if err != nil {
				return nil, nil, err
			}
			p.steps = append(p.steps, step{s.Rows, s.Deletions, sweeps})
		}
		touched.addTable(p)
		parts = append(parts, p)
	}
	return parts, touched, nil
}

func (w *writer) loadersOf(batch sdk.Batch) []*loader {
	present := map[*loader]bool{}
	var last string
	for i := range batch {
		if stream := streamOf(&batch[i]); stream != last {
			present[w.byStream[stream]], last = true, stream
		}
	}
	return slices.DeleteFunc(slices.Clone(w.loaders), func(l *loader) bool { return !present[l] })
}

func streamOf(m *protocol.Message) string {
	if m.Sweep != nil {
		return m.Sweep.Stream
	}
	return m.Record.Stream
}

func (w *writer) Close() error {
	w.running.Wait() // a batch that started early, whose context has ended
	w.db.close()
	return nil
}
