package state

import (
	"maps"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
)

// RecentIDs is a set that forgets its oldest ids rather than grow. It only
// saves repeating work. The zero value is empty.
type RecentIDs struct{ young, old map[string]bool }

const recentGeneration = 25_000

// Has reports whether id is remembered.
func (r *RecentIDs) Has(id string) bool { return r.young[id] || r.old[id] }

// Add remembers id.
func (r *RecentIDs) Add(id string) {
	if len(r.young) == recentGeneration {
		r.young, r.old = nil, r.young
	}
	put(&r.young, id, true)
}

func (k *knownIDs) has(id string) (ok bool) {
	if k != nil {
		_, ok = k.IDs[id]
	}
	return ok
}

// addKnown notes that a row was emitted.
func (a *Account) addKnown(s *accountStream, id string) {
	switch sel := s.selection; {
	case s.known == nil || s.known.Full || s.known.IDs[id] || !a.leaveLookups(s, id):
		return
	case s.known.has(id):
		s.known.IDs[id] = true
	case sel.knownIDs >= catalog.MaxKnownIDs:
		sel.knownIDs -= len(s.known.IDs)
		s.known.IDs, s.known.Full = nil, true
	default:
		sel.knownIDs++
		put(&s.known.IDs, id, true)
	}
	a.editCursor()
}

// oweRefetch prepares for a scan of all of the stream, which may not meet every row that its table has.
// The known ids lead to those rows. Without any, events must, unless the scan ends in a sweep.
func (a *Account) oweRefetch(s *accountStream) {
	p, unlimited, hasIDs := s.edit(), s.selection.limit == 0, s.known != nil && len(s.known.IDs) > 0
	p.RefetchOwed, p.DepartedOwed = unlimited && hasIDs, unlimited && !hasIDs && len(a.Departures(s.selection.Stream)) > 0
	if s.known != nil {
		a.warnIfForgotten(s)
		s.known.Unmet, s.known.Full = nil, false
	}
}

func (a *Account) warnIfForgotten(s *accountStream) {
	if s.known.Full {
		a.Warnf("%s has over %d rows, so this scan does not notice one that left Stripe's list without an event", s.selection.Name, catalog.MaxKnownIDs)
	}
}

// Departures returns the types of the events that name the rows which a stream's scan
// leaves unmarked if it ends in no sweep. It takes no lock.
func (a *Account) Departures(stream *catalog.Stream) (types []string) {
	for _, f := range stream.Feeds {
		if f.Root.UnlistedBy != "" && (f.IsSelf() || f.ParentField != "") {
			types = append(types, f.Root.UnlistedBy)
		}
	}
	// A scan may learn only halfway that it will have no sweep, and has not swept the parents before.
	if stream.UnlistedBy != "" && !a.isCut(stream) {
		types = append(types, stream.UnlistedBy)
	}
	return types
}

// OwingDeparted returns the scanned streams that have yet to look for objects which left their lists before the scan.
func (a *Account) OwingDeparted() (streams []*catalog.Stream) {
	defer a.store.lock().Unlock()
	for _, sel := range a.store.streams {
		if s := a.streams[sel.Stream]; s != nil && s.progress.DepartedOwed && s.is(scanned) && !a.eventsDenied {
			streams = append(streams, sel.Stream)
		}
	}
	return streams
}

// FinishDeparted stores that the streams have done so, but for one that has stopped meanwhile.
func (a *Account) FinishDeparted(streams []*catalog.Stream) {
	defer a.store.lock().Unlock()
	for _, stream := range streams {
		if s := a.streams[stream]; !s.is(skipped, failed) {
			s.edit().DepartedOwed = false
		}
	}
}

// Unlisted returns the known ids that finished scans did not meet, for each stream that owes their refetch.
func (a *Account) Unlisted() map[*catalog.Stream][]string {
	defer a.store.lock().Unlock()
	unlisted := map[*catalog.Stream][]string{}
	for stream, s := range a.streams {
		if s.progress.RefetchOwed && s.known != nil && s.is(scanned) {
			unlisted[stream] = slices.DeleteFunc(slices.Sorted(maps.Keys(s.known.IDs)), func(id string) bool { return !s.known.IDs[id] || s.emitted.Has(id) })
		}
	}
	return unlisted
}

// FinishRefetch stores that all of a stream's unlisted ids have been fetched.
func (a *Account) FinishRefetch(stream *catalog.Stream) {
	defer a.store.lock().Unlock()
	a.streams[stream].edit().RefetchOwed = false
}
