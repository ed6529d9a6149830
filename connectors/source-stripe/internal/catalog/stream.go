package catalog

import (
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/openapi"
)

// The fields that are added to Stripe's own.
const (
	AccountField  = "_account_id"
	LivemodeField = "_livemode"
	StampField    = "_updated_at"
	OwnerField    = "_parent_id" // of a discount, whose parent can be of several types
)

// MaxKnownIDs bounds the ids that the state holds for a stream with [Quirks.RefetchUnlisted].
const MaxKnownIDs = 5000

// Catalog is every stream of one API version.
type Catalog struct {
	Version string
	// Streams are sorted by name.
	Streams []*Stream

	byName    map[string]*Stream
	routes    map[string][]Route
	relations map[string][]Relation
	optional  map[string]Expansion // by endpoint and expand path
}

// Stream returns the stream of that name, or nil.
func (c *Catalog) Stream(name string) *Stream { return c.byName[name] }

// StreamsOf returns the streams that have the given name, or hold objects of that type.
func (c *Catalog) StreamsOf(object string) []*Stream {
	if s := c.byName[object]; s != nil {
		return []*Stream{s}
	}
	return slices.DeleteFunc(slices.Clone(c.Streams), func(s *Stream) bool { return !slices.Contains(s.objects, object) })
}

// Routes says what to fetch after an event that carries the given type of
// object. The first route whose IDField the payload has is the one to take.
func (c *Catalog) Routes(object string) []Route { return c.routes[object] }

// Route leads from an event's payload to an object to fetch.
type Route struct {
	Root    *Stream
	IDField string
	// Only, if set, is the one list of children that changed.
	Only *Feed
}

// Stream is one table's worth of objects.
type Stream struct {
	Name string
	// Feeds bring the rows. Without the first the stream cannot be read.
	Feeds []*Feed
	// Direct is the feed that fetches one of the stream's objects by its own id, if it can be.
	Direct *Feed
	// Filtered is the feed that lists those of its objects that belong to an event's, if a [Relation] does so.
	Filtered *Feed
	// Default is false for reference data and for what costs a request a parent.
	Default bool
	// Evented is true if events tell of changes to the stream.
	Evented bool
	// Related is true if events about other objects tell of some changes to it.
	Related bool
	// Links lead from its rows to objects that their own list may hide. Linked is true if one leads here.
	Links  []*Feed
	Linked bool
	Quirks

	// List is the stream's own top-level list. A stream that has one is a root.
	List *List
	// Retrieve is the path of one object.
	Retrieve string
	// Expand names the fields that Stripe sends only when asked, and that are asked for.
	Expand []string
	// Joins are the columns that repeat a nested id or time.
	Joins []object.Lift

	fields openapi.Object
	parent string // the field that holds the parent's id
	shared bool   // ids repeat between parents

	objects []string // the schemas of its rows
	privacy *Privacy // nil unless the catalog was built from a whole spec

	// schemas are made when first asked for, by whether they have client secrets.
	schemas map[bool]func() []byte
}

// Quirks is what the spec does not say about a stream.
type Quirks struct {
	// Passes are the queries that, together, list everything. None means one pass with no query.
	Passes []string
	// TimeField is the field that the list's "created" filter goes by.
	TimeField string
	// Hides is true if no list shows every object, so absence does not prove deletion.
	Hides bool
	// RefetchUnlisted is true if, for that reason, the rows that a scan did not meet are
	// fetched one by one, as long as the stream has at most [MaxKnownIDs] rows.
	RefetchUnlisted bool
	// ListedWhile is the field that is set on the objects which such a list shows, if one tells.
	ListedWhile string
	// UnlistedBy is the type of the event that takes an object off its list.
	UnlistedBy string
	// Tail is true if objects appear without an event, so each run lists the newest again.
	Tail bool
	// Daily is true if objects change without an event, so all are listed again once a day.
	Daily bool
	// Settles is true if an object's status leaves "pending" without an event.
	Settles bool
	// Platform is true if only the key's own account has the list.
	Platform bool
	// MayRejectList is true if Stripe may want a filter that the spec calls optional. A fallback then reads the stream.
	MayRejectList bool
	// OwnPrefix, if set, starts the ids of the stream's own type. Legacy objects with other ids belong
	// to it only while they are attached to a customer, and after that their fetch gets a 400.
	OwnPrefix string

	reference bool // Stripe's own data, the same for every account
}

// Queries returns the queries that together list everything. There is at least one.
func (s *Stream) Queries() []string {
	if len(s.Passes) == 0 {
		return []string{""}
	}
	return slices.Clone(s.Passes)
}

// HidesTestClocks reports whether a root's list may leave out objects on test clocks.
func (s *Stream) HidesTestClocks() bool {
	return s.List.Takes("test_clock") || s.List.Takes("customer") && !s.MayRejectList
}

// List is an endpoint that returns objects page by page.
type List struct {
	Path string
	// Single is true if it returns its one object bare, not in a page.
	Single bool
	params []string
}

// Takes reports whether the list has the given query parameter.
func (l *List) Takes(param string) bool { return slices.Contains(l.params, param) }

// Children is where to find one kind of children of a root's object.
type Children struct {
	List
	// Param is the query parameter for the parent's id. Without one, the id goes in the path.
	Param string
	// Owner, if set, is the parent's field whose value is sent in place of its id.
	Owner string
	// IfField, if set, must have the value IfValue in the parent, or there is nothing to list.
	IfField, IfValue string
	// Meters, if set, is the stream of meters, for each of which the parent has a list.
	Meters *Stream
	// Embedded is the parent's field that holds the first page, if it has one.
	Embedded string
}

// Feed is one way for a root's objects to yield a stream's rows.
type Feed struct {
	Stream, Root *Stream
	// Children, if set, stand in for the root's object.
	Children *Children
	// Pick, if set, is the path from there to the rows, or to their ids.
	Pick []string
	// Below, if set, are children in which Pick may find further rows.
	Below *Children
	// Expand is a field of the root's object that is asked for only for this feed's sake.
	Expand string
	// ParentField is the field that gets the root object's id. The rows of a feed
	// that has one live and die with their parent; the others stand alone.
	ParentField string
	// ScanOnly keeps the feed out of the fetch that follows an event.
	ScanOnly bool
	// Fallback marks a costly feed that makes up for a list that may fall short.
	Fallback bool
	// OnlyWith, if set, makes the feed run only when one of these streams is selected.
	OnlyWith []*Stream
	// IDField, if set, makes a row of nothing but ids: this field gets the child's.
	IDField string
	// IDParts, if set, are the fields that make up a row's id, because Stripe's is not known to be stable.
	IDParts []string
	// IsLink marks one of [Stream.Links]. Its Root is the holder, and it has no scan of its own.
	IsLink bool
	// ListedIf, on a link, is a field of holders that most likely name a listed object.
	ListedIf string
}

// IsSelf reports whether the feed's rows are the root's objects themselves.
func (f *Feed) IsSelf() bool { return f.Children == nil && f.Pick == nil }

// IsListed reports whether the feed costs a request for each of the root's objects.
func (f *Feed) IsListed() bool { return f.Children != nil && f.Children.Embedded == "" }

// IsReference reports whether the feed finds objects that their own list may hide.
func (f *Feed) IsReference() bool { return f.Pick != nil && f.ParentField == "" }

// IsOptional reports whether the feed only adds to rows that its stream can get otherwise.
func (f *Feed) IsOptional() bool {
	return f != f.Stream.Feeds[0] && f != f.Stream.Direct && f != f.Stream.Filtered
}

// DependsOnTestClocks reports whether the feed is scanned again when a test clock is deleted.
func (f *Feed) DependsOnTestClocks() bool { return f.Root.HidesTestClocks() && !f.Stream.Hides }
