package scan

import (
	"context"
	"slices"
	"time"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/deliver"
)

// lookUp fetches objects that no list shows, and reports whether each has been, or is owed.
func (sc *Scanner) lookUp(ctx context.Context, stream *catalog.Stream, ids []string) bool {
	all := make([]deliver.Refetch, len(ids))
	for i, id := range ids {
		all[i] = deliver.Refetch{Root: stream, ID: id}
	}
	if !sc.Deliverer.Settle(ctx, all) {
		return false
	}
	sc.State.NoteUnlisted(stream, ids)
	return true
}

// await lets another scan go first if its list may show what a scan for f would otherwise fetch.
func (sc *Scanner) await(f *catalog.Feed, other *scan) {
	i := slices.IndexFunc(f.Stream.Links, func(link *catalog.Feed) bool {
		return link.Stream == other.root && link.Expand == "" && sc.State.IsLinked(link)
	})
	switch {
	case other.root == f.Stream && (f.IsReference() || f.Fallback), i >= 0 && f.Stream.Links[i].ListedIf == "":
		<-other.done
	case i >= 0: // a list too long to remember is not waited out, since the link then goes by its holders
		for !sc.State.HasForgotten(other.root) {
			select {
			case <-other.done:
				return
			case <-time.After(awaitPause):
			}
		}
	}
}

const awaitPause = 100 * time.Millisecond
