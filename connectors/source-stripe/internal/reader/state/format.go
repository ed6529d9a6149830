package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
	"github.com/syncengine/sync-engine/protocol"
)

const version = 2

// Header starts every checkpoint.
type Header struct {
	Version  int    `json:"version" desc:"Version of this format."`
	Account  string `json:"account_id" desc:"The _account_id of the key's own rows."`
	Owner    string `json:"key_owner,omitempty" desc:"The account that Stripe said the key belongs to."`
	Livemode bool   `json:"livemode" desc:"Whether the key was for live mode."`
	Stamp    int64  `json:"stamp" desc:"No row before this checkpoint has a later stamp."`
}

// StreamCheckpoint is a stream's checkpoint.
type StreamCheckpoint struct {
	Header
	Shape    string               `json:"shape" desc:"Digest of the settings that decide what the rows hold."`
	Accounts map[string]*progress `json:"accounts" desc:"How far each account has been scanned."`
}

// progress is how far one stream of one account has been scanned.
type progress struct {
	// Feeds are keyed by the name of their root.
	Feeds map[string]*FeedProgress `json:"feeds,omitempty"`
	// Rows counts towards a backfill_limit.
	Rows int64 `json:"rows,omitempty"`
	// RefetchOwed is true until the rows that the last scan did not meet have been fetched.
	RefetchOwed bool `json:"uncalled,omitempty"`
	// DepartedOwed is true until the objects that left the list by an event before that scan have been, or a sweep has marked them.
	DepartedOwed bool `json:"departed_owed,omitempty"`
	// Refused is keyed as Feeds is, or by "expand" and a field.
	Refused map[string]Refusal `json:"refused,omitempty"`
	// FallbackJudged is when a sample last showed the stream's fallback to be needless.
	FallbackJudged int64 `json:"fallback_judged,omitempty"`
}

// FeedProgress is how far one of a stream's feeds has been scanned.
type FeedProgress struct {
	// Started is when the last scan of everything began. All its rows are stamped then or later.
	Started int64 `json:"started"`
	// Partial is true if that scan may have left objects out.
	Partial bool `json:"partial,omitempty"`
	// TailFrom is where the next scan of the tail begins.
	TailFrom int64 `json:"tail_from,omitempty"`
	// Pending is what that scan must look at again.
	Pending *Pending `json:"unsettled,omitempty"`
	// Scan is the scan under way. It is replaced, never changed.
	Scan *Position `json:"scan,omitempty"`
	// Since is the start_date from which objects have been read, or 0 if all have.
	Since int64 `json:"since,omitempty"`

	// Checked is when the interval of the next re-read began, and Recent when the last days were last read, or the list probed.
	Checked int64 `json:"checked,omitempty"`
	Recent  int64 `json:"recent,omitempty"`
	// Cost is that of the last scan of everything, if it is known.
	Cost Cost `json:"cost"`
	// Recheck is the re-read under way. It is replaced, never changed.
	Recheck *Position `json:"recheck,omitempty"`
}

// Cost counts a scan's requests: for its own list, and for the children of single objects.
type Cost struct {
	Pages    int `json:"pages,omitempty"`
	Children int `json:"children,omitempty"`
	// Wasted is how many of the pages a scan that was never split would have done without.
	Wasted int `json:"wasted,omitempty"`
}

// Position is what is left of a scan. Each stream that the scan feeds stores a copy.
type Position struct {
	// ID is the same in all copies of one scan. The one with the lowest Step is the oldest.
	ID      string `json:"id"`
	Step    int    `json:"step"`
	Started int64  `json:"started"`
	Tail    bool   `json:"tail,omitempty"`
	// Since is the start_date that its windows end at. If Until is set, a start_date
	// was moved back, and the scan adds only the objects from before that time.
	Since int64 `json:"since,omitempty"`
	Until int64 `json:"until,omitempty"`
	// Recheck marks a re-read. It may have been Paused, and is Partial if it may have left objects out.
	Recheck bool `json:"recheck,omitempty"`
	Paused  bool `json:"paused,omitempty"`
	Partial bool `json:"partial,omitempty"`
	// Lists is how many windows it began with, and Listed how many objects they have held so far.
	Lists  int `json:"lists,omitempty"`
	Listed int `json:"listed,omitempty"`
	// Children counts the requests for single objects' children, by stream. It is replaced, never changed.
	Children map[string]int `json:"children,omitempty"`
	// Pending is what the scan has found pending so far. It is replaced, never changed.
	Pending *Pending        `json:"unsettled,omitempty"`
	Windows []window.Window `json:"windows"`
}

// Pending sums up the pending balance transactions, which become available without an event.
type Pending struct {
	Rows int `json:"rows"`
	// They were created from From, and before Before.
	From   int64 `json:"from"`
	Before int64 `json:"before"`
	// Due is their earliest available_on, or a day after they were listed if that is sooner.
	Due int64 `json:"due"`
}

// Refusal is why Stripe would not serve a feed. It stands for a day, so that a
// run need not spend a request on every stream that it cannot read.
type Refusal struct {
	Reason string `json:"reason"`
	At     int64  `json:"at"`
	// Key is set if a permission was lacking, and tells which key lacked it.
	Key string `json:"key,omitempty"`
}

// globalCheckpoint is the checkpoint of the events.
type globalCheckpoint struct {
	Header
	Accounts map[string]*cursor `json:"accounts"`
}

// cursor is how far one account's events have been applied.
type cursor struct {
	// For the streams in Current, every event before From is applied, and so are
	// the later ones in Seen, which maps a digest of an event's id to its time.
	From    int64            `json:"from"`
	Current []string         `json:"current,omitempty"`
	Seen    map[string]int64 `json:"seen,omitempty"`
	// Behind holds the own From of each stream that was left out or has failed.
	Behind map[string]int64 `json:"behind,omitempty"`
	// Pass is the catch-up under way.
	Pass *pass `json:"pass,omitempty"`
	// Owed are the objects that could not be read.
	Owed []owed `json:"owed,omitempty"`
	// Turn is the root whose tail was read last, of those that take turns.
	Turn string `json:"turn,omitempty"`
	// KnownIDs are keyed by stream. They are kept here to outlive a stream's own checkpoint.
	KnownIDs map[string]*knownIDs `json:"rolls,omitempty"`
	// Lookups are keyed by stream, and are kept here for the same reason.
	Lookups map[string]*lookups `json:"lookups,omitempty"`
	// ClockDeleted is when a test clock was last deleted, and its objects with it.
	ClockDeleted int64 `json:"clock_deleted,omitempty"`
	// OnClocks maps customers, deleted ones too, to their test clocks.
	OnClocks map[string]string `json:"on_clocks,omitempty"`
}

// pass is one walk down the list of events, for some streams.
type pass struct {
	Started int64         `json:"started"`
	Streams []string      `json:"streams"`
	Window  window.Window `json:"window"`
}

// knownIDs holds the ids of a stream's rows, where its list can hide objects.
// Such a stream is never swept. In place of that, a row that a scan did not meet
// is fetched, which finds it deleted, detached, closed or merely hidden.
type knownIDs struct {
	// IDs is false for a deleted row, which a copy inside another object must not revive.
	IDs map[string]bool `json:"ids,omitempty"`
	// Unmet are those that the re-read under way has yet to meet.
	Unmet map[string]bool `json:"unmet,omitempty"`
	// Full is true if there were too many rows to keep the ids of.
	Full bool `json:"full,omitempty"`
}

// String names the account and the mode.
func (h Header) String() string {
	name := h.Account
	if h.Owner != "" && h.Owner != name {
		name += " (with a key of " + h.Owner + ")"
	}
	if h.Livemode {
		return name + " in live mode"
	}
	return name + " in test mode"
}

// StartOver is the advice that goes with a checkpoint which cannot be used.
const StartOver = "use another --sync-id, or start over with --full-refresh"

// decode refuses a checkpoint that is damaged or newer.
func decode(data json.RawMessage, header *Header, into any) error {
	err := json.Unmarshal(data, header)
	switch {
	case err == nil && header.Version > version:
		return protocol.Errorf(protocol.ConfigError, "the state has version %d, and this source-stripe knows only %d; upgrade it", header.Version, version)
	case err != nil || header.Version < 1 || json.Unmarshal(data, into) != nil:
		return protocol.Errorf(protocol.ConfigError, "the state was not written by source-stripe, or is damaged; %s", StartOver)
	}
	return nil
}

// shapeOf digests all that decides what a stream's rows hold. It is stored, so
// a change in how it is computed makes every stream start over.
func shapeOf(o Options, s protocol.ConfiguredStream) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %t", o.APIVersion, slices.Sorted(slices.Values(s.Fields)), s.BackfillLimit, o.KeepSecrets))
	return hex.EncodeToString(sum[:8])
}
