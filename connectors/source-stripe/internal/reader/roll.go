package reader

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
)

// roll holds the ids of a stream's rows, where its list can hide objects.
// Such a stream is never swept. In place of that, a row that a scan did not meet
// is fetched, which finds it deleted, detached, closed or merely hidden.
//
// It is kept in the global state, which outlives a stream's own.
type roll struct {
	// IDs is false for a deleted row, which a copy inside another object must not revive.
	IDs map[string]bool `json:"ids,omitempty"`
	// Full is true if there were too many rows to keep the ids of.
	Full bool `json:"full,omitempty"`
}

func (r *roll) has(id string) (ok bool) {
	if r != nil {
		_, ok = r.IDs[id]
	}
	return ok
}

// unlists reports whether an event takes an object off a list that is never swept.
// A first scan will not meet that object, and has no roll to miss it on. Yet a run
// that died before its first checkpoint may have left a row of it.
func (r *Reader) unlists(event object.Object) bool {
	h, ok := r.hintOf(event)
	return ok && h.Root.Called && slices.Contains([]string{".deleted", ".detached", ".closed"}, path.Ext(event.Text("type")))
}

// enrolLocked notes that a row was emitted.
func (a *account) enrolLocked(s *slot, id string) {
	switch {
	case s.roll == nil || s.roll.Full || s.roll.IDs[id]:
		return
	case s.roll.has(id):
		s.roll.IDs[id] = true
	case s.enrolled >= catalog.MaxCalled:
		s.enrolled -= len(s.roll.IDs)
		s.roll.IDs, s.roll.Full = nil, true
	case s.roll.IDs == nil:
		s.enrolled++
		s.roll.IDs = map[string]bool{id: true}
	default:
		s.enrolled++
		s.roll.IDs[id] = true
	}
	a.pacer.dirty = true
}

// strikeLocked notes that a row was deleted.
func (a *account) strikeLocked(s *slot, id string) {
	if s.roll != nil && s.roll.IDs[id] {
		s.roll.IDs[id], a.pacer.dirty = false, true
	}
}

// openRollLocked finds the stream's roll, if it is to have one.
func (a *account) openRollLocked(s *slot) {
	if !s.Called || s.Direct == nil {
		return
	}
	if a.cursor.Rolls == nil {
		a.cursor.Rolls = map[string]*roll{}
	}
	if a.cursor.Rolls[s.Name] == nil {
		a.cursor.Rolls[s.Name] = &roll{}
	}
	s.roll = a.cursor.Rolls[s.Name]
	s.enrolled += len(s.roll.IDs)
}

// restartRollLocked prepares for a scan of all of the stream.
func (a *account) restartRollLocked(s *slot) {
	if s.roll == nil {
		return
	}
	if s.roll.Full {
		a.log.Warn(a.named(fmt.Sprintf("%s has over %d rows, so this scan does not notice one that left Stripe's list without an event", s.Name, catalog.MaxCalled)))
	}
	s.roll.Full, s.progress.Uncalled = false, len(s.roll.IDs) > 0 && s.limit == 0
}

// callRolls fetches the rows that finished scans did not meet.
func (a *account) callRolls(ctx context.Context) {
	for _, s := range a.slots {
		a.mu.Lock()
		due := s.progress.Uncalled && s.roll != nil && !s.stopped && s.isScanned()
		var absent []string
		if due {
			absent = slices.DeleteFunc(slices.Sorted(maps.Keys(s.roll.IDs)), func(id string) bool { return !s.roll.IDs[id] || s.known.has(id) })
		}
		a.mu.Unlock()
		if !due {
			continue
		}
		hints := make([]hint, len(absent))
		for i, id := range absent {
			hints[i] = hint{catalog.Route{Root: s.Stream}, id}
		}
		if !slices.Contains(a.applyAll(ctx, hints), 0) && ctx.Err() == nil {
			a.mu.Lock()
			s.progress.Uncalled, s.pacer.dirty = false, true
			a.mu.Unlock()
		}
	}
}
