package deliver

import (
	"context"
	"fmt"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// handleChildrenError deals with the failure of one parent's list of children. Stripe turns
// some down for that parent alone, such as an account that the platform does not control.
// Whether it does shows in its answers for other parents, never in its words. Children of
// which the parent holds the first page are not withheld like that, so their failure is a fault.
func (j *Job) handleChildrenError(ctx context.Context, group []*catalog.Feed, parentID string, err error) {
	f, e := group[0], fetch.Details(err)
	switch {
	case !f.IsListed(), e.Code == lacksPermission, !fetch.IsTurnedDown(err) && (e.Kind != utilstripe.WrongKey || fetch.IsFatal(err)):
		j.dropForParent(ctx, parentID, err, group...)
	case j.servesOthers(ctx, f, parentID):
		j.state.Warnf("%s lacks the rows of %s, and may miss deletions: %v", f.Stream.Name, parentID, err)
		j.MarkPartial()
	default:
		j.drop(ctx, refusedList(err), group...)
	}
}

// servesOthers reports whether Stripe lists the children of any parent on the root's first
// page. Where they are the root's own objects under a filter, that page alone shows it.
func (j *Job) servesOthers(ctx context.Context, f *catalog.Feed, refused string) bool {
	answer, _, _ := j.deliverer.probes.Do(fmt.Sprintf("%p", f.Children), func() (any, error) {
		if _, served := j.deliverer.served.Load(f.Children); served {
			return true, nil
		}
		parents, err := j.api.FirstPage(ctx, fetch.Listing{List: f.Root.List})
		if err != nil || f == f.Stream.Filtered {
			return err == nil, nil
		}
		for _, parent := range parents.Objects {
			if id := parent.Text("id"); id != refused && j.serves(ctx, f.Children, parent) {
				j.deliverer.served.Store(f.Children, true)
				return true, nil
			}
		}
		return false, nil
	})
	return answer == true
}

func (j *Job) serves(ctx context.Context, c *catalog.Children, parent object.Object) bool {
	listings, err := j.listingsOf(ctx, c, parent, parent.Text("id"))
	if err != nil || len(listings) == 0 {
		return false
	}
	_, err = j.api.FirstPage(ctx, listings[0])
	return err == nil
}
