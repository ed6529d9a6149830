package deliver

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/sequencer"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/state"
	"github.com/syncengine/sync-engine/protocol"
)

// maxParents is how many of a page's objects have their children read at once.
const maxParents = 16

// Deliver emits all that some of the root's objects yield for the feeds. They
// came in answer to t, with what those feeds expand.
func (j *Job) Deliver(ctx context.Context, t *sequencer.Ticket, feeds []*catalog.Feed, objects []object.Object) {
	var groups [][]*catalog.Feed // feeds that read the same children, or none
	for _, f := range feeds {
		if f.IsSelf() {
			j.deliverSelves(ctx, t, f, feeds, objects)
			j.followLinks(ctx, t, f, "", objects)
		} else if i := slices.IndexFunc(groups, func(g []*catalog.Feed) bool { return g[0].Children == f.Children }); i >= 0 {
			groups[i] = append(groups[i], f)
		} else {
			groups = append(groups, []*catalog.Feed{f})
		}
	}
	if len(groups) == 0 {
		return
	}
	atOnce := maxParents
	if j.limited {
		atOnce = 1 // so that the limit keeps the newest
	}
	_ = fetch.Each(objects, atOnce, func(parent object.Object) error {
		for _, group := range groups {
			j.deliverChildren(ctx, t, group, parent, parent.Text("id"))
		}
		return nil
	})
}

// deliverSelves undoes the expansions that other feeds asked for, so that a row
// is the same whichever streams are selected with it.
func (j *Job) deliverSelves(ctx context.Context, t *sequencer.Ticket, self *catalog.Feed, feeds []*catalog.Feed, objects []object.Object) {
	rows := make([]state.Row, len(objects))
	var edits []object.Field
	feeds = slices.Concat(feeds, self.Stream.Links)
	for i, o := range objects {
		edits = edits[:0]
		for _, f := range feeds {
			if f.Expand != "" && f.Children != nil {
				edits = append(edits, object.Field{Name: f.Expand})
			} else if f.Expand != "" {
				edits = append(edits, object.Field{Name: f.Expand, Value: idsOf(o.Get(f.Expand))})
			}
		}
		var err error
		if rows[i], err = j.state.Row(t, self.Stream, o, edits...); err != nil {
			j.drop(ctx, err, self)
			return
		}
	}
	j.state.Emit(t, self, j.limited, rows...)
	j.request.noteRows(self, rows)
}

// idsOf turns an expanded object, or an array of them, back into ids.
func idsOf(value []byte) []byte {
	if bytes.HasPrefix(value, []byte("{")) {
		return protocol.Lookup(value, "id")
	} else if !bytes.HasPrefix(value, []byte("[")) {
		return value
	}
	var ids [][]byte
	for element := range protocol.Elements(value) {
		if id := protocol.Lookup(element, "id"); id != nil {
			element = id
		}
		ids = append(ids, element)
	}
	return slices.Concat([]byte("["), bytes.Join(ids, []byte(",")), []byte("]"))
}

// deliverChildren reads one list of a parent's children to its end, for the feeds
// that share it, and then marks the children that are no longer there.
func (j *Job) deliverChildren(ctx context.Context, t *sequencer.Ticket, group []*catalog.Feed, parent object.Object, parentID string) {
	if !j.Wants(group...) {
		return
	}
	ids, sweeps := make([][]string, len(group)), make([]bool, len(group))
	for i, f := range group {
		sweeps[i] = j.sweepsChildren(f)
	}
	for holders, err := range j.childrenOf(ctx, group, parent, parentID) {
		if err == nil && j.isScan && group[0].Children != nil && group[0].Expand != "" && parent.Get(group[0].Expand) == nil {
			j.countUnexpanded(ctx, group, len(holders))
		}
		if err != nil {
			j.handleChildrenError(ctx, group, parentID, err)
			return
		}
		for i, f := range group {
			rows, err := j.emitFrom(ctx, t, f, parentID, holders)
			if err != nil {
				sweeps[i] = false
				j.dropForParent(ctx, parentID, err, f)
			}
			for _, r := range rows {
				if sweeps[i] && len(ids[i]) <= protocol.MaxSweepKeep {
					ids[i] = append(ids[i], r.ID)
				}
			}
		}
		if !j.Wants(group...) {
			return
		}
	}
	for i, f := range group {
		if sweeps[i] && j.Wants(f) {
			j.state.SweepChildren(t, f, parentID, ids[i])
			j.request.noteSwept(f, parentID)
		}
	}
}

// sweepsChildren reports whether each parent's children are swept by themselves. A scan
// leaves that to the sweep at its end, if it will have one.
func (j *Job) sweepsChildren(f *catalog.Feed) bool {
	return f.ParentField != "" && !j.limited && (!j.isScan || !j.state.IsWhole(f.Stream))
}

// childrenOf yields all of a parent's children, page by page, from the parent
// itself if it holds them all. With no list to read, it yields the parent.
func (j *Job) childrenOf(ctx context.Context, group []*catalog.Feed, parent object.Object, parentID string) iter.Seq2[[]object.Object, error] {
	c := group[0].Children
	return func(yield func([]object.Object, error) bool) {
		if c == nil {
			yield([]object.Object{parent}, nil)
			return
		}
		if embedded := parent.Get(c.Embedded); string(embedded) == "null" {
			return
		} else if page, err := j.api.Parser.Page(embedded); err == nil && !page.HasMore {
			yield(page.Objects, nil)
			return
		}
		listings, err := j.listingsOf(ctx, c, parent, parentID)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, l := range listings {
			if c.Owner != "" {
				if _, read := j.owners.LoadOrStore(l.Query, true); read {
					continue
				}
			}
			for _, f := range group {
				l.Expand = append(l.Expand, f.ChildExpansions()...)
			}
			for page, err := range j.api.Pages(ctx, l) {
				if j.countChildRequest(group...); fetch.ParentGone(err) {
					break
				}
				if !yield(page.Objects, err) {
					return
				}
			}
		}
	}
}

// emitFrom emits the rows that f finds in holders, and returns those that live and die with the parent.
func (j *Job) emitFrom(ctx context.Context, t *sequencer.Ticket, f *catalog.Feed, parentID string, holders []object.Object) ([]state.Row, error) {
	if f.IsReference() {
		return nil, j.resolve(ctx, t, f, holders)
	}
	objects := holders
	var err error
	if f.Pick != nil {
		objects, err = j.discountsOf(ctx, f, holders[0])
	}
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	var edits []object.Field
	if field := f.Stream.ParentField(); field != "" {
		edits = []object.Field{{Name: field, Value: state.Quote(parentID)}}
	}
	rows := make([]state.Row, len(objects))
	for i, o := range objects {
		if rows[i], err = j.state.Row(t, f.Stream, j.reshape(f, o), edits...); err != nil {
			return nil, err
		}
	}
	defer j.followLinks(ctx, t, f, parentID, objects)
	if f.ParentField == "" {
		j.state.Emit(t, f, j.limited, rows...)
		j.request.noteRows(f, rows)
		return nil, nil
	}
	j.state.EmitChildren(t, f, j.limited, parentID, rows)
	j.request.noteRows(f, rows)
	return rows, nil
}

// reshape returns a child as its row has it.
func (j *Job) reshape(f *catalog.Feed, o object.Object) object.Object {
	var data []byte
	switch {
	case f.IDField != "":
		data = object.Object{}.With(object.Field{Name: "id", Value: o.Get("id")}, object.Field{Name: f.IDField, Value: o.Get("id")})
	case f.IDParts != nil:
		var parts [][]byte
		for _, field := range f.IDParts {
			parts = append(parts, bytes.Trim(o.Get(field), `"`))
		}
		data = o.With(object.Field{Name: "id", Value: state.Quote(string(bytes.Join(parts, []byte("_"))))})
	default:
		return o
	}
	o, _ = j.api.Parser.Object(data) // With makes an object
	return o
}
