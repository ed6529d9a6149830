package state

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
)

// Times by Stripe's clock, in seconds.
const (
	Day = 24 * 60 * 60
	// Overlap is how late an event or an object may appear in its list and still be found.
	Overlap = 5 * 60
	// retention is the 30 days for which Stripe keeps events, less time to read them.
	retention = 30*Day - 6*60*60
)

const (
	// MaxSeen bounds the cursor's size. An event beyond it is merely fetched again.
	MaxSeen = 50_000
	// busyOverlap is how many events the overlap must hold for a quick pass to be worth it.
	busyOverlap = 2 * window.PageSize
)

// Event is what the cursor keeps of an event.
type Event struct {
	ID      string
	Created int64
}

// EventOf reads an event's id and time.
func EventOf(o object.Object) Event { return Event{o.Text("id"), o.Int("created")} }

func (e Event) digest() string {
	sum := sha256.Sum256([]byte(e.ID))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (c *cursor) markSeen(events []Event, since int64) {
	for _, e := range events {
		if e.ID != "" && e.Created >= max(since, c.From) && len(c.Seen) < MaxSeen {
			put(&c.Seen, e.digest(), e.Created)
		}
	}
}

// from returns the time before which all of a stream's events are applied.
func (c *cursor) from(stream string) (from int64, ok bool) {
	if slices.Contains(c.Current, stream) {
		return c.From, true
	}
	from, ok = c.Behind[stream]
	return from, ok
}

// followed names the streams that events are polled for.
func (a *Account) followed() (names []string) {
	for _, sel := range a.store.streams {
		if s := a.streams[sel.Stream]; s != nil && (sel.Evented || sel.Related) && !s.is(skipped, failed) {
			names = append(names, sel.Name)
		}
	}
	return names
}

// LeaveBehind keeps a stream's cursor where it is while the others' go on, so
// that a later pass applies its events again.
func (a *Account) LeaveBehind(stream *catalog.Stream) {
	defer a.store.lock().Unlock()
	a.leaveBehind(stream.Name)
}

func (a *Account) leaveBehind(stream string) {
	is := func(name string) bool { return name == stream }
	a.leftBehind++
	if from, ok := a.cursor.from(stream); ok {
		c := a.editCursor()
		put(&c.Behind, stream, from)
		c.Current = slices.DeleteFunc(c.Current, is)
	}
	if p := a.cursor.Pass; p != nil {
		p.Streams = slices.DeleteFunc(p.Streams, is)
	}
}

// ReviewCursors gives every followed stream a cursor from which events cover all
// that its scans have not, and starts over those whose events have expired. It
// returns the streams with no scan, if no other holds the shared cursor.
func (a *Account) ReviewCursors() (fresh []string) {
	defer a.store.lock().Unlock()
	c, now, followed := a.editCursor(), a.store.now(), a.followed()
	for _, name := range slices.Concat(c.Current, slices.Collect(maps.Keys(c.Behind))) {
		if from, _ := c.from(name); from < now-retention {
			a.leaveBehind(name)
			delete(c.Behind, name)
		} else if !slices.Contains(followed, name) {
			a.leaveBehind(name)
		}
	}
	var expired []string
	for _, name := range followed {
		if _, ok := c.from(name); ok {
			continue
		}
		s, started := a.streams[a.store.opts.Catalog.Stream(name)], now
		for _, p := range s.progress.Feeds {
			started = min(started, p.Started)
		}
		if !s.selection.Evented { // events only hasten what its scans find, so it needs none that the others have passed
			started = min(now, max(started, c.From+Overlap, now-Day))
		}
		if started-Overlap < now-retention {
			expired, started = append(expired, name), now
			clear(s.edit().Feeds)
		}
		put(&c.Behind, name, started-Overlap)
		if s.is(unscanned) {
			fresh = append(fresh, name)
		}
	}
	if len(expired) > 0 {
		a.Warnf("the events cursor is older than the 30 days for which Stripe keeps events, so these streams are scanned again: %s", strings.Join(expired, ", "))
	}
	if len(c.Current) > 0 {
		return nil
	}
	return fresh
}

// PlaceCursor starts the shared cursor for the streams that ReviewCursors returned, given
// the events that were listed before their scans. It reports whether no other stream is followed.
//
// Those events add nothing to a scan, unless they are of the second in which it may begin. Its
// sweep spares the rows of that second, and an earlier read may have left one that is gone since.
func (a *Account) PlaceCursor(fresh []string, from int64, listed []Event) (all bool) {
	defer a.store.lock().Unlock()
	c, followed, now := a.editCursor(), a.followed(), a.store.now()
	c.From, c.Seen, c.Pass = from, nil, nil
	c.markSeen(slices.DeleteFunc(listed, func(e Event) bool { return e.Created >= now }), from)
	c.Current = slices.DeleteFunc(fresh, func(name string) bool { return !slices.Contains(followed, name) })
	for _, name := range c.Current {
		delete(c.Behind, name)
	}
	return len(c.Current) == len(followed)
}

// MarkSeen saves the next pass the fetch for events that were pushed and applied.
// It does not move the cursor, and is not worth a checkpoint of its own.
func (a *Account) MarkSeen(events []Event) {
	defer a.store.lock().Unlock()
	a.cursor.markSeen(events, 0)
}

// DenyEvents notes that the key may not read events. No pass begins after it.
func (a *Account) DenyEvents(err error) {
	defer a.store.lock().Unlock()
	a.eventsDenied = true
	a.Warnf("events cannot be read, so every run scans all streams again, and a live one daily: %v", err)
	a.setBack(denied, "", "events cannot be read, so changes may take a day to arrive: "+err.Error())
}

// EventsDenied reports whether this read has found that the key may not read events.
func (a *Account) EventsDenied() bool {
	defer a.store.lock().Unlock()
	return a.eventsDenied
}

// FailFollowed ends every stream that depends on events with an error.
func (a *Account) FailFollowed(err error) {
	defer a.store.lock().Unlock()
	for _, name := range a.followed() {
		a.fail(a.store.opts.Catalog.Stream(name), err)
	}
}
