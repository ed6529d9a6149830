package catalog

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNothingSensitiveOrTooDeepIsExpanded(t *testing.T) {
	sensitive := regexp.MustCompile(`secret|number|cvc|pin\b|verified_outputs|dob|document|purchase_details`)
	for _, s := range Embedded().Streams {
		for _, f := range slices.Concat(s.Feeds, s.Links) {
			for _, path := range slices.Concat(f.Expansions(), f.ChildExpansions()) {
				if sensitive.MatchString(path) || strings.HasPrefix(f.Root.Name, "identity_") || strings.HasPrefix(f.Root.Name, "issuing_") {
					t.Errorf("%s expands %s", s.Name, path)
				}
				if levels := len(strings.Split("data."+path, ".")); levels > 4 {
					t.Errorf("%s expands %s, which on a list is %d levels deep; Stripe allows 4", s.Name, path, levels)
				}
			}
		}
	}
}

func TestEveryExpansionFitsTheSpec(t *testing.T) {
	for name, fields := range expansions {
		if s := Embedded().Stream(name); s == nil || !slices.Equal(s.Expand, fields) {
			t.Errorf("the expansions of %s do not fit", name)
		}
	}
	for _, u := range Unexpanded {
		for _, path := range paths(u.Fields) {
			if s := Embedded().Stream(u.Stream); s.fields[path[0]] == "" || slices.Contains(s.Expand, strings.Join(path, ".")) {
				t.Errorf("%s of %s is said to stay null, but is unknown or expanded", path, u.Stream)
			}
		}
	}
}

func TestOneListOfEventsCanHoldEveryDeparture(t *testing.T) {
	const maxTypes = 20 // of Stripe's filter
	if n := len(slices.DeleteFunc(slices.Clone(Embedded().Streams), func(s *Stream) bool { return s.UnlistedBy == "" })); n > maxTypes {
		t.Errorf("%d streams have an event that unlists their objects, and Stripe filters by %d at most", n, maxTypes)
	}
}

// A row that the API has no place for is left out in silence, so a misspelt one would be too.
func TestEveryRelationAndLinkFitsTheSpec(t *testing.T) {
	c, api := Embedded(), embeddedAPI()
	for _, r := range relations {
		for object := range strings.FieldsSeq(r.objects) {
			if !slices.Contains(api.Evented, object) {
				t.Errorf("no event carries a %s", object)
			}
			if !slices.ContainsFunc(c.relations[object], func(built Relation) bool { return built.Root.Name == r.stream }) {
				t.Errorf("%s does not lead to %s", object, r.stream)
			}
			has := func(path []string) bool { return api.Objects[object][path[0]] != "" }
			if api.Objects[object] != nil && r.ids != "" && !r.appears && !slices.ContainsFunc(paths(r.ids), has) {
				t.Errorf("%s has no %s", object, r.ids)
			}
		}
	}
	for _, l := range links {
		if !slices.ContainsFunc(c.Stream(l.holder).Links, func(f *Feed) bool { return f.Stream.Name == l.stream && strings.Join(f.Pick, ".") == l.path }) {
			t.Errorf("%s in %s does not fit", l.stream, l.holder)
		}
	}
}
