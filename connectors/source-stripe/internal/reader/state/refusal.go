package state

import (
	"fmt"
	"time"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
)

// Refuse goes on without an optional feed, or else without its stream.
func (a *Account) Refuse(f *catalog.Feed, reason string) {
	defer a.store.lock().Unlock()
	a.refuse(f, reason)
}

func (a *Account) refuse(f *catalog.Feed, reason string) {
	switch s := a.streams[f.Stream]; {
	case !a.serves(f):
	case !f.IsOptional():
		a.skip(s, reason)
	default:
		a.Warnf("%s lacks the rows that come with %s, and may miss deletions: %s", f.Stream.Name, f.Root.Name, reason)
		a.feeds[f] = feedRefused
		if s.progress.Feeds[f.Root.Name] != nil {
			delete(s.edit().Feeds, f.Root.Name)
			a.store.save(true) // before the cursor passes events that the feed has missed
		}
	}
}

// RememberRefusal stores a refusal for a day from now. One for a lacking
// permission holds only for this key.
func (a *Account) RememberRefusal(f *catalog.Feed, reason string, lacksPermission bool) {
	defer a.store.lock().Unlock()
	a.remember(f.Stream, f.Root.Name, reason, lacksPermission)
}

func (a *Account) remember(stream *catalog.Stream, key, reason string, lacksPermission bool) {
	r := Refusal{Reason: reason, At: a.store.now()}
	if lacksPermission {
		r.Key = a.store.opts.Key
	}
	put(&a.streams[stream].edit().Refused, key, r)
}

func (a *Account) stands(r Refusal) bool {
	return a.store.now() < r.At+Day && (r.Key == "" || r.Key == a.store.opts.Key)
}

func (a *Account) refusal(f *catalog.Feed) (r Refusal, stands bool) {
	r, ok := a.streams[f.Stream].progress.Refused[f.Root.Name]
	return r, ok && a.IsDefault(f.Stream) && a.stands(r)
}

// LacksPermission returns the feed's refusal, if that stands and was for a permission.
func (a *Account) LacksPermission(f *catalog.Feed) (Refusal, bool) {
	defer a.store.lock().Unlock()
	r, stands := a.refusal(f)
	return r, stands && r.Key != ""
}

// ApplyRefusals leaves out the feeds whose refusal stands, and forgets the other
// refusals. If the key has been granted more, none for a permission stands.
func (a *Account) ApplyRefusals(granted bool) {
	defer a.store.lock().Unlock()
	for _, f := range a.Scanned {
		switch r, stands := a.refusal(f); {
		case r == Refusal{}:
		case !stands || granted && r.Key != "":
			delete(a.streams[f.Stream].edit().Refused, f.Root.Name)
		default:
			a.refuse(f, fmt.Sprintf("%s (as of %s; Stripe is asked again within a day, or at once if you select the stream by name)",
				r.Reason, time.Unix(r.At, 0).UTC().Format(time.RFC3339)))
		}
	}
}

const unexpandedWarning = "%s is read without %s, which Stripe is asked for again within a day: %s"

// expansionKey is an expansion's key among a stream's refusals.
func expansionKey(e catalog.Expansion) string { return "expand " + e.Field }

// Expansion reports whether a request to an endpoint can do without an expand[], and
// whether a refusal of it stands. It warns of each such refusal once in a read.
func (a *Account) Expansion(endpoint, path string) (optional, refused bool) {
	e, ok := a.store.opts.Catalog.OptionalExpansion(endpoint, path)
	if !ok || a.streams[e.Stream] == nil {
		return false, false
	}
	defer a.store.lock().Unlock()
	r, ok := a.streams[e.Stream].progress.Refused[expansionKey(e)]
	if refused = ok && a.stands(r); refused {
		a.warnOnce(e, unexpandedWarning, e.Stream.Name, e.Field, r.Reason)
	}
	return true, refused
}

// RefuseExpansion stores, for a day from now, that Stripe turned down an optional expansion.
func (a *Account) RefuseExpansion(endpoint, path, reason string, lacksPermission bool) {
	e, _ := a.store.opts.Catalog.OptionalExpansion(endpoint, path)
	defer a.store.lock().Unlock()
	a.remember(e.Stream, expansionKey(e), reason, lacksPermission)
	a.warnOnce(e, unexpandedWarning, e.Stream.Name, e.Field, reason)
}

// warnOnce logs a warning, unless this read has logged one about the same subject.
func (a *Account) warnOnce(subject any, format string, args ...any) {
	if a.warned == nil {
		a.warned = map[any]bool{}
	}
	if !a.warned[subject] {
		a.warned[subject] = true
		a.Warnf(format, args...)
	}
}

// fallbackRest is how long a fallback that was found needless is left alone.
const fallbackRest = 30 * Day

// IsFallbackResting reports whether a stream's fallback has lately been found needless.
func (a *Account) IsFallbackResting(stream *catalog.Stream) bool {
	defer a.store.lock().Unlock()
	return a.store.now() < a.streams[stream].progress.FallbackJudged+fallbackRest
}

// RestFallback stores that a stream's fallback has been found needless.
func (a *Account) RestFallback(stream *catalog.Stream) {
	defer a.store.lock().Unlock()
	a.streams[stream].edit().FallbackJudged = a.store.now()
}
