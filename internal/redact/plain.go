package redact

import "github.com/syncengine/sync-engine/internal/plaintext"

// Plain returns text with no secret and no control character. It masks both
// before and after it cleans, because cleaning may break a secret that holds a
// tab, or join one that a control character divided.
func (r *Redactor) Plain(text string) string { return r.String(plaintext.Clean(r.String(text))) }
