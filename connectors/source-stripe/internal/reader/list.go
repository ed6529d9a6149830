package reader

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// listing is a list with all that stays the same from page to page.
type listing struct {
	*catalog.List
	ids       []string // for the path
	query     string
	expand    []string
	timeField string
	urgent    bool
	onSend    func()
}

// fetched is a page, and how it moves its window.
type fetched struct {
	object.Page
	step window.Page
}

// maxRewinds ends a list whose cursor is refused again and again.
const maxRewinds = 20

func (l listing) request(w window.Window) (utilstripe.Request, error) {
	params, err := url.ParseQuery(l.query + "&" + w.Query)
	if l.Takes("limit") {
		params.Set("limit", strconv.Itoa(window.PageSize))
	}
	if w.After != "" {
		params.Set("starting_after", w.After)
	}
	if w.Above != "" {
		params.Set("ending_before", w.Above)
	}
	if w.From != 0 && l.Takes("created") {
		params.Set("created[gte]", strconv.FormatInt(w.From, 10))
	}
	if w.Before != 0 && l.Takes("created") {
		params.Set("created[lt]", strconv.FormatInt(w.Before, 10))
	}
	for _, field := range l.expand {
		params.Add("expand[]", "data."+field)
	}
	return utilstripe.Request{Path: l.Path, IDs: l.ids, Params: params, Urgent: l.urgent, OnSend: l.onSend}, err
}

// page fetches the next page of a window.
func (a *account) page(ctx context.Context, t *ticket, l listing, w window.Window) (page fetched, err error) {
	req, err := l.request(w)
	if err != nil {
		return page, fmt.Errorf("the state holds a damaged query: %w", err)
	}
	req.AccountID = a.connected
	res, err := a.get(ctx, t, req)
	if err != nil {
		return page, err
	}
	if page.Page, err = a.Parser.Page(res.Body); err != nil {
		return page, fmt.Errorf("the reply to GET %s: %w", l.Path, err)
	}
	page.step = stepOf(page.Page, l.timeField)
	if page.HasMore && (page.step.LastID == "" || page.step.LastID == w.After) {
		return page, fmt.Errorf("GET %s says that it has more, but its pages do not move on", l.Path)
	}
	return page, nil
}

// stepOf leaves the times out unless every object has one and they are in order,
// since windows are cut and ended by them.
func stepOf(page object.Page, timeField string) window.Page {
	step := window.Page{HasMore: page.HasMore}
	if len(page.Objects) == 0 {
		return step
	}
	step.LastID = page.Objects[len(page.Objects)-1].Text("id")
	first := page.Objects[0].Int(timeField)
	last, tied := first, 0
	for _, o := range page.Objects {
		created := o.Int(timeField)
		if created <= 0 || created > last {
			return step
		}
		if created < last {
			last, tied = created, 0
		}
		tied++
	}
	step.First, step.Last, step.Tied = first, last, tied
	return step
}

// pagesOf yields all pages of a list, one after another. If
// its cursor dies it starts again, so objects can repeat.
func (a *account) pagesOf(ctx context.Context, l listing) iter.Seq2[fetched, error] {
	return func(yield func(fetched, error) bool) {
		var w window.Window
		for rewinds := 0; ; {
			page, err := a.page(ctx, nil, l, w)
			if cursorDied(err, w) && rewinds < maxRewinds {
				rewinds++
				w.Rewind(false)
				continue
			}
			if !yield(page, err) || err != nil || w.Advance(page.step) {
				return
			}
		}
	}
}

// cursorDied reports whether Stripe no longer knows the object that w points to.
func cursorDied(err error, w window.Window) bool {
	e, ok := errors.AsType[*utilstripe.Error](err)
	return ok && w.After != "" && (e.Param == "starting_after" || e.Kind == utilstripe.Missing && e.Param == "")
}

func kindOf(err error) utilstripe.Kind {
	if e, ok := errors.AsType[*utilstripe.Error](err); ok {
		return e.Kind
	}
	return ""
}

// parentGone reports whether a list of children failed because their parent no longer exists.
func parentGone(err error) bool {
	e, ok := errors.AsType[*utilstripe.Error](err)
	return ok && e.Kind == utilstripe.Missing && e.Param != "starting_after"
}
