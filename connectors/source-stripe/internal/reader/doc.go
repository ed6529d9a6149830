// Package reader is one read of Stripe. It wires up the packages below it for
// each account, and runs them.
//
// Three kinds of work bring objects: scan lists them, and poll and push read the
// ones that events name. All three hand them to deliver, which makes rows of them.
// Requests go through fetch and are stamped by sequencer. Rows and checkpoints
// leave through state, which alone changes what is stored.
//
// These rules keep the copy true, and each has a test that is named after it:
//
//   - The events cursor is stored before any scan starts, and moves only for
//     streams that are selected and healthy.
//   - A scan's position moves only after its page was emitted, and outlives the
//     object that it points to.
//   - An event is only a hint to fetch. The cursor never passes one whose
//     records are still to be emitted, and polls overlap.
//   - Changed objects may be listed instead, but what a list did not bring is fetched.
//   - An object that keeps failing is owed: the state holds it, and the cursor moves on.
//   - A row's stamp is a lower bound of Stripe's clock when its request started,
//     and never steps back. One reply's Date is not enough to move that clock far.
//   - A result is dropped if a request that started later has overtaken it.
//   - Only a list that is known to be complete ends in a sweep.
//   - What has no events is listed again: its tail in every run (a connected
//     account's in turn), or all of it daily.
//   - Every row is read again within an interval, a share in each round of scans.
//   - A lost permission is noticed within a day, with or without an event.
//   - A stream that start_date cuts is never swept, but for one parent's children.
//   - A read with no state may meet rows. Where it has no sweep, events name those that are gone.
//   - A request is answered for the row that it names, and its failure reaches nothing else.
//   - A peek with checkpoints sends only what has changed since, or says that it cannot tell.
package reader
