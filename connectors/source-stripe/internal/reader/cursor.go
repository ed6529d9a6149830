package reader

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
)

// Times by Stripe's clock, in seconds.
const (
	day = 24 * 60 * 60
	// overlap is how late an event or an object may appear in its list and still be found.
	overlap = 5 * 60
	// retention is the 30 days for which Stripe keeps events, less time to read them.
	retention = 30*day - 6*60*60
)

// maxSeen bounds the cursor's size. An event beyond it is merely fetched again.
const maxSeen = 50_000

func digest(eventID string) string {
	sum := sha256.Sum256([]byte(eventID))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (c *cursor) markSeen(eventID string, created int64) {
	if eventID != "" && created >= c.From && len(c.Seen) < maxSeen {
		c.Seen[digest(eventID)] = created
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

// needs reports whether a stream has yet to see an event.
func (c *cursor) needs(stream, eventID string, created int64) bool {
	if slices.Contains(c.Current, stream) {
		_, seen := c.Seen[digest(eventID)]
		return created >= c.From && !seen
	}
	return created >= c.Behind[stream]
}

// finish moves the cursor of the streams that a pass has served to its end.
func (c *cursor) finish(p *pass) {
	c.From, c.Current, c.Pass = max(c.From, p.Started-overlap), slices.Sorted(slices.Values(p.Streams)), nil
	for _, stream := range p.Streams {
		delete(c.Behind, stream)
	}
	maps.DeleteFunc(c.Seen, func(_ string, created int64) bool { return created < c.From })
}

// leaveBehindLocked keeps a stream's cursor where it is, while the others' go on.
func (a *account) leaveBehindLocked(stream string) {
	c := a.cursor
	is := func(name string) bool { return name == stream }
	if from, ok := c.from(stream); ok {
		c.Behind[stream], c.Current = from, slices.DeleteFunc(c.Current, is)
		a.pacer.dirty = true
	}
	if c.Pass != nil {
		c.Pass.Streams = slices.DeleteFunc(c.Pass.Streams, is)
	}
}

// followedLocked names the streams that events are polled for.
func (a *account) followedLocked() (names []string) {
	for _, s := range a.selection {
		if slot := a.slots[s.Stream]; slot != nil && s.Evented && !slot.stopped {
			names = append(names, s.Name)
		}
	}
	return names
}

// placeCursor gives every followed stream a cursor from which events cover all
// that its scans have not.
func (a *account) placeCursor(ctx context.Context) {
	a.recallRefusals(ctx)
	fresh := a.reviewCursors()
	if len(fresh) == 0 {
		return
	}
	// Events that are listed before a scan starts have nothing to add to it, unless they unlist an object.
	from := a.order.now() - overlap
	primed := cursor{From: from, Seen: map[string]int64{}}
	w := window.Window{From: from}
	for len(primed.Seen) < maxSeen {
		page, err := a.page(ctx, nil, a.eventList(), w)
		if err != nil {
			a.pollFailed(ctx, err)
			break
		}
		for _, event := range page.Objects {
			if !a.unlists(event) {
				primed.markSeen(event.Text("id"), event.Int("created"))
			}
		}
		if w.Advance(page.step) {
			break
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cursor.From, a.cursor.Seen, a.cursor.Pass = from, primed.Seen, nil
	a.cursor.Current = slices.DeleteFunc(fresh, func(name string) bool { return !slices.Contains(a.followedLocked(), name) })
	for _, name := range a.cursor.Current {
		delete(a.cursor.Behind, name)
	}
	a.primed, a.pacer.dirty = len(a.cursor.Current) == len(a.followedLocked()), true
}

// reviewCursors returns the streams that start afresh, if they can have the shared cursor to themselves.
func (a *account) reviewCursors() (fresh []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, now := a.cursor, a.order.now()
	a.pacer.dirty = true
	followed := a.followedLocked()
	for _, name := range slices.Concat(c.Current, slices.Collect(maps.Keys(c.Behind))) {
		if from, _ := c.from(name); from < now-retention {
			a.leaveBehindLocked(name)
			delete(c.Behind, name)
		} else if !slices.Contains(followed, name) {
			a.leaveBehindLocked(name)
		}
	}
	var expired []string
	for _, name := range followed {
		if _, ok := c.from(name); ok {
			continue
		}
		s := a.slots[a.Catalog.Stream(name)]
		started := now
		for _, p := range s.progress.Feeds {
			started = min(started, p.Started)
		}
		if started-overlap < now-retention {
			expired = append(expired, name)
			s.progress.Feeds, s.pacer.dirty, started = map[string]*feedProgress{}, true, now
		}
		c.Behind[name] = started - overlap
		if len(s.progress.Feeds) == 0 {
			fresh = append(fresh, name)
		}
	}
	if len(expired) > 0 {
		a.log.Warn(a.named("the events cursor is older than the 30 days for which Stripe keeps events, so these streams are scanned again: " + strings.Join(expired, ", ")))
	}
	if len(c.Current) > 0 {
		return nil
	}
	return fresh
}
