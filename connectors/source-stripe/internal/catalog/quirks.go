package catalog

// aliases are older paths of lists that the spec also has under another.
var aliases = []string{"/v1/balance/history", "/v1/linked_accounts"}

// Where the spec does not say what a list shows by default, a second pass asks
// for the rest by name.
var (
	andInactive       = []string{"", "active=false"}
	andInactiveStatus = []string{"", "status=inactive"}
)

// quirks is keyed by stream. A stream that has no events is Daily unless it is Tail.
var quirks = map[string]Quirks{
	"account":                            {Tail: true, Daily: true, Platform: true},
	"balance_transaction":                {Tail: true, Settles: true},
	"billing_credit_balance_transaction": {MayRejectList: true, Hides: true},
	"billing_feedback_option":            {Passes: andInactiveStatus},
	"billing_meter":                      {Passes: andInactiveStatus},
	"billing_meter_event_summary":        {Hides: true}, // those of deleted customers
	"billing_portal_configuration":       {Passes: andInactive},
	"checkout_session":                   {Tail: true},
	"climate_product":                    {reference: true},
	"climate_supplier":                   {reference: true},
	"country_spec":                       {reference: true},
	"coupon":                             {UnlistedBy: "coupon.deleted"},
	"customer":                           {UnlistedBy: "customer.deleted"},
	"discount":                           {UnlistedBy: "customer.discount.deleted"},
	"entitlements_feature":               {Passes: []string{"", "archived=true"}},
	"event":                              {Tail: true, Hides: true},
	"exchange_rate":                      {reference: true},
	"external_account":                   {UnlistedBy: "account.external_account.deleted"},
	"file_link":                          {Tail: true, Daily: true},
	"forwarding_request":                 {Tail: true},
	"identity_verification_report":       {Tail: true},
	"invoice":                            {UnlistedBy: "invoice.deleted"},
	"invoice_payment":                    {Tail: true},
	"invoice_rendering_template":         {Passes: []string{"", "status=archived"}},
	"invoiceitem":                        {TimeField: "date", UnlistedBy: "invoiceitem.deleted"},
	"issuing_physical_bundle":            {reference: true},
	"mandate":                            {Hides: true, RefetchUnlisted: true},
	"payment_link":                       {Passes: andInactive},
	"payment_method":                     {Passes: []string{"", "type=custom"}, OwnPrefix: "pm_", ListedWhile: "customer", Hides: true, RefetchUnlisted: true, UnlistedBy: "payment_method.detached"},
	"payment_method_configuration":       {Passes: andInactive},
	"payment_method_domain":              {Passes: []string{"", "enabled=false"}},
	"payment_record":                     {Tail: true},
	"person":                             {UnlistedBy: "person.deleted"},
	"plan":                               {Passes: andInactive, Hides: true, RefetchUnlisted: true, UnlistedBy: "plan.deleted"},
	"price":                              {Passes: andInactive, Hides: true, RefetchUnlisted: true, UnlistedBy: "price.deleted"},
	"product":                            {Passes: andInactive, UnlistedBy: "product.deleted"},
	"promotion_code":                     {Passes: andInactive},
	"reporting_report_type":              {reference: true},
	"review":                             {ListedWhile: "open", Hides: true, RefetchUnlisted: true, UnlistedBy: "review.closed"},
	"setup_intent":                       {Passes: []string{"", "attach_to_self=true"}},
	"shipping_rate":                      {Passes: andInactive},
	"subscription":                       {Passes: []string{"status=all"}},
	"tax_code":                           {reference: true},
	"tax_id":                             {UnlistedBy: "customer.tax_id.deleted"},
	"tax_registration":                   {Passes: []string{"", "status=all"}},
	"tax_rate":                           {Passes: andInactive},
	"terminal_reader":                    {Daily: true},
	"treasury_financial_account":         {Passes: []string{"", "status=closed"}},
}

// child describes a list that needs a parent's id.
type child struct {
	stream, root, path string
	parent             string // the child's field for the parent's id
	param              string // the query parameter for it, where the spec requires none
	owner              string // the parent's field whose value is sent, if that is not its id
	embedded           string // the parent's field that holds the first page
	expand             bool   // that field is sent only when asked for
	shared             bool   // ids can repeat between parents
	alone              bool   // too many to list again after each event
	ifField, ifValue   string // only parents with this value have a list
	idField            string // the rows hold only ids, and this field the child's
	meters             bool   // the parent has a list for each meter
	event              string // the object in events about it, if that is not the child itself
}

var children = []child{
	{stream: "checkout_session_line_item", root: "checkout_session", path: "/v1/checkout/sessions/{session}/line_items", parent: "checkout_session", embedded: "line_items", expand: true, shared: true},
	{stream: "credit_note_line_item", root: "credit_note", path: "/v1/credit_notes/{credit_note}/lines", parent: "credit_note", embedded: "lines", shared: true},
	{stream: "fee_refund", root: "application_fee", path: "/v1/application_fees/{id}/refunds", parent: "fee", embedded: "refunds"},
	{stream: "invoice_line_item", root: "invoice", path: "/v1/invoices/{invoice}/lines", parent: "invoice", embedded: "lines", shared: true},
	{stream: "payment_link_line_item", root: "payment_link", path: "/v1/payment_links/{payment_link}/line_items", parent: "payment_link", embedded: "line_items", expand: true, shared: true},
	{stream: "quote_line_item", root: "quote", path: "/v1/quotes/{quote}/line_items", parent: "quote", embedded: "line_items", expand: true, shared: true},
	{stream: "radar_value_list_item", root: "radar_value_list", path: "/v1/radar/value_list_items", parent: "value_list", embedded: "list_items"},
	{stream: "subscription_item", root: "subscription", path: "/v1/subscription_items", parent: "subscription", embedded: "items"},
	{stream: "tax_id", root: "customer", path: "/v1/customers/{customer}/tax_ids", parent: "customer", embedded: "tax_ids", expand: true},
	{stream: "transfer_reversal", root: "transfer", path: "/v1/transfers/{id}/reversals", parent: "transfer", embedded: "reversals"},

	{stream: "capability", root: "account", path: "/v1/accounts/{account}/capabilities", parent: "account", shared: true},
	{stream: "customer_balance_transaction", root: "customer", path: "/v1/customers/{customer}/balance_transactions", parent: "customer"},
	{stream: "customer_cash_balance_transaction", root: "customer", path: "/v1/customers/{customer}/cash_balance_transactions", parent: "customer"},
	{stream: "entitlements_active_entitlement", root: "customer", path: "/v1/entitlements/active_entitlements", parent: "customer", event: "entitlements.active_entitlement_summary"},
	{stream: "external_account", root: "account", path: "/v1/accounts/{account}/external_accounts", parent: "account"},
	{stream: "payment_attempt_record", root: "payment_record", path: "/v1/payment_attempt_records", parent: "payment_record"},
	{
		stream: "payout_balance_transaction", root: "payout", path: "/v1/balance_transactions", parent: "payout", param: "payout", shared: true,
		idField: "balance_transaction", ifField: "reconciliation_status", ifValue: "completed", // which a manual payout never has
	},
	{stream: "person", root: "account", path: "/v1/accounts/{account}/persons", parent: "account"},
	{stream: "product_feature", root: "product", path: "/v1/products/{product}/features", parent: "product"},
	{stream: "setup_attempt", root: "setup_intent", path: "/v1/setup_attempts", parent: "setup_intent"},

	{stream: "billing_credit_balance_transaction", root: "billing_credit_grant", path: "/v1/billing/credit_balance_transactions", param: "customer", owner: "customer", alone: true},
	{stream: "billing_meter_event_summary", root: "customer", path: "/v1/billing/meters/{id}/event_summaries", parent: "customer", shared: true, alone: true, meters: true},
	{stream: "financial_connections_transaction", root: "financial_connections_account", path: "/v1/financial_connections/transactions", parent: "account", alone: true},
	{stream: "issuing_token", root: "issuing_card", path: "/v1/issuing/tokens", parent: "card", alone: true},
	{stream: "payment_method", root: "customer", path: "/v1/customers/{customer}/payment_methods", alone: true},
	treasury("credit_reversal", "credit_reversals"),
	treasury("debit_reversal", "debit_reversals"),
	treasury("inbound_transfer", "inbound_transfers"),
	treasury("outbound_payment", "outbound_payments"),
	treasury("outbound_transfer", "outbound_transfers"),
	treasury("received_credit", "received_credits"),
	treasury("received_debit", "received_debits"),
	treasury("transaction", "transactions"),
	treasury("transaction_entry", "transaction_entries"),
}

func treasury(name, plural string) child {
	return child{stream: "treasury_" + name, root: "treasury_financial_account", path: "/v1/treasury/" + plural, parent: "financial_account", alone: true}
}

// references are places that name objects which their own list hides: prices
// that were made inline, and closed reviews.
var references = []struct{ stream, holder, path string }{
	{"price", "subscription_item", "price"},
	{"price", "checkout_session_line_item", "price"},
	{"price", "payment_link_line_item", "price"},
	{"price", "quote_line_item", "price"},
	{"price", "invoice_line_item", "pricing.price_details.price"},
	{"review", "charge", "review"},
}

// DiscountOwners are the streams whose objects can have a discount of their
// own, each with the discount's field for it. A discount names its customer as
// well, so the first field that is set is the one that counts.
var DiscountOwners = []struct{ Stream, Field string }{
	{"subscription", "subscription"},
	{"invoiceitem", "invoice_item"},
	{"invoice", "invoice"},
	{"customer", "customer"},
}
