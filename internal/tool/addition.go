package tool

import "strings"

// Addition is all that the proxy has to add to a tool's own error, for a route
// that passes that error on as it came. It is empty for most first failures.
func (o *Outcome) Addition() string {
	var finding, count string
	if o.SchemaFinding != "" {
		finding = "By the tool's schema, " + o.SchemaFinding + ". "
	}
	switch {
	case o.Executed == MaybeExecuted && !o.AssumedWrite: // the proxy will hold a repeat back, so it says why
		count = o.Order() + " "
	case o.Repair == nil:
	case o.Repair.State == RepairAborted:
		count = o.Order() + " "
	case o.Repair.Note != "":
		count = "[" + o.Repair.Note + "] "
	}
	return strings.TrimSpace(finding + count + o.Notice)
}
