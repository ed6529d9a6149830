package reader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// job is a scan or a hint: work on one root's objects, for some feeds.
type job struct {
	*account
	root    *catalog.Stream
	isScan  bool
	limited bool // backfill_limit applies
	urgent  bool

	// The Reader's mu guards these.
	serving   []*catalog.Feed           // replaced, never changed; a feed that meets an error leaves
	overtaken bool                      // a result was dropped for a fresher one
	partial   bool                      // some of the objects, or some parent's children, could not be read
	postponed bool                      // a feed left, and will be tried again
	bare      map[*catalog.Children]int // parents that came without the children asked for, and had none; -1 once one had
}

func (j *job) activeLocked() []*catalog.Feed {
	if slices.ContainsFunc(j.serving, func(f *catalog.Feed) bool { return !j.servesLocked(f) }) {
		j.serving = slices.DeleteFunc(slices.Clone(j.serving), func(f *catalog.Feed) bool { return !j.servesLocked(f) })
	}
	return j.serving
}

func (j *job) active() []*catalog.Feed {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.activeLocked()
}

// expansions names the fields of the root's objects that the feeds need.
func expansions(feeds []*catalog.Feed) (fields []string) {
	for _, f := range feeds {
		if f.IsSelf() {
			fields = append(fields, f.Stream.Expand...)
		} else if f.Expand != "" {
			fields = append(fields, f.Expand)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// blame deals with the failure of a request for the root's objects. If only an
// expansion was turned down, just the feeds that need it leave, and the request
// is worth making again.
func (j *job) blame(ctx context.Context, feeds []*catalog.Feed, err error) {
	expanding := slices.DeleteFunc(slices.Clone(feeds), func(f *catalog.Feed) bool { return f.Expand == "" })
	if e, ok := errors.AsType[*utilstripe.Error](err); ok && len(expanding) > 0 && (e.Kind == utilstripe.NoPermission || e.Status == http.StatusBadRequest) {
		try := func(expand ...string) error {
			_, err := j.page(ctx, nil, listing{List: j.root.List, expand: expand}, window.Window{})
			return err
		}
		found := false
		if try() == nil {
			for _, f := range expanding {
				if err := try(f.Expand); err != nil {
					found = true
					if statusOf(err) == http.StatusBadRequest {
						err = fmt.Errorf("%w: %w", errUnexpanded, err)
					}
					j.drop(ctx, err, f)
				}
			}
		}
		if found {
			return
		}
	}
	j.drop(ctx, err, feeds...)
}

// drop takes feeds out of the job because of err, and decides what becomes of their streams.
func (j *job) drop(ctx context.Context, err error, feeds ...*catalog.Feed) {
	if isFatal(err) {
		j.stop(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range feeds {
		if !slices.Contains(j.activeLocked(), f) {
			continue
		}
		j.serving = slices.DeleteFunc(slices.Clone(j.serving), func(other *catalog.Feed) bool { return other == f })
		if ctx.Err() == nil {
			j.troubleLocked(f, err)
		}
	}
}

func (j *job) troubleLocked(f *catalog.Feed, err error) {
	s := j.slots[f.Stream]
	refused := isRefusal(err) || f.Root.Fussy && statusOf(err) == http.StatusBadRequest ||
		kindOf(err) == utilstripe.Missing && statusOf(err) == http.StatusNotFound // the list itself
	switch {
	case refused && (isSpare(f) || s.implicit):
		j.rememberLocked(f, err)
		j.refuseLocked(f, err.Error())
	case refused:
		j.failLocked(s, protocol.Errorf(protocol.ConfigError, "%w", err))
	case j.live && protocol.FailureOf(err) == protocol.TransientError:
		j.log.Warn(j.named(fmt.Sprintf("%s will be tried again: %v", s.Name, err)))
		if j.postponed = true; !j.isScan {
			j.leaveBehindLocked(s.Name)
		}
	default:
		j.failLocked(s, err)
	}
}

// skipLocked leaves a stream of this account out. Its status says so once no account is left.
func (a *account) skipLocked(s *slot, reason string) {
	s.stopped, s.refused = true, true
	a.leaveBehindLocked(s.Name)
	everywhere := !slices.ContainsFunc(s.slots, func(other *slot) bool { return !other.refused })
	if everywhere {
		a.sent(a.Out.Skip(s.Name, reason))
	}
	if !everywhere || s.caughtUp { // then no status will say it
		a.log.Warn(a.named("skipping " + s.Name + ": " + reason))
	}
}

func (a *account) failLocked(s *slot, err error) {
	s.stopped = true
	a.leaveBehindLocked(s.Name)
	if a.connected != "" {
		err = fmt.Errorf("account %s: %w", a.id, err)
	}
	a.sent(a.Out.Fail(s.Name, err))
}

// isFatal reports whether err means that nothing more can be read with the key.
func isFatal(err error) bool { return statusOf(err) == http.StatusUnauthorized }

func statusOf(err error) int {
	if e, ok := errors.AsType[*utilstripe.Error](err); ok {
		return e.Status
	}
	return 0
}
