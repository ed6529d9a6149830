package destinationpostgres

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syncengine/sync-engine/sdk/utilpostgres"
)

// loader writes to one table, from several transactions at once.
//
// COPY is much faster than a merge, but fails on a key that is already stored; the
// transaction is then done again by merging. So COPY is tried on a table that began
// empty, or whose last large merges found only new keys. Each failure doubles the
// number of such merges that it takes.
type loader struct {
	*target
	table           utilpostgres.Table
	replace, remove utilpostgres.Merge
	guard           string
	seed            maphash.Seed // for its keys in a footprint

	filled atomic.Bool // the registry says so

	mu       sync.Mutex
	doubt    int // large merges of only new keys that must come before the next COPY
	patience int // what a stored key resets doubt to
}

// minCopy is the number of rows from which COPY is worth its own round trip.
const minCopy = 64

var errCollision = errors.New("a key is already stored")

func newLoader(t *target) *loader {
	l := &loader{
		target:   t,
		table:    utilpostgres.Table{Name: t.identifier(), Columns: t.columns(), Key: t.key()},
		replace:  t.replacing(),
		remove:   t.marking(t.stampName()),
		patience: 1,
		seed:     maphash.MakeSeed(),
		// Rows added to a table that was emptied would hide that from the next setup.
		guard: fmt.Sprintf("SELECT FROM %s WHERE name = %s AND revision = %d AND storage_id = %s AND (NOT filled OR %s)",
			t.registry(), literal(t.name), t.entry.Revision, literal(t.entry.StorageID), t.hasRows()),
	}
	l.filled.Store(t.entry.Filled)
	if !t.empty {
		l.doubt = 1
	}
	return l
}

// copies reports whether COPY is to be tried, as things stand.
func (l *loader) copies() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.table.Key) == 0 || l.doubt == 0
}

// load adds steps to tx.
func (l *loader) load(ctx context.Context, tx *transaction, steps []step, mayCopy bool) error {
	mayCopy = len(l.table.Key) == 0 || mayCopy && l.copies() // another table's collision is nothing to one with no key
	tx.queue(l.target, &utilpostgres.Statement{SQL: l.guard}, func(result *pgconn.Result) error {
		if result.CommandTag.RowsAffected() == 0 {
			return errChanged
		}
		return nil
	})
	for _, s := range steps {
		if mayCopy && len(s.rows) >= minCopy {
			if err := l.copy(ctx, tx, s.rows); err != nil {
				return err
			}
		} else if len(s.rows) > 0 {
			tx.queue(l.target, l.table.Upsert(s.rows, l.replace), func(result *pgconn.Result) error {
				l.merged(len(s.rows), string(result.Rows[0][0]) == strconv.Itoa(len(s.rows)))
				return nil
			})
		}
		if len(s.deletions) > 0 {
			tx.queue(l.target, l.table.Upsert(s.deletions, l.remove), nil)
		}
		for _, group := range s.sweeps {
			l.queueSweeps(tx, group)
		}
		if tx.full() {
			if err := tx.flush(ctx); err != nil {
				return err
			}
		}
	}
	if !l.filled.Load() && addsRows(steps) {
		fill := fmt.Sprintf("UPDATE %s SET filled = true WHERE name = %s AND NOT filled", l.registry(), literal(l.name))
		tx.queue(l.target, &utilpostgres.Statement{SQL: fill}, nil)
	}
	return nil
}

func (l *loader) copy(ctx context.Context, tx *transaction, rows []utilpostgres.Row) error {
	if err := tx.flush(ctx); err != nil {
		return err
	}
	err := l.table.Copy(ctx, tx.conn, rows)
	if len(l.table.Key) == 0 || !hasCode(err, uniqueViolation) {
		return blame(l.target, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.doubt == 0 {
		l.patience *= 2
		l.doubt = l.patience
	}
	return errCollision
}

func (l *loader) merged(rows int, allNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if rows >= minCopy && allNew {
		l.doubt = max(0, l.doubt-1)
	} else if rows >= minCopy {
		l.doubt = l.patience
	}
}

func (l *loader) committed(steps []step) {
	if addsRows(steps) {
		l.filled.Store(true)
	}
}

func addsRows(steps []step) bool {
	for _, s := range steps {
		if len(s.rows)+len(s.deletions) > 0 {
			return true
		}
	}
	return false
}
